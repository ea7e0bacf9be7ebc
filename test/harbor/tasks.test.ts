import { expect, test } from "bun:test";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { shellExperiment } from "../sandbox/support.ts";
import { docker } from "../support/docker.ts";
import { project } from "../support/project.ts";
import { harborProject } from "./rig.ts";
import { IN_APP, rewardIf, SUITE, script, task } from "./suite.ts";

const onDocker = test.skipIf(!docker.available).concurrent;

/** A task whose tests want a file `done`. The experiment's agent runs `instruction`. */
const simple = (instruction, more = {}) =>
  task({
    "instruction.md": instruction,
    "environment/Dockerfile": IN_APP,
    "tests/test.sh": rewardIf("[ -e /app/done ]"),
    ...more,
  });

async function told(p) {
  const attempts = Object.entries(await p.attempts());
  return Object.fromEntries(
    attempts.map(([id, { verdict, unknown, cause }]) => [
      id.replace("suite/", ""),
      [verdict, unknown && "(unknown)", cause].filter(Boolean).join(" "),
    ]),
  );
}

test("a folder with no task says so", async () => {
  const p = project({
    "evals/a.eval.ts": 'import { harborTasks } from "niceeval/loaders";\nexport default harborTasks("./absent");',
  });
  const { stdout, stderr } = await p.run(["list"]);
  expect(stdout + stderr).toMatch(/harborTasks: there is no folder\s+evals.absent/);
});

onDocker("a task that cannot run as it is written errors alone (docker)", async () => {
  const p = await harborProject({
    "nested/good": SUITE["as-root"],
    gpu: simple("", { "task.toml": "[environment]\ngpus = 1" }),
    "no-variable": simple("", { "task.toml": `[verifier.env]\nA = "\${NOT_SET}"` }),
    "no-toml": simple(""),
    "bad-build": simple("", { "environment/Dockerfile": `${IN_APP}COPY absent /\n` }),
    unhealthy: simple("", { "task.toml": '[environment.healthcheck]\ncommand = "false"\nretries = 1' }),
  });
  rmSync(join(p.root, "tasks/no-toml/task.toml"));
  await p.exp();
  const unknown = (text) => expect.stringMatching(new RegExp(`^errored \\(unknown\\) .*${text}`));
  expect(await told(p)).toEqual({
    "nested/good": "passed",
    gpu: unknown("tasks/gpu/task.toml: environment.gpus"),
    "no-variable": unknown("NOT_SET is not set"),
    "no-toml": unknown("There is no tasks/no-toml/task.toml"),
    "bad-build": unknown("Could not build"),
    unhealthy: unknown("healthcheck"),
  });
  const { locator, tags } = (await p.attempts())["suite/nested/good"];
  expect(tags).toEqual(["files", "system"]);
  expect((await p.run(["show", locator, "--execution"])).stdout).not.toContain("canary");
});

onDocker("editing a task reruns that task alone (docker)", async () => {
  const experiment = shellExperiment("s.dockerSandbox()", "", 'version: "1",');
  const p = await harborProject(
    { a: simple("touch done"), b: simple("touch done") },
    { "experiments/e.ts": experiment },
  );
  expect((await p.exp()).receipt).toMatchObject({ passed: 2, reused: 0 });
  p.write({ "tasks/b/tests/test.sh": rewardIf("false") });
  expect((await p.exp()).receipt).toMatchObject({ passed: 1, failed: 1, reused: 1 });
});

onDocker(
  "an agent that is root cannot plant a reward or a test, rewrite the tests, or pass half a task (docker)",
  async () => {
    const background = (loop) => `(while sleep 0.05; do ${loop}; done) >/dev/null 2>&1 &`;
    const apart = { "task.toml": 'artifacts = ["/app"]\n[verifier]\nenvironment_mode = "separate"' };
    const p = await harborProject({
      reward: simple(`echo '{"reward": 1}' >/logs/verifier/reward.json`),
      planted: simple("mkdir /tests; echo touch /app/done >/tests/conftest.sh", {
        "tests/test.sh": script(`for f in /tests/conf*; do sh $f; done; ${rewardIf("[ -e /app/done ]")}`),
      }),
      rewriter: simple(background("[ ! -e /tests/check ] || echo true >/tests/check"), {
        "tests/check": "false",
        "tests/test.sh": rewardIf("until grep -q true /tests/check; do sleep 0.05; done; sh /tests/check"),
      }),
      forger: simple(background("echo 1 >/logs/verifier/reward.txt"), apart),
      "forger-in-place": simple(background(`echo '{"reward": 1}' >/logs/verifier/reward.json`)),
      link: simple("ln -s /tests/expected answer; ln -s . here; ln -s here/../tests/expected other", {
        ...apart,
        "tests/expected": "42",
        "tests/test.sh": rewardIf("cmp answer /tests/expected || cmp other /tests/expected"),
      }),
      half: task({
        "task.toml": '[[steps]]\nname = "a"\n[[steps]]\nname = "b"',
        "environment/Dockerfile": IN_APP,
        "steps/a/instruction.md": "touch done; mkdir blocked",
        "steps/b/instruction.md": "",
        "steps/b/workdir/setup.sh": "mkdir blocked",
        "tests/test.sh": rewardIf("[ -e done ]"),
      }),
    });
    await p.exp();
    expect(await told(p)).toEqual({
      reward: "failed reward",
      planted: "failed reward",
      rewriter: "failed reward: the tests were changed",
      forger: "failed reward",
      "forger-in-place": "failed reward: the reward was forged",
      link: "failed reward",
      half: expect.stringMatching(/^failed steps/),
    });
  },
);

