import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join, resolve, sep } from "node:path";
import { bytesOf } from "../../analysis/attempt/files.ts";
import { messageOf, UserError } from "../../model/errors.ts";
import type { Artifact } from "../../model/workspace.ts";

/** The agent chose the names, and an export can come from anywhere. So each file is a new one, inside `folder`. */
export function saveFiles(files: readonly Artifact[], folder: string): void {
  const root = join(resolve(folder), sep);
  const outside = files.find(({ path }) => !resolve(root, path).startsWith(root));
  if (outside) {
    throw new UserError(`The artifact "${outside.path}" would lie outside ${folder}.`, { fix: "Nothing was saved." });
  }
  for (const file of files) {
    const [path, bytes] = [resolve(root, file.path), bytesOf(file)];
    try {
      mkdirSync(dirname(path), { recursive: true });
      if (bytes) writeFileSync(path, bytes, { flag: "wx" });
    } catch (error) {
      throw new UserError(`${path} cannot be saved: ${messageOf(error)}.`, {
        fix: "No file is ever replaced. Name a new or empty folder that you can write to.",
      });
    }
  }
}
