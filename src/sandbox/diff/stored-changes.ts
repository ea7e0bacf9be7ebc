// A send's changes as they are stored, and how `--replay` makes them again.
import type { TurnChanges } from "../../model/workspace.ts";
import type { Machine } from "../driver.ts";
import { sizeOf } from "../listing.ts";
import { type Content, rewrite, storedBytes } from "./contents.ts";
import { CONTENT_LIMIT, hasWorkspace, type Transition } from "./versions.ts";

export function storedChanges(machine: Machine, turn: number, transitions: readonly Transition[]): TurnChanges {
  const incomplete = whyIncomplete(machine, transitions);
  if (incomplete) return { turn, files: [], incomplete };
  const files = transitions.map(({ path, after }) => {
    const content = after?.content;
    if (!content) return { path };
    const { type, mode } = content;
    return { path, type, mode, ...(type !== "directory" && storedBytes(content.read())) };
  });
  return { turn, files };
}

function whyIncomplete(machine: Machine, transitions: readonly Transition[]): string | undefined {
  if (!hasWorkspace(machine)) return "its sandbox had no workspace";
  const size = transitions.reduce((sum, { after }) => sum + (after ? sizeOf(after.stamp) : 0), 0);
  if (size > CONTENT_LIMIT) return "it changed more than 16 MiB of files";
  const unread = transitions.find(({ after }) => after && !after.content);
  return unread && `${unread.path} could not be read`;
}

export function applyChanges(machine: Machine, { files }: TurnChanges): Promise<void> {
  const write = new Map<string, Content>();
  for (const { path, type, mode = 0o644, text, dataBase64 = "" } of files) {
    const read = (): Buffer => (text === undefined ? Buffer.from(dataBase64, "base64") : Buffer.from(text));
    if (type) write.set(path, { type, mode, read });
  }
  // A folder is listed only where there was none, so nothing that should stay is inside what is removed.
  return rewrite(machine, machine.workdir, { remove: files.map(({ path }) => path), write });
}
