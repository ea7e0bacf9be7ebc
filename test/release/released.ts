import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { $ } from "bun";
import { project, repository } from "../support/project.ts";

/** The commit of 0.1.0. */
const RELEASED = "c9b99cb";

export const inHistory = (await $`git cat-file -e ${RELEASED}`.cwd(repository).quiet().nothrow()).exitCode === 0;

/** A copy of the released commit, with today's dependencies and tools. */
export async function releasedTree() {
  const tree = project();
  await $`git archive ${RELEASED} | tar -x -C ${tree.root}`.cwd(repository);
  mkdirSync(join(repository, ".tools"), { recursive: true });
  for (const name of ["node_modules", ".tools"]) symlinkSync(join(repository, name), join(tree.root, name));
  return tree;
}

/** The programs on a page of the released manual, each under the path that its first line names. */
export async function releasedFiles(page, rewrite = (source) => source) {
  const text = await $`git show ${RELEASED}:docs-site/${page}`.cwd(repository).text();
  const blocks = text.matchAll(/^```ts\n(\/\/ (\S+)\n.*?)^```/gms);
  return Object.fromEntries([...blocks].map(([, source, path]) => [path, rewrite(source)]));
}
