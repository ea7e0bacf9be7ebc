import { messageOf } from "../../model/errors.ts";
import { quote } from "../../text/shell-quote.ts";
import type { Machine } from "../driver.ts";
import { END } from "../listing.ts";
import { runAsRoot, toRaw } from "../script.ts";

/** Gives the folder in `$1` the rights that it lacks, and prints them with its path. */
const UNLOCK = `for right in r x; do [ -$right "$1" ] || { chmod u+$right "$1" && printf '%s%s//\\n' $right "$1"; }; done`;

/**
 * In a local sandbox, even root obeys a folder's mode. If that stops `work`, it runs again with the workspace's folders
 * opened up, and they are closed again afterwards.
 */
export async function despiteModes<T>(machine: Machine, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    // The second is how dash says it.
    if (!/Permission denied|can't cd/.test(messageOf(error))) throw error;
  }
  const find = `find ${quote(toRaw(machine.workdir))} -type d ! -perm -500 -exec sh -c ${quote(UNLOCK)} sh {} \\;`;
  const opened = (await runAsRoot(machine, find)).stdout.toString("latin1").split(END).slice(0, -1);
  try {
    return await work();
  } finally {
    const close = opened.reverse().map((record) => `chmod u-${record[0]} ${quote(record.slice(1))}`);
    if (close.length > 0) await runAsRoot(machine, close.join("\n"));
  }
}
