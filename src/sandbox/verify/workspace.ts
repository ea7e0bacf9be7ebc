// Puts the workspace that the tests are to see into a sandbox.
import { UserError } from "../../model/errors.ts";
import type { AgentDiff } from "../diff/agent-diff.ts";
import { type Content, fetchContents, rewrite } from "../diff/contents.ts";
import { isFolder, isSame, type Version, WorkspaceCopy } from "../diff/versions.ts";
import type { Machine } from "../driver.ts";
import { pathOf, sizeOf } from "../listing.ts";
import { Spool } from "../spool.ts";
import type { Selection } from "./select.ts";

const LARGEST_FILE = 512 * 2 ** 20;

/** Undoes the dropped changes in the agent's own sandbox. */
export function correctInPlace(machine: Machine, diff: AgentDiff, { corrections }: Selection): Promise<void> {
  const remove: string[] = [];
  const write = new Map<string, Content>();
  for (const [path, version] of corrections) {
    if (isFolder(version) && isFolder(diff.copy.versions.get(path))) continue;
    if (version && !version.content) throw notCopied(path);
    remove.push(path);
    if (version?.content) write.set(path, version.content);
  }
  return rewrite(machine, machine.workdir, { remove, write });
}

export interface Source {
  /** The agent's sandbox. Only files that are too large for the host's copy are read from it. */
  machine: Machine;
  diff: AgentDiff;
  selection: Selection;
}

/** Makes a fresh sandbox's workspace the selected one. What is right already is left alone. */
export async function copyWorkspace(from: Source, to: Machine, isEmpty: boolean): Promise<void> {
  const { diff, selection } = from;
  const wanted = new Map(diff.copy.versions);
  for (const [path, version] of selection.corrections) {
    if (version) wanted.set(path, version);
    else wanted.delete(path);
  }
  const isChanged = (path: string, version: Version): boolean =>
    diff.originals.has(path) && !isSame(diff.originals.get(path), version);

  const present = new WorkspaceCopy(to, diff.rules);
  const spool = new Spool();
  try {
    if (!isEmpty) await present.sync();
    const isRight = (path: string, version: Version): boolean => {
      const there = present.versions.get(path);
      if (!there || isChanged(path, version)) return isFolder(there) && isFolder(version);
      if (!version.content) return sizeOf(there.stamp) === sizeOf(version.stamp);
      return isSame(there, version) && Number(there.content?.mtime ?? 0) === Number(version.content.mtime ?? 0);
    };
    const due = new Map([...wanted].filter(([path, version]) => !isRight(path, version)));
    const write = await contentsOf(from, due, spool);

    // Times are copied in whole seconds. A build tool must still find a changed source newer than what was built before.
    let newest = 0;
    for (const [path, version] of wanted) {
      if (!isChanged(path, version)) newest = Math.max(newest, Number(version.content?.mtime ?? 0));
    }
    for (const [path, content] of write) {
      const isTooOld = content.mtime && Number(content.mtime) <= newest && isChanged(path, due.get(path) as Version);
      if (isTooOld) write.set(path, { ...content, mtime: new Date(newest + 1000) });
    }

    const remove = [...present.versions.keys()].filter((path) => !wanted.has(path) || due.has(path));
    await rewrite(to, to.workdir, { remove, write });
  } finally {
    present.close();
    spool.close();
  }
}

async function contentsOf(
  { machine, diff }: Source,
  versions: ReadonlyMap<string, Version>,
  spool: Spool,
): Promise<Map<string, Content>> {
  const large = [...versions].filter(
    ([path, version]) =>
      !version.content && version === diff.copy.versions.get(path) && sizeOf(version.stamp) <= LARGEST_FILE,
  );
  const raws = large.map(([, { stamp }]) => pathOf(stamp));
  const { contents } = await fetchContents(machine, machine.workdir, raws, spool);
  return new Map(
    [...versions].map(([path, version]) => {
      const content = version.content ?? contents.get(pathOf(version.stamp));
      if (!content) throw notCopied(path);
      return [path, content];
    }),
  );
}

function notCopied(path: string): UserError {
  return new UserError(`${path} cannot be given to the tests, since it is too large or could not be read.`, {
    code: "sandbox",
    fix: "Make it in `prepare`, or leave it out with the eval's `diff: { ignore }`.",
  });
}
