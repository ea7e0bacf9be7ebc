// Programs that follow a released manual keep working. That release's own tests of its examples and pages say so.
import { expect, test } from "bun:test";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { $ } from "bun";
import { project, repository } from "../support/project.ts";

const RELEASED = "c9b99cb";
const FILES = [
  "agents/coding/example",
  "agents/manual",
  "docs/examples",
  "docs/samples",
  "examples/shop",
  "sandbox/docs",
  "tracing/examples",
];
/** It expects the receipt to have no more fields than it had then. */
const NOT_A_PROGRAM = "the lines of `exp --json`";

const binary = process.env.NICEEVAL_TEST_BINARY;
const inHistory = (await $`git cat-file -e ${RELEASED}`.cwd(repository).quiet().nothrow()).exitCode === 0;

test.skipIf(!binary || !inHistory)(
  "the examples and doc programs of 0.1.0 still run (needs the built binary, and git's history)",
  async () => {
    const { root, write } = project();
    await $`git archive ${RELEASED} | tar -x -C ${root}`.cwd(repository);
    mkdirSync(join(repository, ".tools"), { recursive: true });
    for (const name of ["node_modules", ".tools"]) symlinkSync(join(repository, name), join(root, name));
    // These tests look into the store, which only today's code can read.
    write({ "test/tracing/stored.ts": `export * from ${JSON.stringify(join(repository, "test/tracing/stored.ts"))};` });

    const files = FILES.map((name) => `./test/${name}.test.ts`);
    const flags = ["--timeout", "120000", "--test-name-pattern", `^(?!.*${NOT_A_PROGRAM})`];
    const { exitCode, stderr } = await $`${process.execPath} test ${flags} ${files}`.cwd(root).quiet().nothrow();
    const output = stderr.toString();
    expect(exitCode === 0 ? "" : output).toBe("");
    expect(output.match(/^\(pass\)/gm).length).toBeGreaterThanOrEqual(process.env.CI ? 24 : 12);
  },
  600_000,
);
