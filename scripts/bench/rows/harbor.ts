// What one attempt at a container task costs beyond its agent and its tests, beside Harbor and Inspect on one engine.
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { buildTaskImage } from "../../../test/harbor/suite.ts";
import { docker, startDockerFrom } from "../../../test/support/docker.ts";
import { removeProjects } from "../../../test/support/project.ts";
import { command } from "../command.ts";
import { faster } from "../goals.ts";
import { CLOSE_SHARE_MS, type Contender, measure } from "../measure.ts";
import { options } from "../options.ts";
import { experimentOf, folderOf, fresh, passed, projectOf } from "../projects.ts";
import type { Row } from "../row.ts";
import { HARBOR, INSPECT, installSandboxPeers, NEWER_DOCKER } from "../sandbox-peers.ts";

const IMAGE = "test-task:1";
const TEST = "#!/bin/bash\nmkdir -p /logs/verifier; echo 1 >/logs/verifier/reward.txt\n";

/** A ready image, so that nobody builds. Its `init` spares Harbor a wait of 10 s for each container to stop. */
const TASK = {
  "task/task.toml": `[environment]\ndocker_image = "${IMAGE}"\nworkdir = "/shared"\n`,
  "task/environment/docker-compose.yaml": "services:\n  main:\n    init: true\n",
  "task/instruction.md": "Do nothing.\n",
  "task/tests/test.sh": TEST,
};

const IDLE = 'a.defineSandboxAgent({ name: "idle", send: () => ({ status: "completed", events: [] }) })';

/** The same work as Inspect's manual has it, in the container that it would write for itself. */
const INSPECT_TASK = {
  "compose.yaml": `services:
  default:
    image: ${IMAGE}
    x-local: true
    command: tail -f /dev/null
    init: true
    network_mode: none
    stop_grace_period: 1s
`,
  "task.py": `from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, mean, scorer
from inspect_ai.solver import solver
from inspect_ai.util import sandbox

@solver
def idle():
    async def solve(state, generate):
        return state
    return solve

@scorer(metrics=[mean()])
def reward():
    async def score(state, target):
        await sandbox().write_file("/tests/test.sh", ${JSON.stringify(TEST)})
        await sandbox().exec(["bash", "/tests/test.sh"])
        return Score(value=float(await sandbox().read_file("/logs/verifier/reward.txt")))
    return score

@task
def bench(count):
    return Task(dataset=[Sample(input="Do nothing.") for _ in range(count)], solver=idle(), scorer=reward(), sandbox="docker")
`,
};

type Env = Record<string, string>;

function niceeval(count: number, env: Env): Contender {
  const root = projectOf(`harbor-ours-${count}`, {
    ...TASK,
    "experiments/local.ts": experimentOf(IDLE, `attempts: ${count}`),
    "evals/case.eval.ts": 'import { harborTasks } from "niceeval/loaders";\nexport default harborTasks("task");',
  });
  return fresh("niceeval", root, passed(count), ["--max-concurrency", "1"], { env });
}

/** A peer that writes JSON under `out`, in which `rewards` must find a 1 for each attempt. */
function peer(
  name: string,
  count: number,
  files: Env,
  argv: string[],
  env: Env,
  rewards: (out: string) => unknown[],
): Contender {
  const cwd = folderOf(`harbor-${name}-${count}`, files);
  const out = join(cwd, "out");
  function check(): void {
    const found = rewards(out);
    if (found.length !== count || found.some((reward) => reward !== 1)) throw new Error(`Its rewards were ${found}`);
  }
  return command(name, { argv, cwd, env, check, reset: () => rmSync(out, { recursive: true, force: true }) });
}

const documents = (folder: string, glob: string) =>
  [...new Bun.Glob(glob).scanSync(folder)].map((path) => JSON.parse(readFileSync(join(folder, path), "utf8")));

function harbor(count: number, env: Env): Contender {
  const argv = [HARBOR, ...`run --path task --agent nop --jobs-dir out -k ${count} -n 1 --yes --quiet`.split(" ")];
  return peer(
    "Harbor",
    count,
    TASK,
    argv,
    { ...env, HARBOR_TELEMETRY: "0", LITELLM_LOCAL_MODEL_COST_MAP: "True" },
    (out) => documents(out, "*/*/result.json").map((trial) => trial.verifier_result?.rewards.reward),
  );
}

function inspect(count: number, env: Env): Contender {
  const flags = `-T count=${count} --model none --max-samples 1 --display none --log-dir out --log-format json`;
  return peer("Inspect", count, INSPECT_TASK, [INSPECT, "eval", "task.py", ...flags.split(" ")], env, (out) =>
    documents(out, "*bench*.json").flatMap((log) =>
      log.samples.map((sample: { scores?: { reward: Score } }) => sample.scores?.reward?.value),
    ),
  );
}

interface Score {
  value: number;
}

/** What one more attempt adds to a run in which they go one at a time. */
function eachAttempt(runOf: (count: number, env: Env) => Contender, env: Env): Contender {
  const more = options.quick ? 2 : 6;
  const [one, many] = [runOf(1, env), runOf(1 + more, env)];
  return {
    name: one.name,
    run: async (first) => {
      const base = await one.run(first);
      return { ms: ((await many.run(first)).ms - base.ms) / more };
    },
  };
}

export const harborRow: Row = {
  name: "harbor",
  install: installSandboxPeers,
  missing: () =>
    docker.available && process.env.BENCH_ROOT && existsSync(INSPECT)
      ? undefined
      : "root, .ci/components/docker and harbor",
  async run() {
    const started = await startDockerFrom(NEWER_DOCKER);
    try {
      await buildTaskImage(started);
      const env = { ...started.cliEnv, DO_NOT_TRACK: "1" };
      const contenders = [eachAttempt(niceeval, env), eachAttempt(harbor, env), eachAttempt(inspect, env)] as const;
      const [ours, ...rivals] = await measure([...contenders], CLOSE_SHARE_MS);
      return [faster("An attempt at a Docker task: start, an idle agent, one test, remove", 3, ours, rivals)];
    } finally {
      removeProjects();
      started.engine.ref();
      started.engine.stdin.end();
      await started.engine.exited;
    }
  },
};
