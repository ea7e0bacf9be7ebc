import { expect, test } from "bun:test";
import { join } from "node:path";
import { $ } from "bun";
import { dockerSandbox } from "../../src/api/sandbox.ts";
import { currentEndpoint } from "../../src/sandbox/docker/endpoint.ts";
import { docker, podman } from "../support/docker.ts";
import { project } from "../support/project.ts";
import { image, providers, sandboxEval, sandboxProject, shellExperiment } from "./support.ts";

const it = test.skipIf(!docker.available).concurrent;
const built = (context, more = "", source = "") =>
  `s.dockerSandbox({ source: { type: "dockerfile", context: "${context}", ${source} }, ${more} })`;
const replying = (provider, script, expected) =>
  sandboxEval(`sandbox: ${provider}, async test(t) {
    await t.send(${JSON.stringify(script)}); t.check(t.reply, m.equals(${JSON.stringify(expected)}));
  }`);
const bare = { "experiments/e.ts": shellExperiment("undefined") };

const ACCOUNTS = `FROM test-busybox:1
RUN printf 'root:x:0:0::/root:/bin/sh\\nann:x:1234:1234::/home/ann:/bin/sh\\n' >/etc/passwd && mkdir -p /root /app/locked && chmod 700 /app/locked
WORKDIR /app\n`;

for (const [name, engine] of Object.entries({ Docker: docker, Podman: podman })) {
  test.skipIf(!engine.available).concurrent(`users, a workdir, variables and an entrypoint, on ${name}`, async () => {
    const who = "id -u; echo $HOME $PWD; stat -c %u /app/locked";
    const files = {
      ...bare,
      "plain/Dockerfile": ACCOUNTS,
      "served/Dockerfile": `${ACCOUNTS}COPY --chmod=755 start /start\nENTRYPOINT ["/start"]\n`,
      "served/start": '#!/bin/sh\nsleep 0.5; echo "$GREETING from $(id -u)" >index.html; httpd -p 80; exec "$@"\n',
      "broken/Dockerfile": 'FROM test-busybox:1\nENTRYPOINT ["sh", "-c", "echo the cause >&2; exit 3", "sh"]\n',
      "evals/root.eval.ts": replying(built("plain", 'user: "image"'), who, "0\n/root /app\n0\n"),
      "evals/ann.eval.ts": replying(
        built("plain", 'user: "ann", workdir: "/new"'),
        `touch x && ${who}`,
        "1234\n/home/ann /new\n0\n",
      ),
      "evals/nobody.eval.ts": replying(built("plain", 'user: "bob"'), "", ""),
      "evals/served.eval.ts": replying(
        built("served", 'entrypoint: true, env: { GREETING: "hi" }'),
        "wget -qO- http://localhost; echo $GREETING",
        "hi from 0\nhi\n",
      ),
      "bare/Dockerfile": "FROM test-glibc:1\nRUN rm /bin/tar /usr/bin/tar\n",
      "evals/bare.eval.ts": replying(built("bare"), "", ""),
      "evals/broken.eval.ts": replying(built("broken", "entrypoint: true"), "", ""),
      "evals/as.eval.ts": sandboxEval(`sandbox: ${built("plain")}, async test(t) {
        const { stdout, timedOut } = await t.sandbox.runShell("id -un; sleep 100", { user: "ann", timeoutMs: 5000 });
        t.check([stdout, timedOut, (await t.sandbox.runShell("pidof sleep")).stdout], m.equals(["ann\\n", true, ""]));
        await t.sandbox.writeFiles({ "/root/small": "1", "/root/large": "1".repeat(2 ** 20) }, { root: true });
        await t.sandbox.writeFiles({ "/root/also": "2" }, { root: true });
        await t.sandbox.runShell("chmod 700 /root", { root: true });
        t.check(await t.sandbox.readFile("/root/also").catch(() => "refused"), m.equals("refused"));
        t.check([await t.sandbox.readFile("/root/also", { root: true }), (await t.sandbox.downloadFile("/root/large", undefined, { root: true })).length], m.equals(["2", 2 ** 20]));
      }`),
    };
    const p = await sandboxProject(files, (await engine.start()).env);
    expect((await p.exp()).problems).toEqual([
      expect.stringMatching(/^bare: .*there is no tar/),
      "broken: The entrypoint exited with code 3.\nthe cause",
      expect.stringMatching(/^nobody: .*there is no user bob/),
    ]);
    expect(await p.leftovers()).toEqual([]);
  });
}

for (const { name, source, missing } of providers) {
  test.skipIf(missing).concurrent(`an upload leaves out what it is told to, on ${name}`, async () => {
    const names = ["keep.js", "a.log", "lib/b.log", "lib/dist/c", "dist/d", "node_modules/e/f"];
    const p = await sandboxProject({
      "experiments/e.ts": shellExperiment(source),
      ...Object.fromEntries(names.map((path) => [`fixture/${path}`, ""])),
      "evals/a.eval.ts": sandboxEval(`async test(t) {
        await t.sandbox.uploadDirectory("fixture", ".", { exclude: ["*.log", "/dist", "node_modules/"] });
        t.check((await t.sandbox.runShell("find . -type f | sort")).stdout, m.equals("./keep.js\\n./lib/dist/c\\n"));
      }`),
    });
    expect(await p.exp()).toMatchObject({ problems: [], code: 0 });
  });
}

