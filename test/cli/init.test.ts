import { expect, test } from "bun:test";
import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { excluding } from "../../src/cli/init/host-config.ts";
import { UserError } from "../../src/model/errors.ts";
import { echo, evalOf, project } from "../support/project.ts";
import { tsc } from "../support/tsc.ts";
import typicalEval from "./fixtures/typical-eval.ts" with { type: "text" };

async function initialised(files, options) {
  const made = project(files);
  expect(await made.run(["init"], options)).toMatchObject({ code: 0, stderr: "" });
  return made;
}

const filesIn = (root, pattern = "**") => [...new Bun.Glob(pattern).scanSync(root)].sort();

const typical = { "evals/typical.eval.ts": typicalEval, "evals/rows.json": '[{ "city": "Oslo" }]' };

test("the scaffold passes at once, and tsc accepts it and a typical eval with no node_modules", async () => {
  const { root, write, read, exp } = await initialised();
  expect(filesIn(root)).toEqual([
    "AGENTS.md",
    "agents/example.ts",
    "evals/example.eval.ts",
    "experiments/local.ts",
    "niceeval.config.ts",
    "tsconfig.json",
  ]);
  expect(read(".gitignore")).toBe(".niceeval/\n.env\n");
  expect(read("AGENTS.md")).toContain("niceeval docs");
  write(typical);
  expect(await exp()).toMatchObject({ code: 0, receipt: { passed: 2 } });
  expect(await tsc(root, "--skipLibCheck", "false")).toBe("");
});

test("each page of the manual that it points to is there", async () => {
  const { root, read, run } = project();
  const texts = [(await run(["init"])).stdout, ...filesIn(root).map(read)].join("\n");
  const pages = [...texts.matchAll(/niceeval docs ([a-z/-]+)|`([a-z]+(?:-[a-z]+)+)`/g)].map(([, a, b]) => a ?? b);
  expect(pages).toContain("fix-failures");
  for (const page of pages) expect([page, (await run(["docs", page])).code]).toEqual([page, 0]);
});

