// Saving what is in a sandbox and putting it back, with nothing but tar, so that it works on any provider.
import { UserError } from "../model/errors.ts";
import { quote } from "../text/shell-quote.ts";
import type { Machine } from "./driver.ts";
import { enterFolder, isUnsettled, kindOf, type Listing, list, pathOf } from "./listing.ts";
import { expectSuccess, forAll, runAsRoot, runScript, toRaw } from "./script.ts";
import { Spool } from "./spool.ts";

export interface SavedWorkspace {
  /** Puts it back, in the same sandbox or in another with the same `workdir`. */
  restore(into?: Machine): Promise<void>;
  close(): void;
}

export async function saveWorkspace(machine: Machine): Promise<SavedWorkspace> {
  if (machine.workdir === "/") {
    throw new UserError("A workspace at / cannot be saved and put back.", { fix: "Give the sandbox a `workdir`." });
  }
  const spool = new Spool();
  const enter = enterFolder(machine.workdir);
  expectSuccess(
    await runAsRoot(machine, `${enter}; tar -cf - .`, (chunk) => spool.append(chunk)),
    "save the workspace",
  );
  return {
    async restore(into = machine) {
      expectSuccess(
        await runAsRoot(into, `${enter}; chmod -R u+rwX .; find . -mindepth 1 -maxdepth 1 -exec rm -rf {} +`),
        "empty the workspace",
      );
      await extract(into, machine.workdir, spool.stream());
    },
    close: () => spool.close(),
  };
}

async function extract(machine: Machine, folder: string, input: AsyncIterable<Uint8Array>): Promise<void> {
  const result = await runScript(machine, 'exec tar -xpf - --numeric-owner -C "$1"', {
    args: [folder],
    root: true,
    input,
  });
  expectSuccess(result, `restore the files in ${folder}`);
}

/** Lists the whole of `folders`, once the clock has moved past their latest change. */
export async function listLayer(machine: Machine, folders: readonly string[], patienceMs = 1500): Promise<Listing> {
  const roots = folders.map((folder) => quote(toRaw(`.${folder}`.replace(/\/$/, "")))).join(" ");
  const virtual = ["./proc", "./sys", "./dev", "./run/niceeval"].map((path) => `-path ${path}`).join(" -o ");
  const expression = `${roots} -mindepth 1 \\( ${virtual} \\) -prune -o \\( -type f -o -type l -o -type d \\)`;
  for (const deadline = Date.now() + patienceMs; ; await Bun.sleep(20)) {
    const listing = await list(machine, "/", expression);
    // The listing's own clock file is what moves /tmp.
    for (const stamp of listing.stamps) if (pathOf(stamp) === "./tmp") listing.stamps.delete(stamp);
    if (Date.now() >= deadline || !listing.stamps.values().some((stamp) => isUnsettled(stamp, listing))) return listing;
  }
}

/** Writes what has changed since `before` as a tar archive, and gives the raw paths that have gone. */
export async function saveLayer(
  machine: Machine,
  folders: readonly string[],
  before: Listing,
  write: (chunk: Uint8Array) => void,
): Promise<string[]> {
  const { stamps } = await listLayer(machine, folders, 0);
  const changed = [...stamps.difference(before.stamps)];
  // BusyBox's tar takes names only as arguments.
  const script = `cd /; set -- ${changed.map(pathOf).map(quote).join(" ")}
case $(tar --version 2>&1) in *busybox*) exec tar -cf - --no-recursion "$@" ;; esac
printf '%s\\0' "$@" | tar -cf - --no-recursion --null -T -`;
  if (changed.length > 0) expectSuccess(await runAsRoot(machine, script, write), "take a snapshot");
  const kinds = new Map(changed.map((stamp) => [pathOf(stamp), kindOf(stamp)]));
  return [...before.stamps.difference(stamps)]
    .filter((stamp) => kinds.get(pathOf(stamp)) !== kindOf(stamp))
    .map(pathOf);
}

export async function restoreLayer(machine: Machine, gone: readonly string[], archive: Blob): Promise<void> {
  if (gone.length > 0) expectSuccess(await runAsRoot(machine, `cd /; ${forAll(gone, "rm -rf")}`), "restore a snapshot");
  if (archive.size > 0) await extract(machine, "/", archive.stream());
}
