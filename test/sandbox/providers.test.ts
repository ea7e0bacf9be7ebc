import { expect, test } from "bun:test";
import { chmodSync, existsSync } from "node:fs";
import { join } from "node:path";
import { docker } from "../support/docker.ts";
import { project } from "../support/project.ts";
import { image, providers, sandboxEval, sandboxProject, shellExperiment } from "./support.ts";

const [local] = providers;
const replying = (script, expected, fields = "") =>
  sandboxEval(
    `${fields} async test(t) { await t.send(${JSON.stringify(script)}); t.check(t.reply, m.equals(${JSON.stringify(expected)})); }`,
  );

for (const { name, source, missing } of providers) {
  test
    .skipIf(missing)
    .concurrent(`the project, the home folder and the host's variables are not inside, on ${name}`, async () => {
      const p = await sandboxProject(
        { "experiments/e.ts": shellExperiment(source), ".home/private": "x", ".env": "FROM_FILE=marker" },
        { FROM_HOST: "marker" },
      );
      const look = `cat ${p.root}/evals/* ${p.root}/.home/private; ls ${p.root} ${p.tmp}; env | grep marker; touch /etc/new && echo wrote; id -u; ln -s ${p.root} out; ln -s ${p.root}/.env link`;
      p.write({
        "evals/a.eval.ts": sandboxEval(`async test(t) {
        await t.send(${JSON.stringify(look)});
        t.check(t.reply, m.equals("1000\\n"));
        t.check(await t.sandbox.readFile("link").catch(() => "refused"), m.equals("refused"));
        await t.sandbox.writeFiles({ link: "replaced", "out/planted": "x" }).catch(() => {});
        t.sandbox.notInDiff("marker");
        t.check((await t.sandbox.runShell("echo $FROM_HOST$FROM_FILE", { env: ["FROM_HOST"] })).stdout, m.equals("marker\\n"));
      }`),
      });
      expect(await p.exp()).toMatchObject({ problems: [], code: 0 });
      expect([p.read(".env"), existsSync(join(p.root, "planted"))]).toEqual(["FROM_FILE=marker", false]);
    });

  test.skipIf(missing)(`a command that prints 1 GB does not grow the process, on ${name}`, async () => {
    const p = await sandboxProject({
      "experiments/e.ts": shellExperiment(source),
      "evals/a.eval.ts": sandboxEval(`async test(t) {
        const before = process.resourceUsage().maxRSS;
        const { stdout } = await t.sandbox.runShell("dd if=/dev/zero bs=1000000 count=1000; printf end");
        t.check((process.resourceUsage().maxRSS - before) / 1024, m.satisfies((megabytes) => megabytes < 85));
        t.check(stdout.slice(2 ** 23, 2 ** 23 + 45) + stdout.slice(-3), m.matches(/truncated: 983,222,787 bytes left out.*end/s));
      }`),
    });
    expect(await p.exp()).toMatchObject({ problems: [], code: 0 });
  });
}

test.skipIf(local.missing).concurrent("commands start as they would from a terminal (bubblewrap)", async () => {
  const p = await sandboxProject({
    "experiments/e.ts": shellExperiment(local.source),
    "evals/signals.eval.ts": replying("grep SigIgn /proc/self/status", "SigIgn:\t0000000000000000\n"),
    "evals/streams.eval.ts": sandboxEval(`async test(t) {
      const { stdout } = await t.sandbox.runShell("sleep 0.1; cat /dev/stdin >/dev/stdout; ls /proc/self/fd", { stdin: "in\\n" });
      t.check(stdout, m.equals("in\\n0\\n1\\n2\\n3\\n"));
    }`),
    "evals/survives.eval.ts": sandboxEval(`async test(t) {
      for (const script of ["kill -9 0", "kill -9 $(grep -lx sh /proc/[0-9]*/comm | cut -d/ -f3)"])
        t.check((await t.sandbox.runShell(script)).exitCode, m.equals(137));
      t.check((await t.sandbox.runShell("echo alive")).stdout, m.equals("alive\\n"));
    }`),
    "evals/killed.eval.ts": sandboxEval(`async test(t) {
      await t.sandbox.runShell("kill -9 -1").catch(() => {});
      await t.sandbox.runShell("true");
    }`),
    "evals/name.eval.ts": sandboxEval('test: (t) => t.sandbox.runShell("true", { env: { "a.b": "1" } }),'),
  });
  expect(await p.exp()).toMatchObject({
    problems: [
      expect.stringMatching(/^killed: The sandbox has ended/),
      expect.stringMatching(/^name: .*"a\.b" must have only letters/),
    ],
    receipt: { passed: 3 },
  });
});

