import { expect, test } from "bun:test";
import { defineSandbox, dockerSandbox, e2bSandbox, localSandbox } from "../../src/api/sandbox.ts";
import { machineOf } from "../../src/sandbox/api.ts";
import { cannotRun } from "../../src/sandbox/local/bubblewrap.ts";
import { mergeSandboxes } from "../../src/sandbox/merge.ts";
import { openSandbox } from "../../src/sandbox/open.ts";
import { partsOf } from "../../src/sandbox/provider.ts";
import { sandboxEval, sandboxProject, shellExperiment } from "./support.ts";

const noBubblewrap = !Bun.which("bwrap");
const source = { type: "image", image: "task" } as const;
const custom = defineSandbox({ name: "mine", create: () => ({}) });

test.each([
  ["local", "docker", localSandbox(), dockerSandbox()],
  ["local", "mine", localSandbox(), custom],
  ["docker", "e2b", dockerSandbox(), e2bSandbox()],
  ["docker with an image", "docker", dockerSandbox({ source }), localSandbox()],
  ["custom", "mine", custom, localSandbox()],
])("an eval on %s runs on %s", (_, name, ofEval, ofExperiment) => {
  expect(mergeSandboxes(ofEval, ofExperiment).name).toBe(name);
});

test("an eval that needs what its experiment's provider lacks is refused", () => {
  expect(() => mergeSandboxes(dockerSandbox({ source }), e2bSandbox())).toThrow("docker sandbox with source");
});

test("the eval's needs stand, and the experiment's fill the rest", () => {
  const ofEval = dockerSandbox({ source, cpus: 2, env: { A: "eval" } });
  const ofExperiment = dockerSandbox({ environments: { py: source }, cpus: 1, memoryMb: 99, env: { A: "0", B: "0" } });
  const merged = mergeSandboxes(ofEval, ofExperiment);
  expect(partsOf(merged).options).toEqual({ source, cpus: 2, memoryMb: 99, env: { A: "eval", B: "0" } });
  expect(mergeSandboxes(ofEval, ofExperiment)).toBe(merged);
});

test.skipIf(noBubblewrap)("the hooks of both run, and a shared one only once (bubblewrap)", async () => {
  const hooks = (name) => `.setup(() => note("${name} up")).teardown(() => note("${name} down"))`;
  const p = await sandboxProject({
    "base.ts": `import { appendFileSync } from "node:fs"; import { localSandbox } from "niceeval/sandbox";
      export default localSandbox().setup(() => appendFileSync("notes", "base\\n"));`,
    "experiments/e.ts": `import base from "../base.ts";\n${shellExperiment(`base${hooks("experiment")}`)}`,
    "evals/a.eval.ts": `import base from "../base.ts";\n${sandboxEval(`sandbox: base${hooks("eval")}, test: (t) => t.check(1, m.equals(1))`)}`,
  });
  expect((await p.exp()).problems).toEqual([]);
  expect(p.notes()).toEqual(["base", "experiment up", "eval up", "eval down", "experiment down"]);
});

test.skipIf(noBubblewrap)(
  "a network can change within the experiment's, and cuts what it no longer allows (bubblewrap)",
  async () => {
    const asked = Promise.withResolvers();
    const serve = () =>
      Bun.serve({
        hostname: "127.0.0.1",
        port: 0,
        fetch: ({ url }) => (url.endsWith("/hold") ? new Promise(() => asked.resolve()) : new Response("yes")),
      });
    using inner = serve();
    using outer = serve();
    const allow = (...servers) => ({ allow: servers.map(({ port }) => `localhost:${port}`) });
    await using sandbox = await openSandbox(
      mergeSandboxes(localSandbox({ network: false }), localSandbox({ network: allow(inner) })),
    );
    const { network } = machineOf(sandbox);
    const reached = async () =>
      (await sandbox.runShell(`curl -s ${inner.url} || echo no; curl -s ${outer.url} || echo no`)).stdout;
    expect(await reached()).toBe("no\nno\n");
    await network.set(allow(inner, outer));
    expect(await reached()).toBe("yesno\n");
    const held = sandbox.runShell(`curl -s ${inner.url}hold`);
    await asked.promise;
    await network.set(undefined);
    expect([(await held).exitCode > 0, await reached()]).toEqual([true, "no\nno\n"]);
    await network.set(true);
    expect(await reached()).toBe("yesno\n");
  },
);

test.skipIf(noBubblewrap)("AppArmor is named when it is what stops bubblewrap", () => {
  const said = "bwrap: setting up uid map: Permission denied";
  expect(cannotRun(said, true)).toMatchObject({
    message: expect.stringContaining("AppArmor"),
    fix: expect.stringContaining("apparmor_parser"),
  });
  expect(cannotRun(said, false).message).not.toContain("AppArmor");
});