it("images are built side by side and on demand, and a bad one errors only its task", async () => {
  const label = crypto.randomUUID();
  // Each build ends only once the other has begun.
  const meeting = (own, other) => `FROM test-busybox:1 AS wanted
ARG WORD
RUN --mount=type=cache,id=${label},target=/met touch /met/${own} && until [ -e /met/${other} ]; do sleep 0.1; done && echo $WORD >/word
LABEL test=${label}
FROM scratch\n`;
  const stage = 'args: { WORD: "built" }, target: "wanted"';
  const p = await sandboxProject({
    ...bare,
    "one/Dockerfile": meeting("one", "two"),
    "two/Dockerfile": meeting("two", "one"),
    "bad/Dockerfile": "FROM test-busybox:1\nRUN echo the cause; false\n",
    "slow/Dockerfile": "FROM test-busybox:1\nRUN sleep 1000\n",
    "evals/a-bad.eval.ts": replying(built("bad"), "", ""),
    "evals/a-none.eval.ts": replying(built("none"), "", ""),
    "evals/a-slow.eval.ts": replying(built("slow", "", "timeoutMs: 1500"), "", ""),
    "evals/one.eval.ts": replying(built("one", "", stage), "cat /word", "built\n"),
    "evals/two.eval.ts": replying(built("two", "", stage), "cat /word", "built\n"),
  });
  expect((await p.run(["exp", "--dry"])).code).toBe(0);
  expect(await p.engine.cli("images", "-q", "--filter", `label=test=${label}`)).toBe("");
  expect(await p.exp(["--max-concurrency", "2"])).toMatchObject({
    receipt: { passed: 2 },
    problems: [
      expect.stringMatching(/^a-bad: Could not build.*the cause\n?$/s),
      expect.stringMatching(/^a-none: There is no Dockerfile/),
      expect.stringMatching(/^a-slow: .*took longer than 1.5/),
    ],
  });
});

it("an image is pulled only for an attempt that runs, and a build pulls its base", async () => {
  const { engine, folder, cli } = await docker.start();
  const archive = join(project().root, "layer.tar");
  await $`tar -C ${folder}/root -cf ${archive} .`;
  const serve = [
    "nsenter",
    "--target",
    `${engine.pid}`,
    "--net",
    process.execPath,
    join(import.meta.dir, "registry.ts"),
    archive,
  ];
  await using registry = Bun.spawn(serve, { stdio: ["pipe", "pipe", "inherit"] });
  const name = `127.0.0.1:${Number(Buffer.from((await registry.stdout.getReader().read()).value).toString())}/tiny:1`;
  const p = await sandboxProject({
    "experiments/e.ts": shellExperiment(image(name), "", 'version: "1",'),
    "evals/a.eval.ts": replying("undefined", "echo ${PULLED:+yes}", "yes\n"),
  });
  const isPulled = async () => (await cli("images", "-q", name)) !== "";
  expect([(await p.run(["exp", "--dry"])).code, await isPulled()]).toEqual([0, false]);
  expect([(await p.exp()).problems, await isPulled()]).toEqual([[], true]);
  expect((await p.exp()).receipt.reused).toBe(1);
  await cli("rmi", "--force", name);
  expect([(await p.exp()).receipt.reused, await isPulled()]).toEqual([1, false]);

  p.write({
    // The session is asked whether it is alive while this runs.
    "image/Dockerfile": `FROM ${name}\nRUN sleep 2\n`,
    "evals/a.eval.ts": replying(built("image"), "echo ${PULLED:+yes}", "yes\n"),
  });
  expect(await p.exp()).toMatchObject({ problems: [], receipt: { passed: 1 } });
});

it("the engine is the one that the docker command would use", async () => {
  const { env, cli } = await docker.start();
  const DOCKER_CONFIG = project().root;
  await cli("--config", DOCKER_CONFIG, "context", "create", "mine", "--docker", `host=${env.DOCKER_HOST}`);
  expect(currentEndpoint({ DOCKER_CONFIG })).toEqual({ host: "" });
  expect(currentEndpoint({ DOCKER_CONFIG, DOCKER_CONTEXT: "mine" })).toEqual({ host: env.DOCKER_HOST });
  expect(() => currentEndpoint({ DOCKER_CONFIG, DOCKER_CONTEXT: "other" })).toThrow('no Docker context "other"');
  await cli("--config", DOCKER_CONFIG, "context", "use", "mine");
  expect(currentEndpoint({ DOCKER_CONFIG, DOCKER_HOST: "unix:///other" })).toEqual({ host: "unix:///other" });
  const p = await sandboxProject(
    { ...bare, "evals/a.eval.ts": replying(image("test-busybox:1"), "echo in", "in\n") },
    { DOCKER_HOST: "", DOCKER_CONFIG },
  );
  expect([(await p.exp()).receipt.passed, await p.leftovers()]).toEqual([1, []]);
});

test("Docker's options are checked", () => {
  expect(() => dockerSandbox({ user: "a b" })).toThrow("expected a user");
  expect(() => dockerSandbox({ workdir: "app" })).toThrow("absolute");
});
