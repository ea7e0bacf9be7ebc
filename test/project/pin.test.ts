import { beforeAll, describe, expect, test } from "bun:test";
import { chmodSync, cpSync, existsSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { evalOf, niceeval, project, until } from "../support/project.ts";

const ok = 'await t.send("x"); t.succeeded();';
const experiment = (fields = "", agent = 'version: "1", send: () => ({ status: "completed", events: [] })') => `
  import * as fs from "node:fs"; import { defineAgent, defineExperiment } from "niceeval";
  export default defineExperiment({ ${fields} agent: defineAgent({ name: "a", ${agent} }) });`;
const fromRows = (
  rows,
  head = "",
) => `import { defineEvals } from "niceeval"; import { loadCsv } from "niceeval/loaders"; ${head}
  export default defineEvals(${rows}, { id: (row) => row.id }, () => ({ async test(t) { ${ok} } }));`;

function git({ root }, ...words) {
  const env = { PATH: process.env.PATH, HOME: root };
  const { exitCode, stderr } = Bun.spawnSync(["git", "-c", "user.name=t", "-c", "user.email=t@example.com", ...words], {
    cwd: root,
    env,
  });
  if (exitCode !== 0) throw new Error(stderr.toString());
}

function committed(app) {
  git(app, "init", "-q");
  git(app, "add", "-A");
  git(app, "commit", "-qm", "first");
  return app;
}

/** The evals that would run, with their reasons. */
async function due(app, options, args = []) {
  const { events, code } = await app.exp(["local", ...args, "--dry"], options);
  expect([code, events.find(({ event }) => event === "error")]).toEqual([0, undefined]);
  return Object.fromEntries(
    events.flatMap(({ action, evalId, reason }) => (action === "run" ? [[evalId, reason]] : [])),
  );
}

// A workspace whose project is app/.
const workspace = {
  ".gitignore": "ignored/\n.env*\nnode_modules\n",
  "package-lock.json": "{}",
  "lib/package.json": '{ "name": "lib" }',
  "lib/index.ts": "export const n = 1;",
  "lib/prompt.txt": "1",
  "other/package.json": '{ "name": "other" }',
  "other/index.ts": "",
  "linked/prompt.txt": "1",
  "listed.txt": "1",
  ...Object.fromEntries(
    Object.entries({
      ".env":
        "TONE=dry\nMAX_TOKENS=100\nPROMPT_KEY=support-prompt-v1\nOPENAI_API_KEY=sk-first-0123456789\nDB_URL=postgres://u:first-password@one/db",
      ".env.local": "REGION=eu",
      "prompts/.env": "DEPTH=1",
      "prompts/ignored/deep/built.md": "1",
      "agents/agent.ts": `import { env } from "node:process"; import { defineAgent } from "niceeval"; import "../../lib/index.ts";
        export default defineAgent({ name: process.env.NAME ?? "a", version: async () => process.env.DEPLOYED ?? "1", send() {
          const data = [process.env.ON_SEND, Bun.env.BY_BUN, import.meta.env.BY_META, env.BY_IMPORT, process.env.SERVICE_TOKEN, process.env.BUILD_ID];
          return { status: "completed", events: [], data: data.length };
        } });`,
      "experiments/local.ts": `import { defineExperiment } from "niceeval"; import agent from "../agents/agent.ts";
        export default defineExperiment({ agent, model: process.env.MODEL ?? "m", flags: { a: process.env.FLAG ?? "1" },
          inputs: ["ignored/built.js", "prompts/**/*.md", "../listed.txt", "!notes/**", "$FOR_CHILD", "!$BUILD_ID"] });`,
      "experiments/local.system.md": "1",
      "experiments/other.ts": experiment(),
      "experiments/other.system.md": "1",
      "niceeval.config.ts": 'export default { reporters: [{ format: "csv", path: "reports/all.csv" }] };',
      "prompts/system.txt": "1",
      "grade.py": "1",
      "plugins/a.ts": "",
      "requirements.txt": "1",
      ".claude/settings.json": "{}",
      "notes/todo.md": "1",
      "README.md": "1",
      "CHANGELOG.md": "1",
      "readme.ts": "",
      "labels/2025.jsonl": '{"locator":"@00000000"}',
      "labels/intents.jsonl": "{}",
      ".github/workflows/ci.yml": "1",
      ".vscode/settings.json": "{}",
      "ignored/built.js": "1",
      "ignored/stray.txt": "1",
      "ignored/helper.ts": "",
      "ignored/loaded.txt": "1",
      "ignored/photo.png": "1",
      "evals/plain.eval.ts": evalOf(ok),
      "evals/plain.answers.json": "1",
      "evals/helper.ts": "",
      "evals/uses.eval.ts": `import "../ignored/helper.ts"; import { loadText } from "niceeval/loaders"; await loadText("ignored/loaded.txt");
        ${evalOf('await t.sendFile("ignored/photo.png"); t.succeeded();')}`,
      "evals/fixture/eval.ts": evalOf(ok),
      "evals/fixture/README.md": "1",
      "evals/fixture/.hidden": "1",
      "evals/rows.eval.ts": fromRows('"./rows.csv"'),
      "evals/rows.csv": "id,q\na,1\nb,2\n",
      "evals/far.eval.ts": fromRows('"data/far.jsonl"'),
      "data/far.jsonl": '{"id":"a","q":1}\n{"id":"b","q":2}\n',
      "evals/list.eval.ts": fromRows('await loadCsv("./list.csv")'),
      "evals/list.csv": "id,q\na,1\nb,2\n",
    }).map(([path, text]) => [`app/${path}`, text]),
  ),
};
const all = ["far/a", "far/b", "fixture", "list/a", "list/b", "plain", "rows/a", "rows/b", "uses"];
const touch = (path) => ({ files: { [path]: `${workspace[path] ?? ""}\n` } });
const edit = (path, from, to) => ({ files: { [path]: workspace[path].replace(from, to) } });
const remove = (path) => ({ files: { [path]: workspace[path] }, after: (root) => rmSync(join(root, path)) });

describe("in a git repository, a change to", () => {
  let app;
  const inApp = (env) => ({ cwd: "app", env });
  beforeAll(async () => {
    app = project(workspace);
    symlinkSync("../linked", join(app.root, "app/linked"));
    committed(app);
    expect((await app.exp(["local"], inApp())).receipt).toMatchObject({ passed: all.length });
  });

  // Each change is undone afterwards, so these also show that changing back costs nothing.
  test.each([
    ["nothing", {}, []],
    ["a prompt that the agent reads", touch("app/prompts/system.txt"), all, "file prompts/system.txt changed"],
    ["a folder's listing", touch("app/prompts/new.txt"), all, "file prompts/new.txt was added"],
    ["a file that is deleted", remove("app/grade.py"), all, "file grade.py was removed"],
    [
      "a file's mode",
      { ...edit("app/grade.py", "", ""), after: (root) => chmodSync(join(root, "app/grade.py"), 0o755) },
      all,
      "grade.py",
    ],
    ["a module for a computed import", touch("app/plugins/a.ts"), all, "plugins/a.ts"],
    ["a hidden folder's settings", touch("app/.claude/settings.json"), all, ".claude/settings.json"],
    ["code that is named like a README", touch("app/readme.ts"), all, "readme.ts"],
    ["a helper among the evals", touch("app/evals/helper.ts"), all, "evals/helper.ts"],
    [
      "the config's code",
      edit("app/niceeval.config.ts", "export", 'process.env.A = "1"; export'),
      all,
      "niceeval.config.ts",
    ],
    [
      "the config's prices",
      edit("app/niceeval.config.ts", "reporters", "pricing: {}, reporters"),
      all,
      "niceeval.config.ts",
    ],
    ["the config's concurrency", edit("app/niceeval.config.ts", "reporters", "maxConcurrency: 2, reporters"), []],
    [
      "a prompt that is named like a changelog",
      touch("app/prompts/changelog.md"),
      all,
      "prompts/changelog.md was added",
    ],
    ["data beside the labels", touch("app/labels/intents.jsonl"), all, "labels/intents.jsonl changed"],
    ["the labels", touch("app/labels/2025.jsonl"), []],
    ["a file behind a link", touch("linked/prompt.txt"), all, "file linked/prompt.txt changed"],
    ["an imported workspace package's data", touch("lib/prompt.txt"), all, "file ../lib/prompt.txt changed"],
    ["the workspace's lockfile", touch("package-lock.json"), all, "../package-lock.json changed"],
    ["an ignored file in `inputs`", touch("app/ignored/built.js"), all, "ignored/built.js"],
    ["an outside file in `inputs`", touch("listed.txt"), all, "../listed.txt"],
    ["the agent's file", touch("app/agents/agent.ts"), all, "file agents/agent.ts changed"],
    ["a file beside the experiment", touch("app/experiments/local.system.md"), all, "local.system.md"],
    ["a value in .env", edit("app/.env", "dry", "warm"), all, "variable TONE changed"],
    ["a count of tokens in .env", edit("app/.env", "100", "200"), all, "variable MAX_TOKENS changed"],
    ["a key that only names something", edit("app/.env", "-v1", "-v2"), all, "variable PROMPT_KEY changed"],
    ["the host of a connection string", edit("app/.env", "@one", "@two"), all, "variable DB_URL changed"],
    ["an ignored file that a glob matches", touch("app/prompts/ignored/deep/built.md"), all, "built.md changed"],
    ["a value in an application's own .env", edit("app/prompts/.env", "1", "2"), all, "variable DEPTH changed"],
    ["a value in .env.local", edit("app/.env.local", "eu", "us"), all, "variable REGION changed"],
    ["a variable that overrides .env", { env: { TONE: "warm" } }, all, "variable TONE changed"],
    [
      "variables that are read as the agent answers, in any way",
      { env: { ON_SEND: "1", BY_BUN: "1", BY_META: "1", BY_IMPORT: "1" } },
      all,
      "variable ON_SEND changed; variable BY_BUN changed; variable BY_META changed; and 1 more",
    ],
    ["a variable in `inputs`", { env: { FOR_CHILD: "1" } }, all, "variable FOR_CHILD changed"],
    ["the agent's version", { env: { DEPLOYED: "2" } }, all, "agent version changed from 1 to 2"],
    [
      "the agent's name and model",
      { env: { NAME: "b", MODEL: "n" } },
      all,
      "model changed from m to n; agent changed from a to b",
    ],
    ["a flag", { env: { FLAG: "2" } }, all, "flag a changed"],
    ["the judge", { env: { NICEEVAL_JUDGE_MODEL: "j" } }, all, "judge model"],

    ["an eval's file", touch("app/evals/plain.eval.ts"), ["plain"], "file evals/plain.eval.ts changed"],
    ["a file with an eval's stem", touch("app/evals/plain.answers.json"), ["plain"], "plain.answers.json"],
    ["a fixture's README", touch("app/evals/fixture/README.md"), ["fixture"], "README.md changed"],
    ["a fixture's hidden file", touch("app/evals/fixture/.hidden"), ["fixture"], ".hidden changed"],
    ["an ignored import", touch("app/ignored/helper.ts"), ["uses"], "ignored/helper.ts"],
    ["an ignored file that is loaded", touch("app/ignored/loaded.txt"), ["uses"], "ignored/loaded.txt"],
    ["an ignored file that is sent", touch("app/ignored/photo.png"), ["uses"], "ignored/photo.png"],
    ["one row", edit("app/evals/rows.csv", "b,2", "b,3"), ["rows/b"], "its row changed"],
    ["the order of rows, with a new one", edit("app/evals/rows.csv", "a,1\nb,2", "b,2\nc,3\na,1"), ["rows/c"]],
    ["a row of a dataset that others could read", edit("app/data/far.jsonl", ":2", ":3"), all.slice(1)],
    ["one row of a list", edit("app/evals/list.csv", "b,2", "b,3"), ["list/a", "list/b"], "evals/list.csv changed"],
    ["the set of evals", { files: { "app/evals/new.eval.ts": evalOf(ok), "app/evals/new.txt": "" } }, ["new"]],

    [
      "all that cannot matter",
      {
        files: Object.fromEntries(
          [
            ...[
              "README.md",
              "CHANGELOG.md",
              "docs/README.md",
              "Readme.md",
              "labels/.gitattributes",
              ".github/workflows/ci.yml",
              ".vscode/settings.json",
            ],
            ...[
              "notes/todo.md",
              "ignored/stray.txt",
              "reports/all.csv",
              "node_modules/x/index.js",
              "../other/index.ts",
            ],
            ...["experiments/other.ts", "experiments/other.system.md"],
          ].map((path) => [join("app", path), "// new"]),
        ),
      },
      [],
    ],
    ["credentials", { ...edit("app/.env", /first/g, "second"), env: { SERVICE_TOKEN: "abc" } }, []],
    ["variables that nothing reads by name, or `inputs` drops", { env: { UNREAD: "1", BUILD_ID: "7" } }, []],
    [
      "--strict and the limits",
      { args: ["--strict", "--timeout", "9m", "--max-concurrency", "2", "--budget", "5"] },
      [],
    ],
  ])("%s", async (_, { files = {}, after, env, args }, expected, reason = "") => {
    app.write(files);
    after?.(app.root);
    try {
      const reasons = await due(app, inApp(env), args);
      expect(Object.keys(reasons)).toEqual(expected);
      for (const given of Object.values(reasons)) expect(given).toContain(reason);
    } finally {
      for (const path of Object.keys(files)) {
        rmSync(join(app.root, path), { force: true });
        if (path in workspace) app.write({ [path]: workspace[path] });
      }
    }
  });

  test("a file is named first with the ways out, and accepted; committing it and changing back are then free", async () => {
    app.write(touch("app/grade.py").files);
    const { stdout, stderr } = await app.run(["exp", "local", "--dry"], inApp());
    for (const part of ["file grade.py changed, so local has 9 results", "niceeval accept --exp local", '"!grade.py"'])
      expect(stdout + stderr).toContain(part);
    expect((await app.run(["accept", "--exp", "local"], inApp())).stdout).toContain("file grade.py changed");
    git(app, "commit", "-qam", "second");
    expect((await app.exp(["local"], inApp())).receipt.reused).toBe(9);
    app.write({ "app/grade.py": "third" });
    expect((await app.exp(["local"], inApp())).receipt.reused).toBe(0);
    for (const text of ["1", "1\n"]) {
      app.write({ "app/grade.py": text });
      expect((await app.exp(["local"], inApp())).receipt.reused).toBe(9);
    }
  });

  test("a file that git was told to assume unchanged", async () => {
    git(app, "update-index", "--assume-unchanged", "app/requirements.txt");
    expect(await due(app, inApp())).toEqual({});
    app.write({ "app/requirements.txt": "2" });
    expect((await due(app, inApp())).plain).toBe("file requirements.txt changed");
  });
});

const small = (...parts) => ({
  "experiments/local.ts": experiment(...parts),
  "evals/a.eval.ts": evalOf(ok),
  "prompt.txt": "1",
});

test.each([
  ["with no git", false],
  ["in a folder that git ignores", true],
])("%s, every file outside the dependency folders counts", async (_, hasGit) => {
  const app = project({ ...small(), ".gitignore": "*\n" });
  if (hasGit) git(app, "init", "-q");
  await app.exp();
  app.write({ "node_modules/a/index.js": "", "env/pyvenv.cfg": "", "env/lib.py": "", "__pycache__/a.pyc": "" });
  expect(await due(app)).toEqual({});
  app.write({ "prompt.txt": "2" });
  expect(await due(app)).toEqual({ a: "file prompt.txt changed" });
});

test("an unpinned project keeps no list of files, and `!` globs alone do not pin", async () => {
  const app = project(small('inputs: ["!prompt.txt"],', 'send: () => ({ status: "completed", events: [] })'));
  await app.exp();
  expect((await due(app)).a).toContain("not pinned");
  expect(existsSync(join(app.root, ".niceeval/pins"))).toBe(false);
});

test("what runs write does not count, until a person edits it", async () => {
  const writes = `version: "1", send() {
    fs.appendFileSync("app.log", "x"); fs.writeFileSync("trace.json", String(Math.random()));
    return { status: "completed", events: [] };
  }`;
  const app = committed(project(small("", writes)));
  app.write({ "app.log": "from before" });
  const shell = async (line) => {
    const env = { PATH: process.env.PATH, HOME: join(app.root, ".home") };
    await Bun.spawn(["sh", "-c", line, "sh", ...niceeval], { cwd: app.root, env, stdout: "ignore" }).exited;
  };
  await shell('"$@" exp --junit junit.xml | tee first.txt');
  expect(await due(app)).toEqual({});
  await shell('"$@" exp --rerun all; "$@" export --out runs.ndjson; "$@" show --json > shown.json');
  await shell('"$@" exp --json 2> errors.txt | cat | tee second.txt');
  expect(JSON.parse(app.read("second.txt").trim().split("\n").at(-1)).reused).toBe(1);
  expect(await due(app)).toEqual({});
  app.write({ "trace.json": "by hand" });
  expect(await due(app)).toEqual({ a: "file trace.json was added" });
});

test("a file that is saved during a run keeps the verdicts and stops their being carried, even once it is put back", async () => {
  const app = project({ ...small(), "evals/a.eval.ts": evalOf(`await Bun.write("prompt.txt", "2"); ${ok}`) });
  const { code, events } = await app.exp();
  expect(code).toBe(0);
  expect(events.find(({ event }) => event === "warning").message).toContain(
    "While local was running, file prompt.txt changed",
  );
  app.write({ "prompt.txt": "1" });
  expect(await due(app)).toEqual({ a: "during its last run, file prompt.txt changed" });
});

test("a change that is undone before a long run ends is seen too", async () => {
  const waits = evalOf(
    `console.log("x"); await Bun.write(".niceeval/started", ""); while (!(await Bun.file(".niceeval/go").exists())) await Bun.sleep(10); ${ok}`,
  );
  const app = committed(project({ ...small(), "evals/a.eval.ts": waits }));
  const { output, done } = app.start(["exp", "--json"]);
  await until(() => existsSync(join(app.root, ".niceeval/started")));
  app.write({ "prompt.txt": "2" });
  await until(() => output.stdout.includes("While local was running"));
  app.write({ "prompt.txt": "1", ".niceeval/go": "" });
  expect((await done).code).toBe(0);
  expect(Object.keys(await due(app))).toEqual(["a"]);
});

test("a file that is saved just after it was read does not take the credit for that result", async () => {
  const reads = `const wanted = await Bun.file("prompt.txt").text(); if (wanted === "1") await Bun.write("prompt.txt", "2");`;
  const app = project({ ...small(), "evals/a.eval.ts": `${reads}\n${evalOf('t.check("1", m.equals(wanted));')}` });
  expect([(await app.exp()).code, (await app.exp()).code]).toEqual([0, 1]);
});

test("an ignored file that the experiment's setup loaded counts for its attempts", async () => {
  const loads = 'async setup() { await (await import("niceeval/loaders")).loadText("seed.sql"); },';
  const app = committed(project({ ...small(loads), ".gitignore": "seed.sql", "seed.sql": "1" }));
  await app.exp();
  app.write({ "seed.sql": "2" });
  expect(await due(app)).toEqual({ a: "file seed.sql changed" });
});

test("shards of two checkouts join whatever their .env and stray files, and not when a tracked file differs", async () => {
  const first = committed(project(small()));
  const planOf = async (files) => {
    const copy = project();
    cpSync(first.root, copy.root, { recursive: true });
    copy.write(files);
    await copy.exp(["--shard", "1/2"]);
    await copy.run(["export", "--out", "shard.ndjson"]);
    return /"planHash":"(.+?)"/.exec(copy.read("shard.ndjson"))[1];
  };
  const usual = await planOf({});
  expect(await planOf({ ".env": "A=1", "stray.txt": "" })).toBe(usual);
  expect(await planOf({ "prompt.txt": "2" })).not.toBe(usual);
});

test("only the eval's own source is stored, and that which an assertion points into", async () => {
  const app = project({
    "src/app.ts": 'export const answer = "x"; // TRADE-SECRET',
    "lib/checks.ts": "export function check(t) { t.succeeded(); } // SHARED-CHECK",
    "experiments/local.ts": `import "../src/app.ts"; ${experiment()}`,
    "evals/a.eval.ts": `import { answer } from "../src/app.ts"; import { check } from "../lib/checks.ts";
      ${evalOf("await t.send(answer); check(t); // OWN-FILE")}`,
  });
  await app.exp();
  await app.run(["export", "--out", "runs.ndjson"]);
  const found = ["TRADE-SECRET", "SHARED-CHECK", "OWN-FILE"].filter((text) => app.read("runs.ndjson").includes(text));
  expect(found).toEqual(["SHARED-CHECK", "OWN-FILE"]);
});
