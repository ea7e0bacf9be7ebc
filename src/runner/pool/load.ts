import { type Catalog, type Fault, slowLoad } from "../../model/catalog.ts";
import { UserError } from "../../model/errors.ts";
import { loadEnvFile } from "../../project/env-file.ts";
import { errorFrom } from "../../protocol/caller.ts";
import type { LoadRequest } from "../../protocol/messages.ts";
import { type ExecutorListener, type ExecutorProcess, startExecutor } from "./executor-process.ts";

export const LOAD_TIMEOUT_MS = 60_000;
/** How long an executor has to answer before it is taken to be stuck. */
export const GRACE_MS = 1500;

export interface Loaded {
  executor: ExecutorProcess;
  catalog: Catalog;
  /** The request that worked, which names the eval files that must not be imported again. */
  request: LoadRequest;
}

/**
 * Starts an executor and has it load the project. If loading kills it, the files are tried again one at a time, so that
 * an eval file which does that is one broken eval and no more.
 */
export async function loadInExecutor(
  root: string,
  request: LoadRequest,
  listener: ExecutorListener = {},
  signal?: AbortSignal,
): Promise<Loaded> {
  signal?.throwIfAborted();
  let loading: string | undefined;
  let imported = false;
  let stuck = false;
  const executor = startExecutor(root, {
    notice(notice) {
      if (notice.type === "loading") {
        loading = notice.file;
        deadline.refresh();
      } else if (notice.type === "loaded") {
        imported = true;
        clearTimeout(deadline);
      } else listener.notice?.(notice);
    },
  });
  const deadline = setTimeout(() => {
    stuck = true;
    executor.kill();
  }, request.timeoutMs + GRACE_MS);
  signal?.addEventListener("abort", executor.kill);

  let fault: Fault;
  try {
    const catalog = await executor.ask("load", request);
    executor.listener = listener;
    return { executor, catalog, request: { ...request, careful: false } };
  } catch (error) {
    executor.kill();
    signal?.throwIfAborted();
    if (!(error instanceof UserError) || error.code !== "crash" || imported) throw error;
    fault = { ...(stuck ? slowLoad(request.timeoutMs) : { code: "crash", message: error.message }), file: loading };
  } finally {
    clearTimeout(deadline);
    signal?.removeEventListener("abort", executor.kill);
  }
  if (!request.careful) return loadInExecutor(root, { ...request, careful: true }, listener, signal);
  if (!fault.file?.startsWith("evals/")) throw errorFrom(fault);
  return loadInExecutor(root, { ...request, fatal: { ...request.fatal, [fault.file]: fault } }, listener, signal);
}

/** Every experiment and eval, without running any or asking any agent. */
export async function listProject(root: string, signal?: AbortSignal): Promise<Catalog> {
  loadEnvFile(root);
  const { executor, catalog } = await loadInExecutor(
    root,
    {
      selection: { experiments: [], evals: [], tags: [], listing: true },
      options: { strict: false, keepSandbox: false, mode: "run" },
      timeoutMs: LOAD_TIMEOUT_MS,
    },
    {},
    signal,
  );
  executor.kill();
  return catalog;
}
