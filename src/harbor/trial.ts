// One attempt at a task: its container is furnished, and then each step is sent and verified.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { equip, isEquipmentTaken, type TaskEquipment } from "../agents/equipment.ts";
import { type AttemptSandboxes, sandboxesOf } from "../attempt/sandbox/attempt-sandboxes.ts";
import { outputOf } from "../attempt/sandbox/output.ts";
import { untimed } from "../attempt/sandbox/untimed.ts";
import type { TestContext } from "../attempt/test-context.ts";
import { UserError } from "../model/errors.ts";
import type { SandboxProvider } from "../sandbox/provider.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { hostEntries, upload } from "../sandbox/transfer.ts";
import { type EnvironmentConfig, unsupported } from "./config.ts";
import { awaitHealth, type Container, setUpContainer, withNetwork } from "./container.ts";
import { grade } from "./grade.ts";
import { serviceOf } from "./handover.ts";
import { meetsMinimum } from "./reward.ts";
import { scriptFolder } from "./script-folder.ts";
import { programNamesIn, watchForTampering } from "./tampering.ts";
import type { Step, Task } from "./task.ts";
import { resolveHeaders, resolveVariables } from "./variables.ts";
import { clearTests, notVerified, type StepResult, type Tests, verifyStep } from "./verifier.ts";

/** For what a step does before and after its send, apart from its tests: scripts, healthchecks and a verifier's image. */
const SETUP_LIMIT_MS = 3 * 60 * 60_000;

interface Trial {
  container: Container;
  /** For each step. */
  tests: Tests[];
  /** The step that is being sent. */
  step?: Step;
}

const trials = new WeakMap<Sandbox, Trial>();

/** All that can go wrong before the agent is paid for goes wrong here. */
export async function setUp(task: Task, verifiers: (SandboxProvider | undefined)[], sandbox: Sandbox): Promise<void> {
  const sandboxes = sandboxesOf(sandbox);
  const { attempt, sends, machine } = sandboxes;
  sends.isHarborTask = true;
  const tests = task.steps.map(({ verifier }, index): Tests => {
    const layers = verifier.tests.flatMap((folder) => scriptFolder(task.folder, folder, "/tests", "test.sh"));
    const entries = [...new Map(layers.map((entry) => [entry.path, entry])).values()];
    return { entries, env: resolveVariables(verifier.env, task.hostVariables), provider: verifiers[index] };
  });
  for (const { service } of task.steps.flatMap((step) => [...step.artifacts, ...step.verifier.collect])) {
    serviceOf(machine, service);
  }
  if (hasEquipment(task.config.environment) && usesAgent(sandboxes)) equip(sandbox, equipmentOf(task));

  const container = await setUpContainer(attempt, { sandbox, machine }, task.environment);
  const { healthcheck } = task.config.environment;
  if (healthcheck)
    await untimed(attempt, "The healthcheck", SETUP_LIMIT_MS, awaitHealth(container, healthcheck, attempt.signal));
  await becomeUser(container, task.config.agent.user);
  trials.set(sandbox, { container, tests });
}

const usesAgent = ({ attempt }: AttemptSandboxes): boolean =>
  attempt.plan.options.mode === "run" && !attempt.job.replay;
const hasEquipment = ({ mcp_servers, skills_dir }: EnvironmentConfig): boolean =>
  mcp_servers.length > 0 || !!skills_dir;

function equipmentOf({ config, hostVariables }: Task): TaskEquipment {
  const { mcp_servers, skills_dir } = config.environment;
  const mcpServers = mcp_servers.map(({ name, transport, command = "", args, url = "", headers }) =>
    transport === "stdio"
      ? { name, command, args }
      : {
          name,
          url,
          headers: resolveHeaders(headers, hostVariables),
          transport: transport === "sse" ? ("sse" as const) : ("http" as const),
        },
  );
  return { mcpServers, skillsDir: skills_dir };
}

async function becomeUser({ machine: { users }, imageUser }: Container, user = imageUser): Promise<void> {
  if (users?.current !== user) await users?.use(user);
}

