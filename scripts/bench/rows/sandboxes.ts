import { readFileSync } from "node:fs";
import { join } from "node:path";
import { docker } from "../../../test/support/docker.ts";
import { command, says } from "../command.ts";
import { faster, within } from "../goals.ts";
import { CLOSE_SHARE_MS, type Contender, call, type Measurement, measure } from "../measure.ts";
import { options } from "../options.ts";
import { evalsOf, experimentOf, folderOf, fresh, passed, projectOf } from "../projects.ts";
import type { Row } from "../row.ts";

const EDIT = "echo edited >> note.txt";
const WORK = "A sandbox attempt: create, one command, diff, remove";

/** It replies with the time that its own command took. */
const AGENT = `a.defineSandboxAgent({ name: "editor", async send(_, { sandbox }) {
  const start = performance.now();
  await sandbox.runShell("${EDIT}", { check: true });
  return { status: "completed", events: [{ type: "message", role: "assistant", text: String(performance.now() - start) }] };
} })`;

const sandboxed = (name: string, provider: string, evals: string): string =>
  projectOf(name, { "experiments/local.ts": experimentOf(AGENT, `sandbox: ${provider}`), "evals/case.eval.ts": evals });

/** What one more attempt adds to a run in which they go one at a time. */
function eachAttempt(name: string, provider: string, more: number, env?: Record<string, string>): Contender {
  const [one, many] = [1, 1 + more].map((cases) => {
    const evals = evalsOf(cases, 'await t.send(text); t.sandbox.fileChanged("note.txt");');
    return fresh(name, sandboxed(`${name}-${cases}`, provider, evals), passed(cases), ["--max-concurrency", "1"], {
      env,
    });
  }) as [Contender, Contender];
  return { name, run: async (first) => ({ ms: ((await many.run(first)).ms - (await one.run(first)).ms) / more }) };
}

const local = (): Contender => eachAttempt("localSandbox", "s.localSandbox()", options.quick ? 10 : 30);

async function bareDocker(host: string, image: string): Promise<Contender> {
  const { default: Docker } = await import("dockerode");
  const engine = new Docker({ socketPath: new URL(host).pathname });
  return call("bare Docker calls", async () => {
    const container = await engine.createContainer({ Image: image, Cmd: ["sleep", "600"] });
    await container.start();
    const exec = await container.exec({ Cmd: ["sh", "-c", EDIT], AttachStdout: true });
    await Array.fromAsync(await exec.start({}));
    await container.remove({ force: true });
  });
}

// The pause lets the files' times fall behind the clock, as those of a real checkout have.
const WORKSPACE =
  "for d in $(seq 200); do mkdir $d; for f in $(seq 100); do echo $d $f > $d/$f.txt; done; done; echo > note.txt; sleep 1";

/** The first send takes the baseline. In each later one, what is not the agent's time is the diff's. */
const timedSends = (between: string): string => `await t.sandbox.runShell("${WORKSPACE}", { check: true });
    await t.send(text);
    const times = [];
    while (times.length < 5) {
      ${between}
      const start = performance.now();
      await t.send(text);
      times.push(performance.now() - start - Number(t.reply));
    }
    await Bun.write("median.txt", String(times.sort((a, b) => a - b)[2]));
    t.sandbox.fileChanged("note.txt");`;

async function diffTime(name: string, between: string): Promise<Measurement> {
  const root = sandboxed(name, "s.localSandbox()", evalsOf(1, timedSends(between)));
  await fresh("niceeval", root, passed(1)).run(true);
  return { name: "niceeval", ms: Number(readFileSync(join(root, "median.txt"), "utf8")) };
}

const bubblewrap = (): string | undefined => (Bun.which("bwrap") ? undefined : "bubblewrap");

export const sandboxes: Row[] = [
  {
    name: "local-sandbox",
    missing: bubblewrap,
    async run() {
      const cwd = folderOf("bwrap");
      const argv = [
        "bwrap",
        "--unshare-all",
        "--ro-bind",
        "/",
        "/",
        "--bind",
        cwd,
        cwd,
        "--proc",
        "/proc",
        "--dev",
        "/dev",
      ];
      const bare = command("a bare bwrap command", { argv: [...argv, "sh", "-c", EDIT], cwd });
      return [within(WORK, 5, ...(await measure([local(), bare])))];
    },
  },
  {
    name: "docker",
    missing: () => (docker.available && process.env.BENCH_ROOT ? bubblewrap() : "root and .ci/components/docker"),
    async run() {
      const { env, busybox, engine } = await docker.start();
      try {
        const provider = `s.dockerSandbox({ source: { type: "image", image: "${busybox}" } })`;
        const [contained, bare, bubbled] = await measure(
          [
            eachAttempt("dockerSandbox", provider, options.quick ? 3 : 6, env),
            await bareDocker(env.DOCKER_HOST, busybox),
            local(),
          ],
          CLOSE_SHARE_MS,
        );
        return [within(WORK, 1.2, contained, bare), faster(WORK, 10, bubbled, [contained])];
      } finally {
        engine.ref();
        engine.stdin.end();
        await engine.exited;
      }
    },
  },
  {
    name: "diff",
    missing: bubblewrap,
    async run() {
      const cwd = folderOf("diff.git");
      const commit =
        "git init -q && git add . && git -c gc.auto=0 -c user.name=bench -c user.email=bench@localhost commit -qm files";
      await command("git", { argv: ["sh", "-ec", `${WORKSPACE}; ${commit}; ${EDIT}`], cwd }).run(false);
      const status = command("git status", { argv: ["git", "status", "--short"], cwd, check: says("M note.txt") });
      const sends = await diffTime("diff", "");
      const commands = await diffTime("diff-after-command", 'await t.sandbox.runShell("echo changed >> 100/1.txt");');
      const [git] = await measure([status]);
      return [
        within("The diff of one edit among 20,000 files", 3, sends, git),
        within("The same, when a command changed another file before the send", 3, commands, git),
      ];
    },
  },
];
