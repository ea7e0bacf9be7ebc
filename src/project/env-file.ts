import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { UserError } from "../model/errors.ts";
import { registerEnvSecrets } from "../secrets/known.ts";

/** The variables that came from the file, which a later reading of it may change. */
let fromFile: string[] = [];

/** Adds the project's `.env` to this process's environment, and so to every executor's. The real environment wins. */
export function loadEnvFile(root: string): void {
  for (const name of fromFile.splice(0)) delete process.env[name];
  const path = join(root, ".env");
  // A Python virtual environment may have that name.
  if (!existsSync(path) || statSync(path).isDirectory()) return;
  const variables = readEnv(new TextDecoder().decode(readFileSync(path)));
  registerEnvSecrets(variables);
  fromFile = Object.keys(variables).filter((name) => process.env[name] === undefined);
  for (const name of fromFile) process.env[name] = variables[name];
}

const ASSIGNMENT = /^(?:export\s+)?([\w.-]+)(?:\s*=|:(?=\s))(.*)$/s;
const QUOTED = /^(["'`])(?:\\.|(?!\1)[^\\])*\1/s;
/** Unlike the last line of a key in base64, it has something after its `=` signs. */
const LIKE_ASSIGNMENT = /\n\s*(export +)?[A-Za-z_]\w* *= *[^=\s](?!$)/;

/** `parseEnv` passes over what it cannot read, so it is given only assignments that have one meaning. */
export function readEnv(text: string): Record<string, string | undefined> {
  const lines = text.split(/\r\n?|\n/);
  const assignments: string[] = [];
  let index = lines.findIndex((line) => /[\0\ufffd]/.test(line));
  // Any part of a line may be a secret, so none is shown.
  const fault = (cause: string, fix: string): UserError =>
    new UserError(cause, { at: { file: ".env", line: index + 1 }, fix });

  if (index >= 0) throw fault("It is not UTF-8 text.", "Save it as UTF-8. PowerShell's > writes UTF-16.");

  function quotedValue(start: string): string {
    const rest = QUOTED.test(start) ? start : [start, ...lines.slice(index + 1)].join("\n");
    const [value = ""] = QUOTED.exec(rest) ?? [];
    const more = value.split("\n").length - 1;
    const endsWell = /^[^\S\n]*(#|\n|$)/.test(rest.slice(value.length));
    if (!value || (more > 0 && (!endsWell || LIKE_ASSIGNMENT.test(value)))) {
      const fix = "Close it. If the value does go on over lines that look like assignments, join them with \\n.";
      throw fault("The quote that opens this value is not closed.", fix);
    }
    if (!endsWell)
      throw fault("There is text after the closing quote.", "Put the whole value in another kind of quotes.");
    index += more;
    return value;
  }

  function bareValue(value: string): string {
    if (/^\s*[‘’“”„]/.test(value)) throw fault("This value starts with a curly quote.", "Use a straight one.");
    const hash = value.indexOf("#");
    if (hash < 0 || /\s/.test(value.charAt(hash - 1))) return value.trim();
    const fix = "Put the value in quotes, or a space before the comment.";
    throw fault("This # could be part of the value, or start a comment.", fix);
  }

  for (index = 0; index < lines.length; index++) {
    const line = lines[index]?.trimStart() ?? "";
    if (line === "" || line.startsWith("#")) continue;
    const [, name, value = ""] = ASSIGNMENT.exec(line) ?? [];
    if (!name) {
      const fix = "Start a comment with #, and put quotes around a value of several lines.";
      throw fault("This line is not of the form NAME=value.", fix);
    }
    assignments.push(`${name}=${/^\s*["'`]/.test(value) ? quotedValue(value.trimStart()) : bareValue(value)}`);
  }
  return (require("node:util") as typeof import("node:util")).parseEnv(assignments.join("\n"));
}
