import { expect, test } from "bun:test";
import { pageFiles } from "../support/docs.ts";
import { echo, evalOf, project } from "../support/project.ts";

const pinned = { ...echo, "agents/echo.ts": echo["agents/echo.ts"].replace("name:", 'version: "1", name:') };
const { "evals/capitals.eval.ts": byPath } = pageFiles("guides/datasets.md");
const capitals = (csv) => project({ ...pinned, "evals/capitals.eval.ts": byPath, "evals/capitals.csv": csv });

test("a sheet as a spreadsheet saves it gives an eval a row, and editing one cell reruns one", async () => {
  const sheet =
    "\uFEFFCapitals;;\r\n\r\ncountry;question;answer\r\nnorway;Oslo, surely?;Oslo\r\n;;\r\nperu;Lima?;Quito\r\n";
  const p = capitals(sheet);
  await p.exp();
  expect(await p.attempts()).toMatchObject({
    "capitals/norway": { verdict: "passed" },
    "capitals/peru": { verdict: "failed" },
  });

  p.write({ "evals/capitals.csv": sheet.replace("Quito", "Lima") });
  expect((await p.exp()).receipt).toMatchObject({ passed: 2, reused: 1 });
});

test("a broken sheet names its file and line, with no stack", async () => {
  const { code, stdout, stderr } = await capitals("country,question,answer\nnorway,Oslo?,Oslo\nperu,Lima?,\n").run([
    "exp",
  ]);
  expect(code).toBe(1);
  expect(stdout + stderr).toContain("evals/capitals.csv:3: answer: Too small");
  expect(stdout + stderr).not.toMatch(/^\s+at .*:\d+:\d+/m);
});

test("each loader finds its file by the path rule, and a changed file is not carried", async () => {
  const loads = `import { loadJson, loadJsonl, loadText, loadYaml } from "niceeval/loaders";
  const top = [await loadJson("./a.json"), await loadJsonl("../b.jsonl"), await loadYaml("data/c.yaml")];`;
  const body = `const text = await loadText(new URL("./d.txt", import.meta.url));
  t.check([...top, text], m.equals([1, [2], 3, "4"]));
  t.check(await loadJson("./broken.json").catch((error) => error.message), m.includes("broken.json:2: invalid JSON"));`;
  const p = project({
    ...pinned,
    "evals/sub/a.eval.ts": `${loads}\n${evalOf(body)}`,
    "evals/sub/a.json": "1",
    "evals/b.jsonl": "2",
    "data/c.yaml": "3",
    "evals/sub/d.txt": "4",
    "evals/sub/broken.json": "[1,\n]",
  });
  expect((await p.exp([], { cwd: "data" })).receipt).toMatchObject({ passed: 1 });
  expect((await p.exp()).receipt).toMatchObject({ reused: 1 });
  for (const change of [{ "data/c.yaml": "3 # three" }, { "evals/sub/d.txt": "5" }]) {
    p.write(change);
    expect((await p.exp()).receipt).toMatchObject({ reused: 0 });
  }
});
