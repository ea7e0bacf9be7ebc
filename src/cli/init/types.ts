import { rmSync } from "node:fs";
// Made by scripts/types/generate.ts, on every install and every build.
import archive from "../../../dist/types.tar.gz" with { type: "file" };
import { hasOwnZod } from "../../executor/modules.ts";
import { messageOf, UserError } from "../../model/errors.ts";

export const TYPES_FOLDER = ".niceeval/types";
export const TYPES_ENTRY = `${TYPES_FOLDER}/index.d.ts`;

/** Writes the API's types, with those of zod and of Node unless the project has its own. */
export async function writeTypes(): Promise<void> {
  const references = [
    'types="node"',
    'path="./niceeval.d.ts"',
    ...(hasOwnZod(process.cwd()) ? [] : ['path="./zod.d.ts"']),
  ];
  try {
    rmSync(TYPES_FOLDER, { recursive: true, force: true });
    await Bun.write(TYPES_ENTRY, references.map((reference) => `/// <reference ${reference} />\n`).join(""));
    // Under Wine, `extract` makes no folders.
    for (const [path, file] of await new Bun.Archive(await Bun.file(archive).bytes()).files())
      await Bun.write(`${TYPES_FOLDER}/${path}`, file);
  } catch (error) {
    throw new UserError(`${TYPES_FOLDER} cannot be written: ${messageOf(error)}.`, {
      fix: "Run niceeval init in a writable folder, on a disk with room.",
    });
  }
}
