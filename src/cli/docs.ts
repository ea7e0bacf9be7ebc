import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "commander";
import { UserError } from "../model/errors.ts";
import { nearest } from "../text/nearest.ts";

/** The build embeds the folder beside the binary's own modules. */
const FOLDER = join(import.meta.dir, Bun.isStandaloneExecutable ? "." : "../..", "docs-site");

/** Such as `guides/queue`, with guides before the reference. */
function pageNames(): string[] {
  return readdirSync(FOLDER, { recursive: true, encoding: "utf8" })
    .filter((path) => path.endsWith(".md"))
    .map((path) => path.slice(0, -".md".length).replaceAll("\\", "/"))
    .sort();
}

/** The pages that a path or a bare name stands for. A link's target works as it is written: `../guides/queue.md#sizing`. */
function pagesNamed(typed: string): string[] {
  const names = pageNames();
  const wanted = typed.toLowerCase().replace(/^(\.\.?\/|docs-site\/)+|(\.md)?(#.*)?$/g, "");
  const found = names.filter((name) => `/${name.toLowerCase()}`.endsWith(`/${wanted}`));
  if (found.length > 0) return found;

  const byLastSegment = Map.groupBy(names, (name) => name.replace(/.*\//, ""));
  const close = nearest(wanted.replace(/.*\//, ""), byLastSegment.keys(), 3).flatMap((key) => byLastSegment.get(key));
  const mentions = (name: string): number =>
    readFileSync(join(FOLDER, `${name}.md`), "utf8")
      .toLowerCase()
      .split(wanted).length - 1;
  const [about] = names.filter((name) => mentions(name) > 0).sort((a, b) => mentions(b) - mentions(a));
  const hint = about ? ` It is mentioned most in ${about}.` : "";
  throw new UserError(`The manual has no page "${typed}".${hint} Nearest: ${close.join(", ")}.`, {
    fix: "List them all with: niceeval docs",
  });
}

export function declare(command: Command): void {
  command.argument("[page]", "a path such as guides/queue, or a name such as queue", "INDEX").action((page: string) => {
    // A guide and a reference page may share a name.
    const texts = pagesNamed(page).map((name) => readFileSync(join(FOLDER, `${name}.md`), "utf8"));
    console.log(texts.join("\n").trimEnd());
  });
}
