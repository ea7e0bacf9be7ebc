import type { Machine } from "./driver.ts";
import { expectSuccess, quote, runAsRoot, toRaw } from "./script.ts";

/** Raw paths, which start with `./`, and their stamps. Any change to a file moves its ctime, which no process can set back. */
export interface Listing {
  /** Each stamp is `ctime inode size mode`. */
  stamps: Map<string, string>;
  /** The sandbox's file clock when the listing began. */
  clock: number;
}

export const sizeOf = (stamp: string): number => Number(stamp.split(" ")[2]);
export const kindOf = (stamp: string): string | undefined => stamp.split(" ")[3]?.[0];

/** A file that changed within the clock's last tick could change again and keep its stamp. */
export const isUnsettled = (stamp: string, { clock }: Listing): boolean => Number.parseFloat(stamp) >= clock;

/** Raw shell code that enters a folder, unless something has put a link in its place. */
export function enterFolder(folder: string): string {
  const path = quote(toRaw(folder));
  return `[ ! -L ${path} ] || { echo ${path} is now a link >&2; exit 1; }; cd ${path} || exit`;
}

/** Lists what `find` selects from `folder`, given the raw `expression`. GNU's, BusyBox's and BSD's all serve. */
export async function list(machine: Machine, folder: string, expression: string): Promise<Listing> {
  // No path holds a double slash, so that ends a record whatever its name holds.
  const script = `${enterFolder(folder)}
clock=/tmp/.niceeval-${crypto.randomUUID()}; : >$clock || exit
set -- -printf '%C@ %i %s %M %p//\\n'
if ! find $clock "$@" -delete 2>/dev/null; then
  set -- -exec stat -c '%Z %i %s %A %n//' {} +
  stat -c %Z . >/dev/null 2>&1 || set -- -exec stat -f '%Fc %i %z %Sp %N//' {} +
  find $clock "$@" || exit; rm $clock
fi
exec find ${expression} "$@"`;
  const result = await runAsRoot(machine, script);
  const [first = "", ...records] = result.stdout.toString("latin1").split("//\n");
  // A background process may remove a file while it is being listed.
  const onlyVanished = records.length > 0 && /^(.*No such file.*\n)+$/.test(result.stderr);
  if (!onlyVanished) expectSuccess(result, `list the files in ${folder}`);

  const stamps = new Map<string, string>();
  for (const record of records) {
    const gap = record.indexOf(" ./");
    if (gap > 0) stamps.set(record.slice(gap + 1), record.slice(0, gap));
  }
  return { stamps, clock: Number.parseFloat(first) };
}
