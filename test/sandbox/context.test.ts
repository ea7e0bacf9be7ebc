import { expect, test } from "bun:test";
import { join } from "node:path";
import * as fc from "fast-check";
import { contextEntries } from "../../src/sandbox/docker/context.ts";
import { project } from "../support/project.ts";

const FILES = ["Dockerfile", "a", "a.log", "lib/b.log", "lib/deep/keep", "{a,b}"];
const context = (more) => project({ ...Object.fromEntries(FILES.map((name) => [name, ""])), ...more });

function leftOut({ root }) {
  const sent = contextEntries(root, join(root, "Dockerfile")).map(({ path }) => path.slice(1));
  return FILES.filter((name) => !sent.includes(name));
}

test.each([
  ["*.log", ["a.log"]],
  ["**/*.log", ["a.log", "lib/b.log"]],
  ["**.log", ["a.log", "lib/b.log"]],
  ["{a,b}", ["{a,b}"]],
  ["./lib/../lib//deep/", ["lib/deep/keep"]],
  ["lib\n!lib/deep/keep", ["lib/b.log"]],
  ["lib\n! **/keep", ["lib/b.log"]],
  ["*\n!lib", ["a", "a.log", "{a,b}"]],
  ["# private\ra\r", ["a"]],
])("the .dockerignore %j leaves out %j", (text, expected) => {
  expect(leftOut(context({ ".dockerignore": text }))).toEqual(expected);
});

test("a Dockerfile's own ignore file comes first", () => {
  expect(leftOut(context({ ".dockerignore": "a.log", "Dockerfile.dockerignore": "a" }))).toEqual(["a"]);
});

test("any .dockerignore keeps the Dockerfile", async () => {
  const p = context();
  await fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom(..."a/*{},[]!\\.?\n ") }), (text) => {
      p.write({ ".dockerignore": text });
      return !leftOut(p).includes("Dockerfile");
    }),
    { seed: 6, numRuns: 300 },
  );
});
