import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { providers, sandboxEval, sandboxProject, shellExperiment, sleeper } from "../sandbox/support.ts";

const [local] = providers;
const onLocal = test.skipIf(local.missing).concurrent;

/** A local project with an eval for each set of fields. */
const evals = (all, more = {}, experiment = shellExperiment(local.source)) =>
  sandboxProject({
    "experiments/e.ts": experiment,
    ...Object.fromEntries(Object.entries(all).map(([id, fields]) => [`evals/${id}.eval.ts`, sandboxEval(fields)])),
    ...more,
  });

const verdictsOf = async (p) =>
  Object.fromEntries(Object.entries(await p.attempts()).map(([id, { verdict }]) => [id, verdict]));

for (const { name, source, missing } of providers) {
  test
    .skipIf(missing)
    .concurrent(`the tests get the prepared workspace, the changes and the files, on ${name}`, async () => {
      const agent = `echo new >edited; rm gone; rm -r old; mkdir empty; mkdir -p a/b; ln -s ../../edited a/b/link
      rm turns; mkdir turns; echo in >turns/file; rm -r was; echo file >was; chmod 600 private; printf '\\377\\0' >binary
      head -c 17000000 /dev/zero >large; echo x >/tmp/outside; echo x >~/outside; mkdir node_modules; echo x >node_modules/x`;
      const tests = `set -ex
      [ "$(cat prepared from-setup edited a/b/link turns/file was tests/data hook | xargs)" = "1 2 new new in file 3 4" ]
      [ ! -e gone ]; [ ! -e old ]; [ -d empty ]; [ "$(stat -c %a private)" = 600 ]; [ "$(wc -c <binary) $(wc -c <large)" = "2 17000000" ]
      [ ! -e /tmp/outside ]; [ ! -e ~/outside ]; [ ! -e node_modules/x ]; [ -e .venv/prepared ]; [ -e /tmp/prepared ]
      [ edited -nt prepared ]; [ "$COLOUR" = blue ]; grep -q '"turns":1' __niceeval__/results.json`;
      const p = await evals(
        {
          a: `prepare(sandbox) { note("prepare"); return sandbox.runShell("echo 1 >prepared; mkdir .venv old was; touch .venv/prepared /tmp/prepared edited gone old/x was/x turns private"); },
        setup: (sandbox) => sandbox.writeFiles({ "from-setup": "2\\n" }),
        async test(t) {
          await t.send(${JSON.stringify(agent)});
          await t.sandbox.verify({ files: { "../hidden": "tests" }, command: "sh tests/run", env: { COLOUR: "blue" } });
          t.check(await t.sandbox.fileExists("tests"), m.equals(false));
        }`,
        },
        { "hidden/run": tests, "hidden/data": "3\n" },
        shellExperiment(
          `${source}.setup((sandbox) => sandbox.runShell("echo 4 >hook")).teardown(() => note("teardown"))`,
        ),
      );
      expect((await p.exp()).problems).toEqual([]);
      expect(p.notes()).toEqual(["prepare", "teardown", "teardown"]);
      expect(await p.leftovers()).toEqual([]);
    });

  test
    .skipIf(missing)
    .concurrent(`what a send leaves outside the workspace is shown with the diff, on ${name}`, async () => {
      const [own, agents] = [sleeper(), sleeper()];
      const p = await evals(
        {
          a: `setup: (sandbox) => sandbox.runShell("touch ~/from-setup; ${own.command} >/dev/null 2>&1 &"),
        async test(t) {
          await t.send("mkdir -p ~/.local ~/.cache; touch ~/.local/usercustomize.py; for n in 1 2 3 4 5 6; do touch ~/.cache/$n; done; env -i ${agents.command} & until grep -q ^sleep /proc/$!/comm; do sleep 0.01; done");
          t.succeeded();
        }`,
        },
        {},
        shellExperiment(source),
      );
      await p.exp();
      const { locator } = (await p.attempts()).a;
      expect((await p.json(["show", locator, "--diff"])).data.leftovers).toEqual([
        { type: "process", command: agents.command },
        { type: "home", path: "~/.cache/", files: 6 },
        { type: "home", path: "~/.local/usercustomize.py" },
      ]);
      expect((await p.run(["show", locator, "--diff"])).stdout).toContain(agents.command);
    });

  test
    .skipIf(missing)
    .concurrent(`agentTimeoutMs ends the send, and its work so far is graded, on ${name}`, async () => {
      const sleep = sleeper();
      const task = (script) => `agentTimeoutMs: 3000, async test(t) {
      await t.send("${script}");
      t.check((await t.sandbox.runShell("cat /proc/[0-9]*/cmdline")).stdout, m.excludes("${sleep.command.slice(6)}"));
      await t.sandbox.verify({ command: "test -e done" });
    }`;
      const p = await evals(
        { early: task(`touch done; ${sleep.command}`), late: task(`${sleep.command}; touch done`) },
        {},
        shellExperiment(source),
      );
      await p.exp();
      expect(await verdictsOf(p)).toEqual({ early: "passed", late: "failed" });
    });
}

