import { isatty } from "node:tty";
import type { Stop } from "../runner/schedule/drive.ts";

/** A terminal signals the whole job, and `npm run` then passes the same Ctrl-C on again. No finger is this quick. */
const ECHO_MS = 100;

/** The first Ctrl-C or SIGTERM interrupts, and the second leaves at once. */
export function stopOnSignals(onInterrupt: () => void): Stop {
  const [interrupt, hurry] = [new AbortController(), new AbortController()];
  let firstAt = 0;
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    process.on(signal, () => {
      if (interrupt.signal.aborted) {
        if (!isatty(0) || performance.now() - firstAt > ECHO_MS) hurry.abort();
        return;
      }
      firstAt = performance.now();
      onInterrupt();
      interrupt.abort();
    });
  }
  return { interrupt: interrupt.signal, hurry: hurry.signal };
}
