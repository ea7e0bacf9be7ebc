export interface FarTerminal {
  write(keys: Buffer): unknown;
  resize(columns: number, rows: number): unknown;
}

export const onTerminal = (): boolean => Boolean(process.stdin.isTTY && process.stdout.isTTY);

/** Passes this process's keys and window size to a terminal inside a sandbox, which never gets hold of the real one. */
export function forwardTerminal(far: FarTerminal): Disposable {
  const { stdin, stdout } = process;
  const resize = (): unknown => far.resize(stdout.columns, stdout.rows);
  stdin.setRawMode(true).on("data", (keys: Buffer) => far.write(keys));
  stdout.on("resize", resize);
  resize();
  return { [Symbol.dispose]: () => void stdin.setRawMode(false).destroy() };
}