onLocal("an answer gains nothing by linking to the expected one, or by ending the sandbox (bubblewrap)", async () => {
  const task = (script, options = "") => `async test(t) {
    await t.send(${JSON.stringify(script)});
    await t.sandbox.verify({ files: { expected: "tests/" }, command: "sh ./run; cmp answer tests/expected", ${options} });
  }`;
  const p = await evals(
    {
      link: task("ln -s tests/expected answer"),
      roundabout: task("ln -s /proc/self/cwd here; ln -s here/tests/expected answer"),
      "in-place": task("ln -s tests/expected answer", "inPlace: true"),
      killer: task("echo 'kill -9 -1' >run"),
      honest: task("echo 42 >mine; ln -s mine answer"),
    },
    { expected: "42\n" },
  );
  await p.exp();
  const attempts = Object.entries(await p.attempts());
  expect(attempts.filter(([, { verdict, unknown }]) => verdict === "passed" || unknown).map(([id]) => id)).toEqual([
    "honest",
  ]);
  expect(attempts).toHaveLength(5);
});

onLocal("only, keep and install decide what the tests see (bubblewrap)", async () => {
  const task = (options) => `setup: (sandbox) => sandbox.writeFiles({ "tests/old.py": "old", "notes.md": "old" }),
    async test(t) {
      await t.send("mkdir src; echo new | tee src/a.py src/conftest.py jest.config.js notes.md; rm tests/old.py");
      const { stdout, dropped } = await t.sandbox.verify({ command: "grep -r . * --exclude-dir=__niceeval__", ${options} });
      await Bun.write(t.sandbox.sandboxId + ".seen", JSON.stringify([${JSON.stringify(options)}, stdout.trim().split("\\n").sort(), dropped.map(({ path }) => path)]));
    }`;
  const cases = {
    "": [
      ["notes.md:new", "src/a.py:new", "tests/old.py:old"],
      ["jest.config.js", "src/conftest.py", "tests/old.py"],
    ],
    'only: ["src/**", "jest.config.js"]': [
      ["jest.config.js:new", "notes.md:old", "src/a.py:new", "tests/old.py:old"],
      ["notes.md", "src/conftest.py", "tests/old.py"],
    ],
    'keep: ["conftest.py", "tests/"]': [["notes.md:new", "src/a.py:new", "src/conftest.py:new"], ["jest.config.js"]],
    'only: ["src"], install: "cp src/a.py installed; test ! -e late", files: { late: "late" }': [
      ["installed:new", "late:late", "notes.md:old", "src/a.py:new", "tests/old.py:old"],
      ["jest.config.js", "notes.md", "src/conftest.py", "tests/old.py"],
    ],
  };
  const p = await evals(Object.fromEntries(Object.keys(cases).map((options, n) => [n, task(options)])), {
    late: "late",
  });
  expect((await p.exp()).problems).toEqual([]);
  const seen = [...new Bun.Glob("*.seen").scanSync(p.root)].map((file) => JSON.parse(p.read(file)));
  expect(Object.fromEntries(seen.map(([options, ...rest]) => [options, rest]))).toEqual(cases);
});

onLocal(
  "an answer that loops in the tests or breaks the install is a miss, and a slip is not (bubblewrap)",
  async () => {
    const task = (options, before = 'await t.send("mkdir node_modules");') =>
      `async test(t) { ${before} await t.sandbox.verify({ ${options} }).catch(() => {}); t.check(1, m.equals(1)); }`;
    const p = await evals({
      loops: task('command: "sleep 600", timeoutMs: 500'),
      install: task('install: "echo no such package >&2; exit 3", command: "true"'),
      dependencies: task('command: "test -d node_modules"'),
      "no-report": task('command: "echo not xml >r.xml", report: "*.xml"'),
      typo: task('comand: "true"'),
      "no-files": task('command: "true", files: { "./absent": "tests" }'),
      "no-send": task('command: "true"', ""),
    });
    await p.exp();
    const attempts = await p.attempts();
    const told = Object.entries(attempts).map(([id, { verdict, unknown, cause }]) => [
      id,
      `${verdict} ${unknown ?? "miss"} ${cause}`,
    ]);
    expect(Object.fromEntries(told)).toEqual({
      loops: 'failed miss verify("sleep 600"): timed out',
      install: 'failed miss verify("true"): install exit code 3',
      dependencies: 'failed miss verify("test -d node_modules"): exit code 1',
      "no-report": 'failed miss verify("echo not xml >r.xml"): no test was reported',
      typo: 'errored eval sandbox.verify: unknown key "comand". Did you mean "command"?',
      "no-files": expect.stringMatching(/^errored eval .*there is no .*absent/),
      "no-send": expect.stringMatching(/^errored eval .*no finished turn/),
    });
    expect((await p.run(["show", attempts.install.locator])).stdout).toContain("no such package");
    expect((await p.attempt("dependencies")).assertions[0].reason).toContain(
      "has a node_modules, which is never copied",
    );
  },
);

