import { expect, test } from "bun:test";
import { docker, podman } from "../support/docker.ts";
import { echo } from "../support/project.ts";
import { e2bStandIn, vercelStandIn } from "./stand-ins.ts";
import { image, providers, sandboxEval, sandboxProject, shellExperiment } from "./support.ts";

const noBubblewrap = !Bun.which("bwrap");

async function conformance(source, env = {}) {
  const p = await sandboxProject(
    {
      ...echo,
      "evals/suite.eval.ts": sandboxEval(
        `async test(t) { t.check((await s.checkSandbox(${source})).length, m.equals(11)); }`,
      ),
    },
    env,
  );
  const { problems, stderr, receipt } = await p.exp();
  expect(await p.leftovers()).toEqual([]);
  expect(receipt.passed + problems.length, stderr).toBe(1);
  return problems.join();
}

const more = [
  { name: "local with no isolation", source: 's.localSandbox({ isolation: "none" })', missing: false },
  { name: "GNU tools (docker)", source: image("test-glibc:1"), missing: !docker.available },
];
for (const { name, source, missing } of [...providers, ...more]) {
  test
    .skipIf(missing)
    .concurrent(`the suite passes on ${name}`, async () => expect(await conformance(source)).toBe(""));
}

test.skipIf(!podman.available).concurrent("the suite passes on Podman", async () => {
  const { env, containers } = await podman.start();
  expect([await conformance(image("test-busybox:1"), env), await containers()]).toEqual(["", []]);
});

const vercel = ({ url, key }, fields = "") =>
  `s.vercelSandbox({ apiUrl: "${url}", token: "${key}", teamId: "t", projectId: "p", ${fields} })`;
const e2bEnv = ({ url, key }) => ({ E2B_API_URL: url, E2B_SANDBOX_URL: url, E2B_API_KEY: key });

test.skipIf(noBubblewrap).concurrent("the suite passes through Vercel's SDK, on a stand-in (bubblewrap)", async () => {
  using service = vercelStandIn();
  expect(await conformance(vercel(service, 'network: false, vcpus: 2, image: "mine"'))).toBe("");
  expect(service.created[0]).toMatchObject({
    image: "mine",
    resources: { vcpus: 2 },
    networkPolicy: { mode: "deny-all" },
    persistent: false,
  });
  expect(service.sandboxes.size).toBe(0);
});

test.skipIf(noBubblewrap).concurrent("the suite passes through E2B's SDK, on a stand-in (bubblewrap)", async () => {
  using service = e2bStandIn();
  expect(await conformance('s.e2bSandbox({ network: false, template: "mine" })', e2bEnv(service))).toBe("");
  expect(service.created[0]).toMatchObject({ templateID: "mine", allow_internet_access: false, timeout: 2700 });
  expect(service.sandboxes.size).toBe(0);
});

const crash = sandboxEval('async test(t) { await t.send("true"); process.kill(process.pid, "SIGKILL"); }');

test.skipIf(noBubblewrap).concurrent("hosted sandboxes are removed after a crash (bubblewrap)", async () => {
  using one = vercelStandIn();
  using other = e2bStandIn();
  const files = {
    "experiments/a.ts": shellExperiment(vercel(one)),
    "experiments/b.ts": shellExperiment("s.e2bSandbox()"),
    "evals/crash.eval.ts": crash,
  };
  const p = await sandboxProject(files, e2bEnv(other));
  expect((await p.exp(["--all"])).receipt.errored).toBe(2);
  expect([one.created.length, other.created.length]).not.toContain(0);
  expect([one.sandboxes.size, other.sandboxes.size, await p.leftovers()]).toEqual([0, 0, []]);
});

test.concurrent("a hosted provider says when its key is missing or refused", async () => {
  using one = vercelStandIn();
  using other = e2bStandIn();
  const files = {
    "experiments/a.ts": shellExperiment(vercel({ ...one, key: "wrong" })),
    "experiments/b.ts": shellExperiment(`s.e2bSandbox({ apiKey: "e2b_${"f".repeat(40)}" })`),
    "experiments/c.ts": shellExperiment("s.e2bSandbox()"),
    "experiments/d.ts": shellExperiment(`s.vercelSandbox({ apiUrl: "${one.url}" })`),
    "evals/crash.eval.ts": crash,
  };
  const p = await sandboxProject(files, { ...e2bEnv(other), E2B_API_KEY: "" });
  expect((await p.exp(["--all"])).problems).toEqual([
    expect.stringMatching(/E2B did not create a sandbox.*bad key/),
    expect.stringMatching(/Vercel did not create a sandbox.*bad key/),
    "crash: e2bSandbox has no credentials.",
    "crash: vercelSandbox has no credentials.",
  ]);
});

test.concurrent("the suite names what a faulty provider gets wrong", async () => {
  const leaky = `s.defineSandbox({ name: "leaky", create({ id }) {
    const workdir = process.env.TMPDIR + "/work-" + id;
    require("node:fs").mkdirSync(workdir);
    return { workdir, async exec({ argv, env, stdin, onStdout, onStderr }) {
      const input = stdin && Buffer.concat(await Array.fromAsync(stdin));
      const child = Bun.spawn(argv, { env: { ...process.env, ...env }, stdin: input, stderr: "pipe", detached: true });
      const pump = async (from, to) => { for await (const chunk of from) to(chunk); };
      return (await Promise.all([child.exited, pump(child.stdout, onStdout), pump(child.stderr, onStderr)]))[0];
    } };
  } })`;
  const problem = await conformance(leaky);
  expect(problem).toContain('The sandbox "leaky" failed 2 checks.');
  expect(problem).toContain("lets none of the host's variables in");
  expect(problem).toContain("follows no link out to the host");
});

test.skipIf(!podman.available)("a command that leaves its input unread keeps its output on Podman", async () => {
  const { env } = await podman.start();
  const body = `async test(t) {
    const runs = Array.from({ length: 24 }, () => t.sandbox.runShell("echo done", { stdin: new Uint8Array(2e6) }));
    for (const { exitCode, stdout } of await Promise.all(runs)) t.check([exitCode, stdout], m.equals([0, "done\\n"]));
  }`;
  const files = {
    "experiments/local.ts": shellExperiment(image("test-busybox:1")),
    "evals/a.eval.ts": sandboxEval(body),
  };
  const { problems, receipt } = await (await sandboxProject(files, env)).exp();
  expect([problems, receipt.passed]).toEqual([[], 1]);
});
