import { expect, test } from "bun:test";
import { rmSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { openPins } from "../../src/project/pin/reader.ts";
import { project } from "../support/project.ts";

const experiments = [
  { id: "a", file: "experiments/a.ts", inputs: [], evals: [], pairings: [{ pinned: true, setup: "" }] },
];
const catalog = { config: { fileReporters: [] }, ingredients: {}, evals: [], experiments };
const pinOf = async ({ root }) => (await openPins(root, catalog, Number.POSITIVE_INFINITY)).pins.get("a");

const names = ["a.txt", "b c.txt", "é/ü.txt", 'q"uote', "tab\there", "line\nbreak", "-dash", "deep/er/[id].tsx"];
const change = fc.tuple(
  fc.constantFrom(...names),
  fc.constantFrom("", "1", "2", undefined),
  fc.constantFrom("saved", "staged", "committed"),
);

test("a pin follows what files hold, whatever they are named and whatever git has been told of them", async () => {
  const property = fc.asyncProperty(fc.array(change, { minLength: 1, maxLength: 8 }), async (changes) => {
    const repository = project({ "app/kept": "" });
    const [inGit, plain] = [{ root: join(repository.root, "app") }, project({ kept: "" })];
    const git = (...words) =>
      Bun.spawnSync(["git", "-c", "user.name=t", "-c", "user.email=t@example.com", ...words], { cwd: repository.root });
    git("init", "-q");
    const expected = new Set(["kept"]);
    for (const [name, text, stage] of changes) {
      for (const { root } of [inGit, plain]) {
        if (text === undefined) rmSync(join(root, name), { force: true });
        else await Bun.write(join(root, name), text);
      }
      expected[text === undefined ? "delete" : "add"](name);
      if (stage !== "saved") git("add", "-A");
      if (stage === "committed") git("commit", "-qm", "change");
    }
    const [first, second] = [await pinOf(inGit), await pinOf(plain)];
    expect(new Set(first.files.hashes().keys())).toEqual(expected);
    expect([first.name, first.files.hashes()]).toEqual([second.name, second.files.hashes()]);
  });
  await fc.assert(property, { seed: 1, numRuns: 25 });
});