test("tsc refuses each misuse of the API", async () => {
  const { root, write } = await initialised();
  const misuses = [
    "t.calledTol('x');",
    "await t.send(42);",
    "t.event('mesage');",
    "t.usage?.inputTokens.toUpperCase();",
    "t.check('text', m.commandSucceeded());",
    "(await import('zod')).z.string().parse('').toFixed();",
    "process.env.HOME.length;",
  ];
  write({ "evals/wrong.eval.ts": evalOf(misuses.join("\n")) });
  const lines = [...(await tsc(root)).matchAll(/^evals\/wrong\.eval\.ts\((\d+),/gm)].map(([, line]) => Number(line));
  expect(lines).toEqual(misuses.map((_, index) => index + 4));
});

test("the types keep their comments, and hold nothing internal", async () => {
  const types = (await initialised()).read(".niceeval/types/niceeval.d.ts");
  expect(types).toContain("@example");
  expect(types).not.toMatch(/class Attempt\b|UserError|\bGrading\b|\bBun\.[A-Z]/);
});

test("run again, it refreshes the block and the types, and nothing else", async () => {
  const { root, write, read, run } = await initialised({ "AGENTS.md": "# Ours\r\n", ".gitignore": "dist" });
  expect(read(".gitignore")).toBe("dist\n\n.niceeval/\n.env\n");
  const fresh = `${read("AGENTS.md")}Costs $& more\r\n`;
  expect(fresh).toStartWith("# Ours\r\n\r\n<!--");
  expect(fresh).not.toMatch(/[^\r]\n/);
  const edited = {
    "niceeval.config.ts": "// mine",
    "evals/example.eval.ts": "// mine",
    ".gitignore": "/.niceeval\r\n.env*\r\n",
  };
  write({ ...edited, "AGENTS.md": fresh.replace("## Evals", "old"), ".niceeval/types/stale.d.ts": "" });
  rmSync(join(root, "agents/example.ts"));

  const { stdout } = await run(["init"], { cwd: "evals" });
  expect(stdout.match(/^(created|updated) .*/gm)).toEqual(["updated  AGENTS.md"]);
  expect(read("AGENTS.md")).toBe(fresh);
  for (const [path, text] of Object.entries(edited)) expect(read(path)).toBe(text);
  expect(readdirSync(join(root, ".niceeval/types"))).not.toContain("stale.d.ts");
});

test("the block goes in CLAUDE.md if only that exists, and stays there", async () => {
  const { root, read, write, run } = await initialised({ "CLAUDE.md": "Ours\n" });
  expect(read("CLAUDE.md")).toContain("niceeval docs");
  expect(existsSync(join(root, "AGENTS.md"))).toBe(false);
  write({ "AGENTS.md": "Later\n" });
  await run(["init"]);
  expect(read("AGENTS.md")).toBe("Later\n");
});

test.each([
  ["evals", { "evals/a.eval.ts": evalOf("") }],
  ["experiments", echo],
])("a project that has %s gets no examples", async (_, files) => {
  const { root } = await initialised(files);
  expect(filesIn(root, "*/**")).toEqual(Object.keys(files).sort());
});

test.each([
  [{ "AGENTS.md": "<!-- niceeval:begin -->\nOurs" }, "where niceeval's block in AGENTS.md begins"],
  [{ "AGENTS.md": Buffer.from("café", "latin1") }, "AGENTS.md cannot be read as UTF-8"],
  [{ "tsconfig.json": '{\n"include": [}' }, "tsconfig.json:2: This is not valid JSON"],
  [{ "tsconfig.json": '{ "include": "src" }' }, "tsconfig.json: include: expected array"],
])("a file that cannot be edited safely stops it before it writes: %#", async (files, message) => {
  const { root, run } = project(files);
  expect(await run(["init"])).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  expect(readdirSync(root).filter((name) => name !== ".home")).toEqual(Object.keys(files));
});

const HOST = `{
  // Ours.
  "extends": "./config/base.json",
  "compilerOptions": { "module": "node16", "outDir": "out", "rootDir": "src", "composite": true, "declarationMap": true, },
}`;
const application = {
  "package.json": "{}",
  "tsconfig.json": HOST,
  "config/base.json": '{ "compilerOptions": { "paths": { "@app/*": ["../src/*"] } } }',
  "src/city.ts": 'export const city = "Oslo";',
};
const importing = (specifier) =>
  `import { city } from "${specifier}";\n${evalOf('t.check(city, m.equals("Oslo")); await t.send(city);')}`;

test("an application keeps its own build, and evals get its paths", async () => {
  const { root, read, write, exp, run } = await initialised({
    ...application,
    "tsconfig.build.json": '{ "extends": "./tsconfig.json", "exclude": ["out" /* built */] }',
  });
  write({ ...typical, "evals/paths.eval.ts": importing("@app/city") });
  expect(await exp()).toMatchObject({ code: 0, receipt: { passed: 3 } });
  for (const folder of ["evals", "agents"]) expect(await tsc(root, "-p", folder)).toBe("");
  expect(read("tsconfig.json")).toContain("// Ours.");
  expect(read("tsconfig.build.json")).toContain("/* built */");

  // As in a fresh clone.
  rmSync(join(root, ".niceeval"), { recursive: true });
  for (const config of ["tsconfig.json", "tsconfig.build.json"]) expect(await tsc(root, "-p", config)).toBe("");
  expect(filesIn(root, "**/*.js")).toEqual(["out/city.js"]);
  expect((await run(["init"])).stdout).not.toMatch(/^(created|updated)/m);
});

test("a project in a subfolder of an application gets the same", async () => {
  const { root, write, exp } = await initialised({ ...application, "quality/notes.txt": "" }, { cwd: "quality" });
  write({ "quality/evals/paths.eval.ts": importing("@app/city") });
  expect(await exp([], { cwd: "quality" })).toMatchObject({ code: 0, receipt: { passed: 2 } });
  expect(await tsc(root, "-p", "quality/evals")).toBe("");
  expect(await tsc(root)).toBe("");
});

test("a jsconfig.json keeps its paths, and a config that takes only src/ is left alone", async () => {
  const config = '{ "compilerOptions": { "paths": { "~/*": ["./src/*"] } }, "include": ["src"] }';
  for (const name of ["jsconfig.json", "tsconfig.json"]) {
    const { root, read, write, exp } = await initialised({ [name]: config, "src/city.ts": application["src/city.ts"] });
    write({ "evals/paths.eval.ts": importing("~/city") });
    expect(await exp()).toMatchObject({ code: 0, receipt: { passed: 2 } });
    expect(await tsc(root, "-p", "evals")).toBe("");
    expect(read(name)).toBe(config);
  }
});

test("an application's own agents/ folder stays its own", async () => {
  const { root, exp } = await initialised({ "tsconfig.json": "{}", "agents/planner.ts": "export const n: 1 = 2;" });
  expect(filesIn(root, "agents/*")).toEqual(["agents/planner.ts"]);
  expect(await exp()).toMatchObject({ code: 0, receipt: { passed: 1 } });
  expect(await tsc(root)).toStartWith("agents/planner.ts");
  expect(await tsc(root, "-p", "evals")).toBe("");
});

test("a project's own zod is the one that tsc and the run see", async () => {
  const { root, write, exp } = await initialised({
    "node_modules/zod/package.json": '{ "name": "zod", "main": "index.js" }',
    "node_modules/zod/index.js": 'exports.city = "Oslo";',
    "node_modules/zod/index.d.ts": "export declare const city: string;",
  });
  write({ "evals/zod.eval.ts": importing("zod") });
  expect(await exp()).toMatchObject({ code: 0, receipt: { passed: 2 } });
  expect(await tsc(root)).toBe("");
});

test("any tsconfig.json gives an edit that holds, or a clear error", () => {
  const { root, write } = project();
  const path = join(root, "tsconfig.json");
  const patterns = fc.array(fc.oneof(fc.constantFrom(".", "**/*.ts", "src", "./tsconfig.json"), fc.string()));
  const value = fc.oneof({ arbitrary: patterns, weight: 5 }, fc.jsonValue());
  const config = fc.record({ extends: value, include: value, exclude: value }, { requiredKeys: [] });
  const text = fc.oneof(config.map(JSON.stringify), fc.string(), fc.constantFrom("", "\uFEFF{}", "// only\n"));
  fc.assert(
    fc.property(text, (source) => {
      write({ "tsconfig.json": source });
      let edited;
      try {
        edited = excluding(path, [join(root, "evals")]);
      } catch (error) {
        return error instanceof UserError;
      }
      write({ "tsconfig.json": edited ?? source });
      return excluding(path, [join(root, "evals")]) === undefined;
    }),
    { seed: 8, numRuns: 300 },
  );
});

test("in a workspace package, the root's tsc passes as it did", async () => {
  const { root } = await initialised(
    {
      ".git/HEAD": "",
      "tsconfig.json": '{ "compilerOptions": { "noEmit": true }, "include": ["packages"] }',
      "packages/app/tsconfig.json": '{ "extends": "../../tsconfig.json", "include": ["src"] }',
      "packages/app/src/index.ts": "export const answer = 42;",
    },
    { cwd: "packages/app" },
  );
  for (const config of [".", "packages/app", "packages/app/evals"]) expect(await tsc(root, "-p", config)).toBe("");
});
