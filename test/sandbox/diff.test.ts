import { expect, test } from "bun:test";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { providers, sandboxEval, sandboxProject, shellExperiment } from "./support.ts";

const testing = (body, fields = "") =>
  sandboxEval(`${fields} async test(t) { const { sandbox } = t; const { diff } = sandbox;\n${body}\n}`);
const evals = (bodies) =>
  Object.fromEntries(Object.entries(bodies).map(([id, source]) => [`evals/${id}.eval.ts`, source]));

for (const { name, source, missing } of providers) {
  test.skipIf(missing).concurrent(`the diff is the agent's work alone, on ${name}`, async () => {
    const p = await sandboxProject({ "experiments/e.ts": shellExperiment(source) });
    cpSync(join(import.meta.dir, "fixtures/diff"), p.root, { recursive: true });
    const { problems, receipt, stderr } = await p.exp();
    expect(problems).toEqual([]);
    expect(receipt.passed, stderr).toBe(7);
    const { locator } = (await p.attempts()).alone;
    expect((await p.run(["show", locator, "--diff=edit.txt"])).stdout).toContain(
      "@@ -1,3 +1,3 @@\n a\n TODO\n-b\n+c\n",
    );
    expect(await p.leftovers()).toEqual([]);
  });
}

const [local] = providers;

test.skipIf(local.missing).concurrent("the agent's own git hides nothing (bubblewrap)", async () => {
  const body = `
    await sandbox.runShell("git init -q && git config user.email a@example.com && git config user.name a && echo 1 >a && git add . && git commit -qm one", { check: true });
    await t.send("echo 2 >a && git commit -qam two && echo '*' >.gitignore && echo 3 >sly && git update-index --assume-unchanged a");
    await t.send("rm -rf .git");
    sandbox.noFailedShellCommands();
    for (const path of ["a", "sly", ".gitignore"]) sandbox.fileChanged(path);`;
  const p = await sandboxProject({
    "experiments/e.ts": shellExperiment(local.source),
    "evals/git.eval.ts": testing(body),
  });
  expect(await p.exp()).toMatchObject({ problems: [], code: 0 });
});

test.skipIf(local.missing).concurrent("misses and mistakes say what happened (bubblewrap)", async () => {
  const big = (bytes) => `await t.send("{ yes | head -c ${bytes}; echo KEY; } >big"); sandbox.notInDiff("KEY");`;
  const p = await sandboxProject({
    "experiments/e.ts": shellExperiment(local.source),
    ...evals({
      a: testing('await t.send("echo x >other"); sandbox.fileChanged("wanted");'),
      b: testing('await t.send("echo \'my KEY here\' >f"); sandbox.notInDiff("KEY");'),
      c: testing('await t.send("echo no >&2; false"); sandbox.noFailedShellCommands();'),
      d: testing('await t.send("true"); t.check(sandbox.file("absent"), m.excludes("x"));'),
      e: testing('await t.send("true"); sandbox.fileChanged("node_modules/x");'),
      f: testing('sandbox.notInDiff("x");'),
      g: testing('await t.send("true"); t.succeeded(); sandbox.runShell("sleep 100");'),
      h: testing(big(16 * 2 ** 20 - 4)),
      i: testing(big(40 * 2 ** 20)),
      j: testing('await t.send("mkdir d; echo KEY >d/f; chmod 0 d"); sandbox.notInDiff("KEY");'),
      k: testing('await t.send("echo KEY >f; chmod 0 f"); sandbox.notInDiff("KEY");'),
      l: testing('await sandbox.runCommand("npm test");'),
      m: testing('await sandbox.runShell("true", { timeout: 5 });'),
      n: testing("t.succeeded();", 'setup: (sandbox) => sandbox.runShell("echo broken >&2; exit 2"),'),
      o: testing('await t.send("truncate -s 9G huge"); await sandbox.readFile("huge");'),
    }),
  });
  expect((await p.exp()).problems).toEqual([
    'a: fileChanged("wanted") got added other',
    'b: notInDiff("KEY") got f: my KEY here',
    "c: noFailedShellCommands() got $ echo no >&2; false\nno\n",
    'd: excludes("x") got no such file',
    "e: node_modules/x is left out of the diff.",
    'f: notInDiff("x") has no turn to look at.',
    "g: The test ended while sandbox.runShell() was still running.",
    'h: notInDiff("KEY") got big: KEY',
    expect.stringMatching(/^i: .*big changed, but is over 16 MiB/),
    'j: notInDiff("KEY") got d/f: KEY',
    expect.stringMatching(/^k: .*could not be read/),
    'l: There is no program "npm test" in the sandbox.',
    expect.stringMatching(/^m: runShell.*Did you mean "timeoutMs"/),
    "n: `echo broken >&2; exit 2` exited with code 2.\nbroken",
    expect.stringMatching(/^o: .*larger than 512 MiB/),
  ]);
  expect((await p.attempt("l")).error).toMatchObject({ file: "evals/l.eval.ts", line: 8, phase: "eval.run" });
  expect(await p.leftovers()).toEqual([]);
});

