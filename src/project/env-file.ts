import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { UserError } from "../model/errors.ts";
import { registerEnvSecrets } from "../model/secrets.ts";

/** The variables that came from the file, which a later reading of it may change. */
let fromFile: string[] = [];

/** Adds the project's `.env` to this process's environment, and so to every executor's. The real environment wins. */
export function loadEnvFile(root: string): void {
  for (const name of fromFile.splice(0)) delete process.env[name];
  const path = join(root, ".env");
  // A Python virtual environment may have that name.
  if (!existsSync(path) || statSync(path).isDirectory()) return;
  const text = new TextDecoder().decode(readFileSync(path));
  if (/[\0\ufffd]/.test(text)) {
    throw new UserError("It is not UTF-8 text.", {
      at: { file: ".env" },
      fix: "Save it as UTF-8. PowerShell's > writes UTF-16.",
    });
  }
  const variables = (require("node:util") as typeof import("node:util")).parseEnv(text.replace(/\r\n?/g, "\n"));
  registerEnvSecrets(variables);
  fromFile = Object.keys(variables).filter((name) => process.env[name] === undefined);
  for (const name of fromFile) process.env[name] = variables[name];
}
