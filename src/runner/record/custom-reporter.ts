import { messageOf, UserError } from "../../model/errors.ts";
import type { ReporterCall } from "../../model/reporter.ts";
import { harmless } from "../../report/text.ts";
import { startExecutor } from "../pool/executor-process.ts";
import { killUnlessAnswered } from "../recovery/watchdog.ts";

const PATIENCE_MS = 30_000;

type Hook = ReporterCall["hook"];

export interface RunningReporter {
  /** Queues a call. Its argument is made only when its turn comes, so that a slow reporter holds no evidence. */
  call<Name extends Hook>(hook: Name, argument: () => Extract<ReporterCall, { hook: Name }>["argument"]): void;
  /** Waits for the queued calls, and ends its process. */
  close(): Promise<void>;
  kill(): void;
}

/** Runs one of the config's custom reporters in an executor of its own, where it can harm no attempt or other reporter. */
export function startCustomReporter(root: string, index: number, warn: (message: string) => void): RunningReporter {
  let name = `Custom reporter ${index + 1}`;
  let hooks = new Set<Hook>();
  const warned = new Set<string>();
  const executor = startExecutor(root, {
    emit(notice) {
      if (notice.type === "print") console.error(harmless(notice.text.replace(/\n$/, "")));
      else if (notice.type === "warning") warn(`${name}: ${notice.message}`);
    },
  });

  async function guarded(step: string, work: () => Promise<unknown>): Promise<void> {
    let hung = false;
    function kill(): void {
      hung = true;
      executor.kill();
    }
    try {
      await killUnlessAnswered({ kill }, PATIENCE_MS, work());
    } catch (error) {
      const { code, at } = error instanceof UserError ? error : new UserError("");
      const where = at ? ` at ${at.file}:${at.line}` : "";
      const what = hung ? `did not finish ${step} in ${PATIENCE_MS / 1000} s` : `failed in ${step}${where}`;
      if (code === "crash") {
        hooks.clear();
        warn(`${name} ${what}, and is not called again.${hung ? "" : ` ${messageOf(error)}`}`);
      } else if (!warned.has(step)) warn(`${name} ${what}: ${messageOf(error)}`);
      warned.add(step);
    }
  }

  let queue = guarded("loading", async () => {
    const opened = await executor.ask("openReporter", index);
    if (opened.name) name = `The reporter "${opened.name}"`;
    hooks = new Set(opened.hooks);
  });

  return {
    call(hook, argument) {
      const report = (): Promise<null> => executor.ask("report", { hook, argument: argument() } as ReporterCall);
      queue = queue.then(() => (hooks.has(hook) ? guarded(hook, report) : undefined));
    },
    kill: executor.kill,
    async close() {
      await queue;
      executor.kill();
      await executor.ended;
    },
  };
}