onDocker("artifacts and logs are stored, and a separate verifier can be replayed (docker)", async () => {
  const { files } = SUITE["separate-verifier"];
  const p = await harborProject({
    apart: task({
      ...files,
      "instruction.md": files["solution/solve.sh"],
      "tests/test.sh": script("echo oops; exit 1"),
    }),
    shared: simple("touch done", {
      "environment/docker-compose.yaml": `services: { main: { volumes: ["\${HOST_VERIFIER_LOGS_PATH}:\${ENV_VERIFIER_LOGS_PATH}"] } }`,
    }),
  });
  await p.exp();
  expect(await told(p)).toEqual({ apart: "failed reward: no reward", shared: "passed" });
  await p.run(["show", (await p.attempts())["suite/apart"].locator, "--artifacts=saved"]);
  const saved = [...new Bun.Glob("**").scanSync(join(p.root, "saved"))].sort();
  expect(Object.fromEntries(saved.map((path) => [path, p.read(`saved/${path}`)]))).toEqual({
    "app/report.txt": "report\n",
    "built/a/out": "built\n",
    "logs/artifacts/state": "state\n",
    "verifier/test-stdout.txt": "oops\n",
  });

  p.write({ "tasks/apart/tests/test.sh": files["tests/test.sh"] });
  await p.exp(["--replay"]);
  expect(await told(p)).toEqual({
    apart: "passed",
    shared: expect.stringContaining("(unknown) Cannot replay: the task is verified in place"),
  });
});

onDocker(
  "a task's MCP servers and skills reach an agent that takes them, and error one that does not (docker)",
  async () => {
    const taking = `import { taskEquipment } from "niceeval/adapter";
${shellExperiment("s.dockerSandbox()", "", "setup: (sandbox) => note(JSON.stringify(taskEquipment(sandbox))),")}`;
    const p = await harborProject(
      { equipped: task({ ...SUITE.equipped.files, "instruction.md": "echo hello >greeting" }) },
      { "experiments/taking.ts": taking },
    );
    const { problems, receipt } = await p.exp(["--all"]);
    expect(receipt).toMatchObject({ passed: 1, errored: 1 });
    expect(problems).toEqual([expect.stringContaining('which the agent "shell" did not take')]);
    expect(JSON.parse(p.notes()[0])).toEqual({
      skillsDir: "/skills",
      mcpServers: [
        { name: "notes", command: "notes-server", args: ["--quiet"] },
        { name: "search", url: "http://localhost:9000/mcp", transport: "http", headers: { "X-Colour": "is blue" } },
      ],
    });
  },
);

onDocker("the agent and the tests each have the network that the task gives them (docker)", async () => {
  using server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response("open") });
  const fetching = `wget -qO- http://127.0.0.1:${server.port}/`;
  const reach = (toml) =>
    simple(`${fetching} >agent`, {
      "task.toml": toml,
      "tests/test.sh": script(`${fetching} >tests
echo '{"reward": 1, "agent": '$(grep -c open agent)', "tests": '$(grep -c open tests)'}' >/logs/verifier/reward.json`),
    });
  const p = await harborProject(
    {
      open: reach(""),
      closed: reach('[environment]\nnetwork_mode = "no-network"'),
      "agent-closed": reach('[agent]\nnetwork_mode = "allowlist"\nallowed_hosts = ["registry.invalid"]'),
      "tests-open": reach('[environment]\nallow_internet = false\n[verifier]\nnetwork_mode = "public"'),
    },
    { "experiments/e.ts": shellExperiment(`s.dockerSandbox({ network: { allow: ["localhost:${server.port}"] } })`) },
  );
  await p.exp();
  const reached = Object.entries(await p.attempts()).map(([id, { scores }]) => [id, [scores?.agent, scores?.tests]]);
  expect(Object.fromEntries(reached)).toEqual({
    "suite/open": [1, 1],
    "suite/closed": [0, 0],
    "suite/agent-closed": [0, 1],
    "suite/tests-open": [0, 1],
  });
});