export async function runSteps(task: Task, t: TestContext): Promise<void> {
  const sandboxes = sandboxesOf(t.sandbox);
  const { attempt, assertions } = sandboxes;
  const trial = trials.get(t.sandbox) as Trial;
  const { container } = trial;
  const results: StepResult[] = [];
  // One step's agent could replace a program that only a later step's tests run.
  const programs = programNamesIn(trial.tests.flatMap(({ entries }) => entries));

  for (const [index, step] of task.steps.entries()) {
    const limit = SETUP_LIMIT_MS + step.verifier.timeoutMs;
    // A replay needs nothing of the agent's container.
    if (step.name !== undefined && !attempt.job.replay) {
      const problem = await untimed(
        attempt,
        "Preparing a step",
        limit,
        prepareStep(sandboxes, container, step, task.steps[index - 1]),
      );
      if (problem) {
        results.push(notVerified("a step could not start", problem));
        break;
      }
    }

    trial.step = step;
    const isInPlace = !step.verifier.environment && !attempt.job.replay;
    const findTampering = isInPlace ? await watchForTampering(container, programs, step.instruction) : undefined;
    // Each step is a new conversation.
    const session = index === 0 ? t : t.newSession();
    const { timeoutMs, network } = step.agent;
    const turn = await withNetwork(container, network, () => session.send({ text: step.instruction, timeoutMs }));
    // An agent that gave up or crashed is graded like any other, on what it left.
    if (turn.status !== "completed") t.log(`The agent's turn ended as ${turn.status}.`);
    if (hasEquipment(task.config.environment) && usesAgent(sandboxes) && !isEquipmentTaken(t.sandbox)) {
      throw unsupported(
        `The task brings MCP servers or skills, which the agent "${attempt.plan.agent.name}" did not take.`,
        'Use a built-in coding agent, or have the adapter call taskEquipment(sandbox), from "niceeval/adapter".',
      );
    }

    const tests = trial.tests[index] as Tests;
    const result = await untimed(
      attempt,
      "Verifying",
      limit,
      verifyStep(sandboxes, container, step, tests, findTampering),
    );
    results.push(result);
    if (!result.rewards || !meetsMinimum(result.rewards, step.minReward)) break;
  }
  grade(assertions, task, results);
}

/** Gives what kept it from starting, if that may be the doing of an earlier step's agent. */
async function prepareStep(
  { attempt }: AttemptSandboxes,
  container: Container,
  step: Step,
  previous: Step | undefined,
): Promise<string | undefined> {
  const { sandbox, machine } = container;
  // The agent must not find the tests of the step before.
  if (previous && !previous.verifier.environment) await clearTests(container, true);
  await becomeUser(container, step.agent.user);
  const files = join(step.folder, "workdir");
  if (existsSync(files)) await upload(machine, hostEntries(files, machine.workdir), { root: true });
  try {
    if (existsSync(join(files, "setup.sh"))) await sandbox.runShell("bash ./setup.sh", { check: true });
    if (step.healthcheck) await awaitHealth(container, step.healthcheck, attempt.signal);
    return undefined;
  } catch (error) {
    if (previous && error instanceof UserError && error.code === "command-failed") return error.message;
    throw error;
  }
}

/** Under `--validate`: runs the solution of the step that is being sent. */
export async function solve(task: Task, sandbox: Sandbox): Promise<void> {
  const { container, step } = trials.get(sandbox) as Trial;
  await upload(container.machine, scriptFolder(task.folder, step?.solution as string, "/solution", "solve.sh"), {
    root: true,
  });
  const env = { DEBIAN_FRONTEND: "noninteractive", ...resolveVariables(task.config.solution.env, task.hostVariables) };
  const result = await sandbox.runShell("/solution/solve.sh", { env, check: false });
  if (result.exitCode === 0) return;
  const message = `solve.sh exited with code ${result.exitCode}.\n${outputOf(result)}`.trim();
  sandboxesOf(sandbox).attempt.diagnostic({ code: "solution-failed", level: "warning", message });
}
