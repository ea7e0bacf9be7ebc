import { afterAll, beforeAll, expect, test } from "bun:test";
import { chmodSync, cpSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { $ } from "bun";
import { version } from "../../package.json";
import { evalOf, project, repository, until } from "../support/project.ts";
import { tsc } from "../support/tsc.ts";
import { noBrowser, viewing } from "../viewer/browser.ts";

const archive = `niceeval-${process.platform}-${process.arch}.tar.gz`;
const release = project().root;
const { open } = viewing();
let server;

/** The repositories `good/niceeval`, `tampered/niceeval` and `unlisted/niceeval` each hold this release. */
function serve(request) {
  const [, owner, name] = request.url.match(`/(\\w+)/niceeval/releases/download/v${version}/([\\w.-]+)$`) ?? [];
  if (!name) return new Response("", { status: 404 });
  const file = Bun.file(join(release, name));
  if (owner === "tampered" && name === archive) return new Response(file.slice(0, file.size - 1));
  return new Response(owner === "unlisted" && name === "SHA256SUMS" ? "" : file);
}

beforeAll(async () => {
  server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: serve });
  await $`${process.execPath} scripts/release.ts ${release} ${process.platform}-${process.arch}`
    .cwd(repository)
    .env({ ...process.env, GITHUB_SERVER_URL: server.url.origin, GITHUB_REPOSITORY: "good/niceeval" })
    .quiet();
}, 300_000);
afterAll(() => server.stop(true));

async function sh(cwd, words, env = {}) {
  const result = await $`${words}`
    .cwd(cwd)
    .env({ ...process.env, ...env })
    .quiet()
    .nothrow();
  return { code: result.exitCode, stdout: result.stdout.toString(), stderr: result.stderr.toString() };
}

// Users have no Bun, so the one on PATH must not work.
const broken = project({ bun: "#!/bin/sh\nexit 127\n" }).root;
chmodSync(join(broken, "bun"), 0o755);
const PATH = `${broken}:${process.env.PATH}`;

async function initAndExp(root, program) {
  expect(await sh(root, [program, "init"], { PATH })).toMatchObject({ code: 0, stderr: "" });
  expect(await sh(root, [program, "exp"], { PATH })).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("1 passed"),
  });
}

test("the checksums cover every file of the release", async () => {
  const { stdout } = await sh(release, ["sha256sum", "--check", "SHA256SUMS"]);
  expect(stdout).toBe(`install.sh: OK\nniceeval-${version}.tgz: OK\n${archive}: OK\n`);
});

test("the archive carries the licences of what is in the binary", async () => {
  expect((await sh(release, ["tar", "-xzOf", archive, "NOTICES"])).stdout).toMatch(/=== zod \S+ MIT\s+MIT License/);
});

test("the install script installs a binary that runs init and exp", async () => {
  const { root } = project();
  expect(await sh(root, ["sh", join(release, "install.sh"), `v${version}`], { HOME: root })).toMatchObject({ code: 0 });
  expect(readdirSync(join(root, ".local/bin"))).toEqual(["niceeval"]);
  await initAndExp(root, join(root, ".local/bin/niceeval"));
});

test.each([
  ["tampered", version, "does not have the checksum"],
  ["unlisted", version, "does not have the checksum"],
  ["good", "9.9.9", "could not be downloaded"],
  ["good", "1/../2", "Name the version"],
])("the install script leaves the old binary alone: %s %s", async (owner, wanted, message) => {
  const { root, read } = project({ "my bin/niceeval": "old" });
  const env = { NICEEVAL_REPOSITORY: `${server.url}${owner}/niceeval` };
  const result = await sh(root, ["sh", join(release, "install.sh"), wanted, "my bin"], env);
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  expect(readdirSync(join(root, "my bin"))).toEqual(["niceeval"]);
  expect(read("my bin/niceeval")).toBe("old");
});

test("the action's step puts its own version on PATH", async () => {
  const { root, read } = project();
  const [step] = Bun.YAML.parse(readFileSync(join(repository, "action.yml"), "utf8")).runs.steps;
  const { code } = await sh(root, ["bash", "-eo", "pipefail", "-c", step.run], {
    VERSION: "",
    NICEEVAL_REPOSITORY: `${server.url}good/niceeval`,
    GITHUB_ACTION_PATH: repository,
    GITHUB_PATH: join(root, "path"),
    RUNNER_TEMP: root,
  });
  expect(code).toBe(0);
  expect((await sh(root, [join(read("path").trim(), "niceeval"), "--version"])).stdout).toBe(`${version}\n`);
});

const { jobs } = Bun.YAML.parse(readFileSync(join(repository, ".github/workflows/release.yml"), "utf8"));

function runStep(job, word, root, env) {
  const { run } = jobs[job].steps.find((step) => step.run?.includes(word));
  const script = run.replace(/\$\{\{ matrix\.platform \}\}/, `${process.platform}-${process.arch}`);
  return sh(root, ["bash", "-eo", "pipefail", "-c", script], env);
}

