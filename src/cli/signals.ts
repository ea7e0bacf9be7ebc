import type { Stop } from "../runner/drive.ts";

/** The first Ctrl-C or SIGTERM interrupts, and the second leaves at once. */
export function stopOnSignals(onInterrupt: () => void): Stop {
  const [interrupt, hurry] = [new AbortController(), new AbortController()];
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    process.on(signal, () => {
      if (interrupt.signal.aborted) return hurry.abort();
      onInterrupt();
      interrupt.abort();
    });
  }
  return { interrupt: interrupt.signal, hurry: hurry.signal };
}