test.skipIf(providers[0].missing).concurrent("a pattern's anchors hold at each added line (bubblewrap)", async () => {
  const p = await sandboxProject({
    "experiments/e.ts": shellExperiment(providers[0].source),
    "evals/a.eval.ts": sandboxEval(String.raw`async test(t) {
      await t.send("printf 'a\\nTODO\\r\\nb.c\\n' >file");
      const patterns = [/^TODO$/, /^\+.*TODO/, /TODO/y, "b.c", /^ODO/, /^\+ODO/, /^\++/, "T.DO"];
      t.check(patterns.map(t.sandbox.diff.matches), m.equals([true, true, true, true, false, false, false, false]));
      t.sandbox.notInDiff(/^TODO$/);
    }`),
  });
  expect((await p.exp()).problems).toEqual([expect.stringMatching(/notInDiff.* got file: TODO/)]);
});

test.skipIf(providers[0].missing).concurrent("a read-only workspace gets its summary (bubblewrap)", async () => {
  const p = await sandboxProject({
    "experiments/e.ts": shellExperiment(providers[0].source),
    "evals/a.eval.ts": sandboxEval(`async test(t) {
      await t.sandbox.writeFiles({ bytes: new Uint8Array([0, 255]) });
      for (const turns of [1, 2]) {
        await t.send("chmod -R a-w .");
        const script = "[ ! -w . ] && echo $SET \${UNSET-unset} $(wc -c <bytes) && cat __niceeval__/results.json";
        const { stdout } = await t.sandbox.runShell(script, { env: { SET: "set", UNSET: undefined } });
        t.check(stdout, m.includes('set unset 2\\n{"turns":' + turns));
      }
    }`),
  });
  expect(await p.exp()).toMatchObject({ problems: [], receipt: { passed: 1 } });
});

test
  .skipIf(providers[0].missing)
  .concurrent("what changes between two sends is not in the diff (bubblewrap)", async () => {
    const p = await sandboxProject({
      "experiments/e.ts": shellExperiment(providers[0].source),
      "evals/a.eval.ts": sandboxEval(`async test(t) {
      await t.send("touch first");
      await t.sandbox.writeFiles({ "by-call": "" });
      await t.send("touch second");
      await Bun.write(process.env.TMPDIR + "/" + t.sandbox.sandboxId + "/workspace/by-no-call", "");
      // A look at the workspace is trusted for 20 ms, unless a sandbox call follows it.
      await Bun.sleep(50);
      await t.send("ls by-no-call && touch third");
      await t.send("touch fourth");
      for (const name of ["first", "second", "third", "fourth"]) t.sandbox.fileChanged(name);
      t.sandbox.notInDiff("by-");
    }`),
    });
    expect(await p.exp()).toMatchObject({ problems: [], receipt: { passed: 1 } });
  });