test.skipIf(local.missing).concurrent("many commands leave no descriptor, pipe or zombie (bubblewrap)", async () => {
  const p = await sandboxProject({
    "experiments/e.ts": shellExperiment(local.source),
    "evals/a.eval.ts": sandboxEval(`timeoutMs: 90_000, async test(t) {
      const { readdirSync } = await import("node:fs");
      const before = readdirSync("/proc/self/fd").length;
      const outputs = await Promise.all(Array.from({ length: 100 }, async (_, n) => {
        await t.sandbox.runShell("true", { stdin: "unread".repeat(50_000) });
        await t.sandbox.fileExists("x");
        return Number((await t.sandbox.runCommand("cat", [], { stdin: String(n) })).stdout);
      }));
      t.check(outputs, m.equals([...outputs.keys()]));
      // They are cleared away after each command has answered. A leak keeps this waiting until the timeout.
      const inside = async () => Number((await t.sandbox.runShell("ls -d /run/niceeval/pipes/* /proc/[0-9]* | wc -l")).stdout);
      while ((await inside()) >= 20 || readdirSync("/proc/self/fd").length - before >= 20) await Bun.sleep(20);
    }`),
  });
  expect(await p.exp()).toMatchObject({ problems: [], code: 0 });
});

test
  .skipIf(local.missing)
  .concurrent("readOnly shows a folder, and network: false leaves only a loopback (bubblewrap)", async () => {
    using server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response("") });
    const tools = project({ tool: "shown" }).root;
    const connects = `(: </dev/tcp/127.0.0.1/${server.port}) && echo reached`;
    const p = await sandboxProject({
      "experiments/e.ts": shellExperiment(`s.localSandbox({ network: false, readOnly: ["${tools}"] })`),
      "evals/off.eval.ts": replying(`cat ${tools}/tool; touch ${tools}/x && echo wrote; ${connects}`, "shown"),
    });
    expect(await p.exp()).toMatchObject({ problems: [], receipt: { passed: 1 } });
  });

test
  .skipIf(local.missing)
  .concurrent("the project stays hidden inside a folder that is shown (bubblewrap)", async () => {
    const outer = project({
      beside: "shown",
      "app/experiments/e.ts": shellExperiment('s.localSandbox({ readOnly: [".."] })'),
    });
    outer.write({ "app/evals/a.eval.ts": replying(`cat ${outer.root}/beside; ls ${outer.root}/app`, "shown") });
    expect((await outer.exp([], { cwd: "app" })).receipt.passed).toBe(1);
  });

test
  .skipIf(!docker.available)
  .concurrent("environments map to images and Dockerfiles, built once (docker)", async () => {
    const environments = 'cpus: 0.5, memoryMb: 200, environments: { built: { type: "dockerfile", context: "image" } }';
    const p = await sandboxProject({
      "experiments/e.ts": shellExperiment(
        image("test-busybox:1", environments),
        'attempts: 2, inputs: ["!image/**"]',
        'version: "1",',
      ),
      "image/Dockerfile":
        "FROM test-busybox:1\nWORKDIR /app\nCOPY . .\nENV FROM_IMAGE=yes HOME=/root\nLABEL copied=yes\n",
      "image/.dockerignore": "\ufeff# private\r\n/secret*\r\n!secret.example\r\nDockerfile\r\n",
      "image/secret": "1",
      "image/secret.example": "1",
      "evals/built.eval.ts": replying(
        "touch ~/mine && pwd; ls secret*; echo $FROM_IMAGE >>secret.example; cat secret.example",
        "/app\nsecret.example\n1yes\n",
        'environment: "built",',
      ),
      "evals/usual.eval.ts": sandboxEval(`async test(t) {
      t.check((await t.sandbox.runShell("touch /etc/new; id -u", { root: true, check: true })).stdout, m.equals("0\\n"));
      const inspected = await Bun.$\`curl -s --unix-socket \${process.env.DOCKER_HOST.slice(7)} http://engine/containers/\${t.sandbox.sandboxId}/json\`.json();
      t.check([inspected.HostConfig.NanoCpus, inspected.HostConfig.Memory], m.equals([5e8, 200 * 2 ** 20]));
    }`),
    });
    expect(await p.exp()).toMatchObject({ problems: [], receipt: { passed: 4 } });
    expect((await p.engine.cli("images", "-q", "--filter", "label=copied")).trim().split("\n")).toHaveLength(1);
    p.write({ "image/secret": "2" });
    expect((await p.exp()).receipt.reused).toBe(4);
    p.write({ "image/secret.example": "2" });
    expect((await p.exp()).receipt).toMatchObject({ reused: 2, failed: 2 });
    expect(await p.leftovers()).toEqual([]);
  });

