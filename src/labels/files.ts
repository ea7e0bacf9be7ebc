// Labels live in the project, as JSON Lines under labels/. Each person adds to a file of their own, so that branches merge.
import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { UserError } from "../model/errors.ts";
import type { Label } from "./label.ts";

export const LABELS_FOLDER = "labels";

export function readLabels(root: string): Label[] {
  const folder = join(root, LABELS_FOLDER);
  const names = existsSync(folder) ? readdirSync(folder).filter((name) => name.endsWith(".jsonl")) : [];
  return names.sort().flatMap((name) => {
    const bytes = readFileSync(join(folder, name));
    // Some editors on Windows save as UTF-16, which opens with a byte order mark.
    const encoding = { fffe: "utf-16le", feff: "utf-16be" }[bytes.toString("hex", 0, 2)];
    if (encoding && new TextDecoder(encoding as "utf-16").decode(bytes).includes('"locator"')) {
      throw new UserError(`${LABELS_FOLDER}/${name} is in UTF-16.`, { fix: "Save it as UTF-8." });
    }
    const lines = new TextDecoder().decode(bytes).split(/\r\n?|\n/);
    // A project may keep data of its own in a folder of this name.
    if (!lines.some((line) => line.includes('"locator"'))) return [];
    return lines.flatMap((line, index) => labelIn(line.trim(), `${LABELS_FOLDER}/${name}`, index + 1));
  });
}

function labelIn(text: string, file: string, line: number): Label[] {
  // Both sides of a merge conflict are labels to keep.
  if (text === "" || /^([<=>|])\1{6}/.test(text)) return [];
  const where = { at: { file, line }, fix: "Mend or remove that line. Each line is one label, as JSON." };
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw new UserError("This label is not valid JSON.", where);
  }
  // Schemas take milliseconds to load, which `show` should not pay in a project with no labels.
  const { parseLabel } = require("./label.ts") as typeof import("./label.ts");
  return [parseLabel(value, where)];
}

/** Only ever appends. It gives the files that it added to. */
export function addLabels(root: string, labels: readonly Label[]): string[] {
  const folder = join(root, LABELS_FOLDER);
  mkdirSync(folder, { recursive: true });
  const attributes = join(folder, ".gitattributes");
  if (!existsSync(attributes)) writeFileSync(attributes, "*.jsonl merge=union\n");
  const fileOf = ({ by }: Label): string =>
    `${
      by
        .toLowerCase()
        .match(/[\p{L}\p{N}]+/gu)
        ?.join("-")
        .slice(0, 50) ?? "labels"
    }.jsonl`;
  return Array.from(Map.groupBy(labels, fileOf), ([name, own]) => {
    const path = join(folder, name);
    // An editor may have taken the last line's end away.
    const unended = existsSync(path) && ![undefined, 10].includes(readFileSync(path).at(-1));
    const lines = own.map((label) => `${JSON.stringify(label)}\n`).join("");
    appendFileSync(path, unended ? `\n${lines}` : lines, { flush: true });
    return `${LABELS_FOLDER}/${name}`;
  });
}

/** Who is labelling: the name that git knows, or else the account's. */
export function labeller(root: string): string {
  const named =
    Bun.which("git") && Bun.spawnSync(["git", "config", "user.name"], { cwd: root }).stdout.toString().trim();
  return named || userInfo().username;
}
