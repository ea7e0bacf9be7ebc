// Has the project loaded, with each experiment in an executor of its own, since even an import can change a process.
import { availableParallelism } from "node:os";
import { type Catalog, type CatalogEval, type Fault, slowLoad } from "../../model/catalog.ts";
import { UserError } from "../../model/errors.ts";
import { loadEnvFile } from "../../project/env-file.ts";
import { errorFrom } from "../../protocol/caller.ts";
import { isNotice, type LoadRequest, type Notice } from "../../protocol/messages.ts";
import { receivedCatalog } from "../../protocol/sent-catalog.ts";
import { GRACE_MS } from "../recovery/watchdog.ts";
import { type ExecutorProcess, startExecutor } from "./executor-process.ts";
import { executorAllowance } from "./memory.ts";

export const LOAD_TIMEOUT_MS = 60_000;

/** What one executor loaded. */
export interface Part {
  /** Undefined once it has been taken or let go. */
  process: ExecutorProcess | undefined;
  catalog: Catalog;
  /** The request that worked, which names the eval files that must not be imported again. */
  request: LoadRequest;
  /** For an executor that was started later: the evals that it lacks, or has in another form than the first had. */
  changed?: ReadonlySet<string>;
  /** Its resident size after loading. */
  bytes: number;
}

export interface Loaded {
  catalog: Catalog;
  options: LoadRequest["options"];
  /** By experiment. */
  parts: Map<string, Part>;
  /** Ends the executors that did the loading, unless a pool has taken them. */
  close(): void;
}

export interface LoadListener {
  notice?(notice: Notice): void;
}

export async function loadInExecutor(
  root: string,
  request: LoadRequest,
  listener: LoadListener = {},
  signal?: AbortSignal,
): Promise<Loaded> {
  const allowance = executorAllowance();
  const first = await loadPart(root, request, listener, signal);
  const parts = first.experimentIds ? await loadApart(root, first, allowance, listener, signal) : [first];
  const close = (): void => parts.forEach(letGo);
  return {
    catalog: joinCatalogs(parts.map(({ catalog }) => catalog)),
    options: request.options,
    parts: new Map(parts.flatMap((part) => part.catalog.experiments.map(({ id }) => [id, part]))),
    close,
  };
}

function letGo(part: Part): void {
  part.process?.kill();
  part.process = undefined;
}

/** The executor had imported several experiments, so it named them and has ended. */
type Several = Pick<Part, "request" | "bytes"> & { experimentIds: string[] };

/** Loads side by side, as cores and memory allow. An executor for which memory has no room ends once it has loaded. */
async function loadApart(
  root: string,
  { experimentIds, request, bytes }: Several,
  allowance: number,
  listener: LoadListener,
  signal: AbortSignal | undefined,
): Promise<Part[]> {
  const atOnce = Math.max(1, Math.min(availableParallelism(), Math.floor(allowance / bytes)));
  const failed = new AbortController();
  const either = signal ? AbortSignal.any([signal, failed.signal]) : failed.signal;
  const due = experimentIds.entries();
  const parts: Part[] = [];
  let kept = 0;

  async function loadNext(): Promise<void> {
    for (const [index, only] of due) {
      const part = await loadExperiment(root, request, only, listener, either);
      parts[index] = part;
      const loadingLater = Math.min(atOnce, experimentIds.length - index - 1);
      if (kept + (1 + loadingLater) * part.bytes > allowance) letGo(part);
      else kept += part.bytes;
    }
  }

  await Promise.all(Array.from({ length: atOnce }, () => loadNext().catch((error) => failed.abort(error))));
  if (either.aborted) parts.forEach(letGo);
  either.throwIfAborted();
  return parts;
}

/** Starts an executor that loads this experiment and no other. */
export function loadExperiment(
  root: string,
  request: LoadRequest,
  only: string,
  listener: LoadListener,
  signal: AbortSignal,
): Promise<Part> {
  return loadPart(root, { ...request, selection: { ...request.selection, only } }, listener, signal) as Promise<Part>;
}

/**
 * If loading kills the executor, the files are tried again one at a time, so that an eval file which does that is one
 * broken eval and no more.
 */
async function loadPart(
  root: string,
  request: LoadRequest,
  listener: LoadListener,
  signal: AbortSignal | undefined,
): Promise<(Part & { experimentIds?: never }) | Several> {
  signal?.throwIfAborted();
  let loading: string | undefined;
  let bytes: number | undefined;
  let stuck = false;
  const executor = startExecutor(root, {
    emit(event) {
      if (event.type === "loading") {
        loading = event.file;
        deadline.refresh();
      } else if (event.type === "loaded") {
        ({ bytes } = event);
        clearTimeout(deadline);
      } else if (isNotice(event)) listener.notice?.(event);
    },
  });
  const deadline = setTimeout(() => {
    stuck = true;
    executor.kill();
  }, request.timeoutMs + GRACE_MS);
  signal?.addEventListener("abort", executor.kill);

  let fault: Fault;
  try {
    const answer = await executor.ask("load", request);
    const worked = { request: { ...request, careful: false }, bytes: bytes as number };
    if (!Array.isArray(answer)) return { ...worked, process: executor, catalog: receivedCatalog(answer) };
    // It may hold what the next would want too, such as a port.
    executor.kill();
    await executor.ended;
    return { ...worked, experimentIds: answer };
  } catch (error) {
    executor.kill();
    signal?.throwIfAborted();
    if (!(error instanceof UserError) || error.code !== "crash" || bytes !== undefined) throw error;
    fault = { ...(stuck ? slowLoad(request.timeoutMs) : { code: "crash", message: error.message }), file: loading };
  } finally {
    clearTimeout(deadline);
    signal?.removeEventListener("abort", executor.kill);
  }
  if (!request.careful) return loadPart(root, { ...request, careful: true }, listener, signal);
  if (!fault.file?.startsWith("evals/")) throw errorFrom(fault);
  return loadPart(root, { ...request, fatal: { ...request.fatal, [fault.file]: fault } }, listener, signal);
}

/** An eval that loaded alike for several experiments is listed once. */
function joinCatalogs(catalogs: Catalog[]): Catalog {
  const first = catalogs[0] as Catalog;
  if (catalogs.length === 1) return first;
  const evals: CatalogEval[] = [];
  const indexes = new Map<string, number>();
  const experiments = catalogs.flatMap((catalog) => {
    const joined = catalog.evals.map((entry) =>
      indexes.getOrInsertComputed(JSON.stringify(entry), () => evals.push(entry) - 1),
    );
    return catalog.experiments.map((each) => ({ ...each, evals: each.evals.map((index) => joined[index] as number) }));
  });
  const ingredients = Object.assign({}, ...catalogs.map((catalog) => catalog.ingredients));
  const sources = Object.assign({}, ...catalogs.map((catalog) => catalog.sources));
  return { ...first, evals, experiments, ingredients, sources };
}

/** Every experiment and eval, without running any or asking any agent. */
export async function listProject(root: string, signal?: AbortSignal): Promise<Catalog> {
  loadEnvFile(root);
  const { close, catalog } = await loadInExecutor(
    root,
    {
      selection: { experiments: [], evals: [], tags: [], listing: true },
      options: { strict: false, keepSandbox: false, mode: "run" },
      timeoutMs: LOAD_TIMEOUT_MS,
    },
    {},
    signal,
  );
  close();
  return catalog;
}
