import { readFileSync } from "node:fs";
import { join } from "node:path";
import { repository } from "./project.ts";

/** The project that a page of the manual shows: each `ts` block, under the path that its first line names. */
export function pageFiles(page, rewrite = (source) => source) {
  const blocks = pageText(page).matchAll(/^```ts\n(\/\/ (\S+)\n.*?)^```/gms);
  return Object.fromEntries([...blocks].map(([, source, path]) => [path, rewrite(source)]));
}

/** Every page of the manual, by its path in `docs-site/`. */
export const pages = [...new Bun.Glob("**/*.md").scanSync(join(repository, "docs-site"))].sort();

export const pageText = (page) => readFileSync(join(repository, "docs-site", page), "utf8");