test.skipIf(!Bun.which("jq")).each([
  ["v1.2.0", "1.2.0", 0],
  ["v1.3.0", "1.2.0", 1],
  ["v1.2.0", "1.1.0", 1],
  ["v1.2.0", "1.2.0 (unreleased)", 1],
])("the workflow checks the tag %s against the changelog's %s (component: reports)", async (tag, heading, code) => {
  const { root } = project({ "package.json": '{ "version": "1.2.0" }', "CHANGELOG.md": `# Log\n\n## ${heading}\n` });
  expect((await runStep("build", "CHANGELOG", root, { GITHUB_REF_NAME: tag })).code).toBe(code);
});

test("the workflow's trial passes an eval with the archive", async () => {
  const { root } = project();
  cpSync(join(release, archive), join(root, archive));
  expect(await runStep("try", "init", root, { PATH })).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("1 passed"),
  });
});

test.each([
  ["v1.2.0", false],
  ["v1.2.0-rc.1", true],
])("the workflow publishes %s with its own notes", async (tag, early) => {
  const { root, read } = project({
    "CHANGELOG.md": "# Log\n## 1.2.0\nNew.\n## 1.1.0\nOld.\n",
    "dist/release/SHA256SUMS": "",
    "bin/gh": '#!/bin/sh\necho "$@"\n',
  });
  chmodSync(join(root, "bin/gh"), 0o755);
  const { stdout } = await runStep("publish", "gh ", root, { GITHUB_REF_NAME: tag, PATH: `${root}/bin:${PATH}` });
  expect(stdout).toMatch(new RegExp(`^release create ${tag} dist/release/SHA256SUMS .*--prerelease=${early}`));
  expect(read("notes.md")).toBe("New.\n");
});

async function npmInstall(source, files) {
  const user = project({ "package.json": '{ "type": "module" }', ...files });
  const install = ["npm", "install", "--save-dev", "--no-audit", "--no-fund", "--prefer-offline", source];
  expect(await sh(user.root, install, { PATH })).toMatchObject({ code: 0 });
  const program = join(user.root, "node_modules/.bin/niceeval");
  await initAndExp(user.root, program);

  // The package's own types, without those that init wrote.
  user.write({ "wrong.ts": evalOf("t.succeeded();\nt.event('mesage');") });
  const flags = ["--ignoreConfig", "--noEmit", "--module", "nodenext"];
  expect(await tsc(user.root, ...flags, "wrong.ts")).toMatch(/^wrong\.ts\(5,.*\n$/);
  return { ...user, program };
}

test.concurrent("an install from npm pack works as the binary does", async () => {
  const { root, write, program } = await npmInstall(join(release, `niceeval-${version}.tgz`), {
    "bunfig.toml": 'preload = ["./preload.ts"]',
    "preload.ts": "process.exit(9);",
  });
  expect((await sh(root, [program, "docs", "guides/install"])).stdout).toStartWith("# Install");
  expect(await sh(root, [program, "view", "--out", "report.html"])).toMatchObject({ code: 0 });
  if (!noBrowser) await (await open(`file://${root}/report.html`)).sees("local");

  write({ "evals/slow.eval.ts": evalOf('await Bun.write("started", ""); await new Promise(() => {});') });
  const child = Bun.spawn([program, "exp", "local", "slow", "--json"], { cwd: root, stdout: "pipe" });
  await until(() => existsSync(join(root, "started")));
  child.kill("SIGINT");
  expect(await child.stdout.text()).toContain('"completion":"interrupted"');
  expect(await child.exited).toBe(130);
}, 300_000);

test.concurrent("an install from a git URL runs init and exp, and has types", async () => {
  const { root } = project();
  for await (const path of $`git ls-files --cached --others --exclude-standard`.cwd(repository).lines()) {
    if (path && existsSync(join(repository, path))) cpSync(join(repository, path), join(root, path));
  }
  await $`git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm copy`.cwd(root);
  await npmInstall(`git+file://${root}`);
}, 600_000);

test("no lockfile names a registry", async () => {
  for await (const path of $`git ls-files ${"*bun.lock"} ${"*package-lock.json"}`.cwd(repository).lines()) {
    if (path) expect(readFileSync(join(repository, path), "utf8")).not.toMatch(/https?:\/\//);
  }
});

test("npm pack in a fresh clone says what to install first", async () => {
  const { root } = project();
  for (const path of ["package.json", "bin", "scripts/prepare.js"])
    cpSync(join(repository, path), join(root, path), { recursive: true });
  const { code, stderr } = await sh(root, ["npm", "pack"], { PATH });
  expect(code).not.toBe(0);
  expect(stderr).toContain("npm install --include=optional");
  expect(stderr).not.toContain("MODULE_NOT_FOUND");
});
