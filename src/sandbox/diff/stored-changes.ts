// A send's changes as they are stored, and how `--replay` makes them again.
import type { TurnChanges } from "../../model/workspace.ts";
import type { Machine } from "../driver.ts";
import { type Content, rewrite, storedBytes } from "./contents.ts";
import { CONTENT_LIMIT, hasWorkspace, type Transition } from "./versions.ts";

type Stored = Pick<TurnChanges, "files" | "incomplete">;

export function storedChanges(machine: Machine, transitions: readonly Transition[]): Stored {
  if (!hasWorkspace(machine)) return { files: [], incomplete: "its sandbox had no workspace" };
  const unread = transitions.find(({ after }) => after && !after.content);
  if (unread) return { files: [], incomplete: `${unread.path} is over 16 MiB or could not be read` };
  return storedFiles(new Map(transitions.map(({ path, after }) => [path, after?.content])));
}

/** A path with no content was deleted. */
export function storedFiles(contents: ReadonlyMap<string, Content | undefined>): Stored {
  const files: Stored["files"] = [];
  let room = CONTENT_LIMIT;
  for (const [path, content] of contents) {
    const bytes = content?.type === "directory" ? undefined : content?.read();
    room -= bytes?.length ?? 0;
    if (room < 0) return { files: [], incomplete: "its files come to more than 16 MiB" };
    files.push({ path, type: content?.type, mode: content?.mode, ...(bytes && storedBytes(bytes)) });
  }
  return { files };
}

export function contentsIn({ files }: Stored): Map<string, Content> {
  const contents = new Map<string, Content>();
  for (const { path, type, mode = 0o644, text, dataBase64 = "" } of files) {
    const read = (): Buffer => (text === undefined ? Buffer.from(dataBase64, "base64") : Buffer.from(text));
    if (type) contents.set(path, { type, mode, read });
  }
  return contents;
}

export function applyChanges(machine: Machine, changes: Stored): Promise<void> {
  // A folder is listed only where there was none, so nothing that should stay is inside what is removed.
  const remove = changes.files.map(({ path }) => path);
  return rewrite(machine, machine.workdir, { remove, write: contentsIn(changes) });
}
