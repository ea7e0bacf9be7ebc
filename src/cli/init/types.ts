import { rmSync } from "node:fs";
// Made by scripts/types/generate.ts, on every install and every build.
import archive from "../../../dist/types.tar.gz" with { type: "file" };
import { messageOf, UserError } from "../../model/errors.ts";

export const TYPES_FOLDER = ".niceeval/types";
export const TYPES_ENTRY = `${TYPES_FOLDER}/index.d.ts`;

function installed(specifier: string): boolean {
  try {
    return Boolean(Bun.resolveSync(specifier, process.cwd()));
  } catch {
    return false;
  }
}

/** Writes the API's types, with those of zod and of Node unless the project has its own. */
export async function writeTypes(): Promise<void> {
  const references = [
    'path="./niceeval.d.ts"',
    ...(installed("zod") ? [] : ['path="./zod.d.ts"']),
    installed("@types/node/package.json") ? 'types="node"' : 'path="./node/index.d.ts"',
  ];
  try {
    rmSync(TYPES_FOLDER, { recursive: true, force: true });
    await Bun.write(TYPES_ENTRY, references.map((reference) => `/// <reference ${reference} />\n`).join(""));
    await new Bun.Archive(await Bun.file(archive).bytes()).extract(TYPES_FOLDER);
  } catch (error) {
    throw new UserError(`${TYPES_FOLDER} cannot be written: ${messageOf(error)}.`, {
      fix: "Run niceeval init in a writable folder, on a disk with room.",
    });
  }
}
