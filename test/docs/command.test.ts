import { expect, test } from "bun:test";
import { pageText } from "../support/docs.ts";
import { project } from "../support/project.ts";

const docs = (...args) => project().run(["docs", ...args]);

test.each([
  [[], ["INDEX.md"]],
  [["queue"], ["guides/queue.md"]],
  [["reference/judge"], ["reference/judge.md"]],
  [["../reference/Reuse.md#modes"], ["reference/reuse.md"]],
  [["judge"], ["guides/judge.md", "reference/judge.md"]],
])("docs %p prints %p, outside any project", async (args, printed) => {
  expect(await docs(...args)).toEqual({ stdout: printed.map(pageText).join("\n"), stderr: "", code: 0 });
});

test("a name that is no page gets the nearest ones", async () => {
  const { stdout, stderr, code } = await docs("quickstart");
  expect([stdout, code]).toEqual(["", 2]);
  expect(stderr).toContain("Nearest: guides/quick-start,");
});

test("it prints nothing from outside the manual", async () => {
  expect(await docs("../CONTRIBUTING.md")).toMatchObject({ stdout: "", code: 2 });
});
