import { expect, test } from "bun:test";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { pageFiles, pages, pageText } from "../support/docs.ts";
import { echo, project, repository } from "../support/project.ts";
import { tsc } from "../support/tsc.ts";

const withReadme = [...pages, "../README.md"];

test("every TypeScript block names a file of its own", () => {
  const blocksOf = (page) => pageText(page).match(/^ *```(ts|tsx|typescript|js)\b/gm)?.length ?? 0;
  expect(withReadme.filter((page) => blocksOf(page) !== Object.keys(pageFiles(page)).length)).toEqual([]);
});

test("every sample type-checks against the types that `init` gives", async () => {
  const p = project(echo);
  expect((await p.run(["init"])).code).toBe(0);
  for (const page of withReadme) {
    // A page may take the shop's adapter as given.
    const files = { "agents/shop.ts": echo["agents/echo.ts"], ...pageFiles(page) };
    for (const [path, source] of Object.entries(files)) p.write({ [join("samples/pages", page, path)]: source });
  }
  const include = [".niceeval/types/index.d.ts", "samples"];
  p.write({
    "samples.json": JSON.stringify({ extends: "./tsconfig.json", include }),
    "samples/node_modules/.keep": "",
  });
  symlinkSync(join(repository, "node_modules/openai"), join(p.root, "samples/node_modules/openai"));
  expect(await tsc(p.root, "-p", "samples.json")).toBe("");
});
