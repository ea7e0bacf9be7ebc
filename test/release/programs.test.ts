// Programs that follow a released manual keep working. That release's own tests of its examples and pages say so.
// `untested-programs.test.ts` runs the programs that those tests left out.
import { beforeAll, describe, expect, test } from "bun:test";
import { join } from "node:path";
import { $ } from "bun";
import { repository } from "../support/project.ts";
import { inHistory, releasedTree } from "./released.ts";

/** A file of tests, how many of them run an example or a page, and a pattern for their names. */
const TESTS = [
  ["agents/coding/example", 3, "."],
  ["agents/manual", 3, "."],
  ["attempt/simulate-user", 1, "the guide's user"],
  // The test that is left out expects the receipt to have no more fields than it had then.
  ["docs/examples", 5, "^(?!.*the lines of `exp --json`)"],
  ["docs/samples", 2, "."],
  ["docs/workflows", 3, "the (simple|baseline) workflow|the matrix"],
  ["examples/shop", 4, "."],
  ["project/datasets", 1, "a broken sheet"],
  ["report/reporters", 7, "the manual's reporters"],
  ["sandbox/docs", 2, "the guide's task|the reference's own provider"],
  ["scoring/judge", 1, "the guide's evals run"],
  ["tracing/examples", 3, "."],
];

/** What those tests expect of the output, where that has changed since. The programs themselves are never edited. */
const EXPECTATIONS = [
  // CHANGELOG.md: an error that the agent can cause is a miss.
  ["docs/workflows", '{ ERROR: "ijkl" })).toBe(2)', '{ ERROR: "ijkl" })).toBe(1)'],
  // A JUnit case has gained an element.
  ["report/reporters", '"@time"]', '"@time", "system-out"]'],
];

describe.skipIf(!process.env.NICEEVAL_TEST_BINARY || !inHistory)(
  "the examples and doc programs of 0.1.0 (needs the built binary, and git's history)",
  () => {
    let tree;
    beforeAll(async () => {
      tree = await releasedTree();
      // These tests look into the store, which only today's code can read.
      const stored = JSON.stringify(join(repository, "test/tracing/stored.ts"));
      tree.write({ "test/tracing/stored.ts": `export * from ${stored};` });
      for (const [file, then, now] of EXPECTATIONS) {
        const path = `test/${file}.test.ts`;
        tree.write({ [path]: tree.read(path).replace(then, now) });
      }
    });

    test.each(TESTS)(
      "still pass %s",
      async (file, count, names) => {
        const args = ["--timeout", "120000", "--test-name-pattern", names, `./test/${file}.test.ts`];
        const { exitCode, stderr } = await $`${process.execPath} test ${args}`.cwd(tree.root).quiet().nothrow();
        const output = stderr.toString();
        expect(exitCode === 0 ? "" : output).toBe("");
        const tally = (word) => Number(new RegExp(`^ *(\\d+) ${word}$`, "m").exec(output)?.[1] ?? 0);
        // Outside CI, a test whose component is missing is skipped.
        expect(tally("pass") + (process.env.CI ? 0 : tally("skip"))).toBe(count);
      },
      300_000,
    );
  },
);
