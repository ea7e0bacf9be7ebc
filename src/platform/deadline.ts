/**
 * Waits for `work`, but no longer than `ms`. It then gives what `late` returns, or throws what it throws. The work is not
 * stopped, so `late` is the place to abort it.
 */
export async function withDeadline<T, Late = undefined>(
  work: T | Promise<T>,
  ms: number,
  late?: () => Late | Promise<Late>,
): Promise<T | Late> {
  const deadline = Promise.withResolvers<Late>();
  const timer = setTimeout(() => deadline.resolve(Promise.try(() => late?.() as Late)), ms);
  try {
    return await Promise.race([work, deadline.promise]);
  } finally {
    clearTimeout(timer);
  }
}

/** Settles once the signal is aborted, and never without one. */
export function aborted(signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve) => (signal?.aborted ? resolve() : signal?.addEventListener("abort", () => resolve())));
}