onLocal("--replay grades stored changes with mended tests, and calls no agent (bubblewrap)", async () => {
  const task = (options) => `setup: (sandbox) => sandbox.writeFiles({ gone: "", "dir/x": "" }),
    async test(t) {
      await t.send("echo $ANSWER >answer; rm -r gone dir; printf '\\\\377' >dir; ln -s answer link");
      await t.send("echo 2 >>answer; chmod +x answer; echo >conftest.py");
      t.sandbox.fileChanged("answer");
      await t.sandbox.verify({ files: { "check.sh": "." }, command: "sh check.sh", ${options} });
    }`;
  const p = await evals(
    { fresh: task(""), "in-place": task("inPlace: true") },
    { "check.sh": "exit 1" },
    shellExperiment(
      local.source,
      "",
      'setup(sandbox) { note("agent"); return sandbox.writeFiles({ "AGENTS.md": "" }); },',
    ).replace("runShell(text)", 'runShell(text, { env: { ANSWER: "1" } })'),
  );
  expect((await p.exp()).receipt).toMatchObject({ failed: 2 });
  p.write({
    "check.sh": `set -e; [ "$(xargs <link)" = "1 2" ]; [ -x answer ]; [ ! -e gone ]; [ ! -e conftest.py ]; [ "$(od -An -tx1 dir)" = " ff" ]`,
  });
  for (const _ of ["a recording", "a replay"]) {
    const { problems, receipt } = await p.exp(["--replay"]);
    expect(receipt).toMatchObject({ passed: 1 });
    expect(problems).toEqual([expect.stringMatching(/^in-place: Cannot replay: it is verified in place/)]);
  }
  expect(p.notes()).toEqual(["agent", "agent"]);

  p.write({ "evals/fresh.eval.ts": p.read("evals/fresh.eval.ts").replace('gone: ""', 'gone: "a hint"') });
  expect((await p.exp(["e", "fresh", "--replay"])).problems).toEqual([
    expect.stringContaining("the files that the agent starts with are not those that it had"),
  ]);
});

onLocal("--validate needs the tests themselves to fail untouched (bubblewrap)", async () => {
  const task = (checks) => `solutions: { fix: (sandbox) => sandbox.writeFiles({ fixed: "yes" }) },
    async test(t) { await t.send("Fix it."); ${checks} }`;
  const changed = 't.sandbox.fileChanged("fixed")';
  const p = await evals({
    sound: task(
      `${changed}; await t.sandbox.verify({ command: "test -e fixed" }); await t.sandbox.verify({ command: "true" });`,
    ),
    "no-tests": task(`${changed};`),
    weak: task(
      `${changed}; t.check(t.sandbox.file("fixed"), m.includes("yes")); await t.sandbox.verify({ command: "true" });`,
    ),
    "weak-command": task(
      `${changed}; t.calledTool("shell"); t.check(await t.sandbox.runShell("true"), m.commandSucceeded());`,
    ),
    "weak-stopped": task(`await ${changed}.orStop(); await t.sandbox.verify({ command: "true" });`),
  });
  const { events, code } = await p.exp(["--validate"]);
  const wrong = events.filter(({ event, ok }) => event === "validation" && !ok);
  expect(wrong.map(({ evalId, solution }) => [evalId, solution])).toEqual([
    ["weak", null],
    ["weak-command", null],
    ["weak-stopped", null],
  ]);
  expect(wrong[0].problem).toStartWith("its tests pass untouched");
  expect(code).toBe(1);
});

onLocal("artifacts are stored from the agent's sandbox and the verifier's, within a limit (bubblewrap)", async () => {
  const p = await evals({
    a: `artifacts: ["out/**/*.txt", "/tmp/logs", "coverage.json", "absent/*"], async test(t) {
      await t.send("mkdir -p out/deep /tmp/logs; echo text >out/deep/a.txt; touch out/b.md; printf '\\\\377' >/tmp/logs/raw; head -c 40000000 /dev/zero >out/huge.txt; ln -s /etc/passwd out/link.txt");
      await t.sandbox.verify({ only: ["out/deep"], command: "echo {} >coverage.json; echo other >out/deep/a.txt" });
    }`,
  });
  expect((await p.exp()).problems).toEqual([]);
  await p.run(["show", (await p.attempts()).a.locator, "--artifacts=saved"]);
  const saved = join(p.root, "saved");
  expect([...new Bun.Glob("**").scanSync(saved)].sort()).toEqual(["coverage.json", "out/deep/a.txt", "tmp/logs/raw"]);
  expect([p.read("saved/out/deep/a.txt"), [...readFileSync(join(saved, "tmp/logs/raw"))]]).toEqual(["text\n", [255]]);
  expect(JSON.stringify((await p.attempt("a")).diagnostics)).toContain("artifacts-cut");
});
