import { expect, test } from "bun:test";
import { join } from "node:path";
import { docker } from "../support/docker.ts";
import { pageFiles } from "../support/docs.ts";
import { echo, niceeval, repository, until } from "../support/project.ts";
import { providers, sandboxEval, sandboxProject, shellExperiment } from "./support.ts";

test.skipIf(providers[0].missing).concurrent("the guide's task passes, and is a sound one (bubblewrap)", async () => {
  const p = await sandboxProject(pageFiles("guides/sandboxes.md"));
  expect(await p.exp(["sandboxed"])).toMatchObject({ problems: [], receipt: { passed: 1 } });
  expect((await p.run(["exp", "sandboxed", "--validate"])).code).toBe(0);
});

test.skipIf(!docker.available).concurrent("the reference's own provider passes the suite (docker)", async () => {
  const files = pageFiles("reference/sandbox-providers.md", (source) =>
    source.replace('"node:24-slim"', '"test-busybox:1"'),
  );
  const p = await sandboxProject(
    { ...echo, ...files },
    { PATH: `${join(repository, ".tools/docker/usr/bin")}:${process.env.PATH}` },
  );
  expect(await p.exp(["local"])).toMatchObject({ problems: [], receipt: { passed: 1 } });
});

for (const { name, source, missing } of providers) {
  test.skipIf(missing).concurrent(`sandbox enter gives a shell on a terminal, on ${name}`, async () => {
    const failing = sandboxEval('async test(t) { await t.send("true"); t.sandbox.fileChanged("x"); }');
    const p = await sandboxProject({ "experiments/e.ts": shellExperiment(source), "evals/a.eval.ts": failing });
    const { locator } = (await p.exp(["--keep-sandbox"])).events.find(({ event }) => event === "failure");
    let screen = "";
    const child = Bun.spawn([...niceeval, "sandbox", "enter", locator], {
      cwd: p.root,
      env: { PATH: process.env.PATH, HOME: join(p.root, ".home"), TERM: "xterm", ...p.env },
      terminal: { cols: 91, rows: 33, data: (_, output) => (screen += Buffer.from(output)) },
    });
    await until(() => screen.includes("$ "));
    child.terminal.write("until [ \"$(stty size)\" = '33 91' ]; do sleep 0.1; done; pwd; exit 4\r");
    expect(await child.exited).toBe(4);
    await until(() => /\/workspace\r+\n/.test(screen));
    child.terminal.close();
    expect((await p.run(["sandbox", "stop", "--all"])).code).toBe(0);
    expect(await p.leftovers()).toEqual([]);
  });
}
