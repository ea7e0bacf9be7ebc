import { expect, test } from "bun:test";
import { contentHash } from "../../src/model/hash.ts";
import { putBlob } from "../../src/store/db/blobs.ts";
import { writeStore } from "../../src/store/db/store.ts";
import { evalOf, project } from "../support/project.ts";

test("an export leaves out the application's source, even where the store holds it as format 1 did", async () => {
  const files = {
    "src/app.ts": 'export const answer = "x"; // APPLICATION',
    "lib/checks.ts":
      'import { equals } from "niceeval/expect"; export const check = (t) => t.check(1, equals(1)); // ASSERTION',
    "lib/throws.ts": 'export function fail() { throw new Error("no"); } // ERROR',
    "evals/helper.ts": "export {}; // HELPER",
    "evals/a.cases.ts": "export {}; // BESIDE",
    "experiments/local.ts": `import "../src/app.ts"; import { defineAgent, defineExperiment } from "niceeval"; // EXPERIMENT
      export default defineExperiment({ agent: defineAgent({ name: "a", send: () => ({ status: "completed", events: [] }) }) });`,
    "evals/a.eval.ts": `import { answer } from "../src/app.ts"; import { check } from "../lib/checks.ts";
      import { fail } from "../lib/throws.ts"; import "./helper.ts"; import "./a.cases.ts";
      ${evalOf("await t.send(answer); check(t); fail(); // OWN")}`,
  };
  const app = project(files);
  await app.exp();
  {
    using store = writeStore(app.root);
    for (const text of Object.values(files)) putBlob(store, contentHash(text), text);
  }
  await app.run(["export", "--out", "runs.jsonl"]);
  const marks = app.read("runs.jsonl").matchAll(/\/\/ ([A-Z]+)/g);
  expect(Array.from(marks, ([, mark]) => mark).sort()).toEqual(["ASSERTION", "BESIDE", "ERROR", "OWN"]);
});
