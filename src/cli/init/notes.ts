import { existsSync, readFileSync } from "node:fs";
import ignore from "ignore";
import { messageOf, UserError } from "../../model/errors.ts";

/** The new text of files, by their paths from the working directory. */
export type Edits = Record<string, string>;

const BEGIN = "<!-- niceeval:begin -->";
const END = "<!-- niceeval:end -->";

const BLOCK = `${BEGIN}
## Evals

This project evaluates its agent with niceeval: evals are in \`evals/\`, and whom they run against is in \`experiments/\`.

- Before you write or change one, run \`niceeval docs\`. It lists the manual of the installed version, and
  \`niceeval docs PAGE\` prints a page. Trust it over what you remember. Begin with \`add-to-a-project\`,
  \`writing-evals\` or \`fix-failures\`.
- \`niceeval exp EXPERIMENT [EVAL] --json\` runs evals, and may cost money. \`--dry\` says what would run.
- Each failure has a locator. \`niceeval show @LOCATOR\` explains it. Do not read \`.niceeval/\` yourself.
- Fix the agent, recheck with \`--rerun\`, and confirm with \`--rerun all\`. Never weaken an assertion to make it pass.

\`niceeval init\` rewrites this block.
${END}`;

/** The text of a file that is about to be edited, or nothing if it is not there. */
export function readToEdit(path: string): string {
  try {
    return existsSync(path)
      ? new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(readFileSync(path))
      : "";
  } catch (error) {
    throw new UserError(`${path} cannot be read as UTF-8 text: ${messageOf(error)}`, {
      fix: "Correct that, then run: niceeval init",
    });
  }
}

export const lineEndOf = (text: string): string => (text.includes("\r\n") ? "\r\n" : "\n");

function appended(text: string, paragraph: string): string {
  const gap = text === "" ? "" : text.endsWith("\n") ? "\n" : "\n\n";
  return text + `${gap}${paragraph}\n`.replaceAll("\n", lineEndOf(text));
}

export function gitignore(): Edits {
  const text = readToEdit(".gitignore");
  const rules = ignore().add(text);
  // The manual has people put their keys in `.env`.
  const missing = [
    ...(rules.ignores(".niceeval/any") ? [] : [".niceeval/"]),
    ...(rules.ignores(".env") || rules.test(".env").unignored ? [] : [".env"]),
  ];
  return missing.length === 0 ? {} : { ".gitignore": appended(text, missing.join("\n")) };
}

/** Adds or refreshes the block for coding agents, and leaves the text around it alone. */
export function guidance(): Edits {
  const present = ["AGENTS.md", "CLAUDE.md"].filter((path) => existsSync(path));
  const path = present.find((path) => readToEdit(path).includes(BEGIN)) ?? present[0] ?? "AGENTS.md";
  const text = readToEdit(path);
  const markers = text.match(new RegExp(`${BEGIN}|${END}`, "g"));
  if (!markers) return { [path]: appended(text, BLOCK) };
  if (markers.join("") !== BEGIN + END) {
    throw new UserError(`It is not clear where niceeval's block in ${path} begins and ends.`, {
      fix: `Leave one ${BEGIN} and after it one ${END}, or neither. Then run: niceeval init`,
    });
  }
  const [before, after] = [text.slice(0, text.indexOf(BEGIN)), text.slice(text.indexOf(END) + END.length)];
  const refreshed = before + BLOCK.replaceAll("\n", lineEndOf(text)) + after;
  return refreshed === text ? {} : { [path]: refreshed };
}
