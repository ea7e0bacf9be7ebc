import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { registerEnvSecrets } from "../../secrets/mask.ts";
import { statsOf } from "./tree.ts";
import { variableHash } from "./variable-hashes.ts";

/** Such a file counts by its values, so that credentials can be left out. */
export const isEnvFile = (path: string): boolean =>
  path.includes(".env") && /^\.env(\.(?![cm]?[jt]s$).+)?$/.test(basename(path));

/** Hashes by `$NAME`: of `.env` as project code gets it, and of files such as `api/.env.local`, which applications read. */
export function envFileValues(root: string, files: Iterable<string>): Map<string, string> {
  const lines = new Map<string, string>();
  for (const file of [...new Set(files)].sort()) {
    if (/\.(example|sample|template)$/.test(file) || !statsOf(join(root, file))?.isFile()) continue;
    const { parseEnv } = require("node:util") as typeof import("node:util");
    const values = parseEnv(new TextDecoder().decode(readFileSync(join(root, file))));
    registerEnvSecrets(values);
    for (const [name, value] of Object.entries(values)) {
      // A program that loads the file for itself may prefer it to the environment.
      const hashes = [variableHash(name, value), file === ".env" ? variableHash(name, process.env[name]) : ""];
      if (hashes[0] !== undefined) lines.set(`$${name}`, `${lines.get(`$${name}`) ?? ""}${file}=${hashes};`);
    }
  }
  return lines;
}
