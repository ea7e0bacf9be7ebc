export type TaskQueue = <T>(task: () => Promise<T>) => Promise<T>;

/** Gives a function that starts each task once those before it have ended, whether or not they succeeded. */
export function oneAtATime(): TaskQueue {
  let last: Promise<unknown> = Promise.resolve();
  return (task) => {
    const result = last.then(task);
    last = result.catch(() => {});
    return result;
  };
}