async function complaint(provider, env = {}, files = {}, fields = "") {
  const p = await sandboxProject(
    { "experiments/e.ts": shellExperiment(provider), "evals/a.eval.ts": replying("true", "", fields), ...files },
    env,
  );
  const { stdout, stderr, code } = await p.run(["exp"]);
  expect(code).not.toBe(0);
  expect(stdout + stderr).not.toMatch(/\n\s+at /);
  expect(await p.leftovers()).toEqual([]);
  return (stdout + stderr).replace(/\s+/g, " ");
}

test.concurrent("no Docker engine says what to do", async () => {
  const said = await complaint("s.dockerSandbox()", { DOCKER_HOST: `unix://${project().root}/none.sock` });
  expect(said).toMatch(/No Docker engine answers at unix:.*Start Docker/s);
});

test.concurrent("no bubblewrap, or one that cannot run, says what to do", async () => {
  const broken = project({ bwrap: "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1" }).root;
  chmodSync(join(broken, "bwrap"), 0o755);
  expect(await complaint("s.localSandbox()", { PATH: project().root })).toMatch(
    /no bwrap on the PATH.*apt-get install bubblewrap.*isolation: "none"/s,
  );
  expect(await complaint("s.localSandbox()", { PATH: broken })).toMatch(
    /cannot run here: bwrap: No permissions.*user namespaces/s,
  );
});

// The engine has a loopback of its own with nothing on it, so the pull ends there.
test
  .skipIf(!docker.available)
  .concurrent("a missing image, a failed build and an unknown environment say what to do (docker)", async () => {
    expect(await complaint(image("127.0.0.1:1/absent"))).toMatch(
      /could not be pulled.*docker pull 127.0.0.1:1\/absent/s,
    );
    const built = 's.dockerSandbox({ source: { type: "dockerfile", context: "image" } })';
    expect(
      await complaint(built, {}, { "image/Dockerfile": "FROM test-busybox:1\nRUN echo the cause; false" }),
    ).toMatch(/Could not build.*the cause.*docker build/s);
    expect(await complaint(built, {}, { "image/Dockerfile": "FROM scratch\nCOPY Dockerfile /" })).toMatch(
      /image needs sh, tar/,
    );
    expect(await complaint(image("test-busybox:1"), {}, {}, 'environment: "py",')).toContain(
      'dockerSandbox has no environment "py"',
    );
  });

test.concurrent("a provider's options are checked", async () => {
  expect(await complaint("s.localSandbox({ netwrok: false })")).toContain('Did you mean "network"?');
  expect(await complaint('s.localSandbox({ network: false, isolation: "none" })')).toContain(
    "cannot turn the network off",
  );
  expect(await complaint('s.defineSandbox({ name: "x", create: () => ({ workdir: "here" }) })')).toContain(
    "workdir: expected an absolute path",
  );
});

test.skipIf(!docker.available).concurrent("an image's own user and workdir are made usable (docker)", async () => {
  const images = {
    "behind-root": ["RUN mkdir -m 700 /root\nWORKDIR /root/app\nENV HOME=/root", "/root/app"],
    linked: ["RUN mkdir /real && ln -s /real /link\nWORKDIR /link", "/real"],
    "no-account": ["USER ghost:ghosts", "/workspace"],
  };
  const files = Object.entries(images).flatMap(([name, [lines, workdir]]) => [
    [`image/${name}`, `FROM test-busybox:1\n${lines}\n`],
    [
      `evals/${name}.eval.ts`,
      sandboxEval(`sandbox: s.dockerSandbox({ source: { type: "dockerfile", context: "image", file: "${name}" } }),
      async test(t) {
        await t.sandbox.writeFiles({ file: "" });
        await t.send("echo new >file && touch ~/mine && id -u && pwd");
        t.check(t.reply, m.equals("1000\\n${workdir}\\n"));
        t.sandbox.fileChanged("file");
      }`),
    ],
  ]);
  const p = await sandboxProject({ "experiments/e.ts": shellExperiment("undefined"), ...Object.fromEntries(files) });
  expect(await p.exp()).toMatchObject({ problems: [], receipt: { passed: 3 } });
});
