import { UserError } from "../model/errors.ts";
import { quote } from "../text/shell-quote.ts";
import type { Machine } from "./driver.ts";
import { expectSuccess, runAsRoot, toRaw } from "./script.ts";

/** `ctime inode size mode ./path`, raw. Any change to a file moves its ctime, which no process can set back. */
export type Stamp = string;

export interface Listing {
  /** Left whole, since few of them differ from one listing to the next. */
  stamps: Set<Stamp>;
  /** The sandbox's file clock when the listing began. */
  clock: number;
}

export const pathOf = (stamp: Stamp): string => stamp.slice(stamp.indexOf(" ./") + 1);
export const sizeOf = (stamp: Stamp): number => Number(stamp.split(" ", 3)[2]);
export const kindOf = (stamp: Stamp): string | undefined => stamp.split(" ", 4)[3]?.[0];

/** A file that changed within the clock's last tick could change again and keep its stamp. */
export const isUnsettled = (stamp: Stamp, { clock }: Listing): boolean => Number.parseFloat(stamp) >= clock;

/** Raw shell code that enters a folder, unless something has put a link in its place. */
export function enterFolder(folder: string): string {
  const path = quote(toRaw(folder));
  return `[ ! -L ${path} ] || { echo ${path} is now a link >&2; exit 1; }; cd ${path} || exit`;
}

/** No path holds a double slash, so this ends a record whatever its name holds. */
export const END = "//\n";

/** Prints the stamp of a new file, and so learns how this `find` prints one. GNU's, BusyBox's and BSD's all serve. */
const readClock = (): string => `clock=/tmp/.niceeval-${crypto.randomUUID()}; : >$clock || exit
if ! find $clock "$@" -delete 2>/dev/null; then
  set -- -exec stat -c '%Z %i %s %A %n//' {} +
  stat -c %Z . >/dev/null 2>&1 || set -- -exec stat -f '%Fc %i %z %Sp %N//' {} +
  find $clock "$@" || exit; rm $clock
fi`;

/** About four million files. */
const LISTING_LIMIT = 512 * 2 ** 20;

/** Lists what `find` selects from `folder`, given the raw `expression`. */
export async function list(machine: Machine, folder: string, expression: string): Promise<Listing> {
  const script = `${enterFolder(folder)}
set -- -printf '%C@ %i %s %M %p//\\n'
${machine.fileClock ? `echo ${machine.fileClock()}//` : readClock()}
exec find ${expression} "$@"`;
  const stamps = new Set<Stamp>();
  let clock: string | undefined;
  let partial = "";
  let size = 0;
  // Read as it comes, while `find` is still at work.
  const result = await runAsRoot(machine, script, (chunk) => {
    const records = (partial + Buffer.from(chunk).toString("latin1")).split(END);
    partial = records.pop() ?? "";
    clock ??= records.shift();
    for (const record of records) stamps.add(record);
    size += chunk.length;
    if (size > LISTING_LIMIT || partial.length > 2 ** 20) {
      throw new UserError(`${folder} in the sandbox holds too many files to list: their names pass 512 MiB.`, {
        code: "sandbox",
        fix: "Leave large folders out with the eval's `diff: { ignore }`.",
      });
    }
  });
  // A background process may remove a file while it is being listed.
  const onlyVanished = clock !== undefined && /^(.*No such file.*\n)+$/.test(result.stderr);
  if (!onlyVanished) expectSuccess(result, `list the files in ${folder}`);
  return { stamps, clock: Number.parseFloat(clock ?? "") };
}
