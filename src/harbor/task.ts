// A task's folder, read and checked, with each step's settings worked out.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { projectPath } from "../project/call-site.ts";
import {
  type ArtifactConfig,
  type EnvironmentConfig,
  type Healthcheck,
  type NetworkKeys,
  readConfig,
  type StepConfig,
  type TaskConfig,
  unsupported,
} from "./config.ts";

export const COMPOSE_FILE = "docker-compose.yaml";
export const ARTIFACTS_FOLDER = "/logs/artifacts";

/** A container, and the folder that defines it. */
export interface Environment {
  config: EnvironmentConfig;
  folder: string;
  /** Its image has /tests in it, so they are not uploaded. */
  holdsTests: boolean;
}

/** One instruction and its tests. A task without `[[steps]]` has one, with no name. */
export interface Step {
  name: string | undefined;
  /** The task's folder, or the step's own. */
  folder: string;
  instruction: string;
  /** What its agent is given besides. */
  start: { config: EnvironmentConfig; folders: string[] };
  agent: { timeoutMs: number | undefined; user: string | undefined; network: NetworkKeys };
  verifier: {
    timeoutMs: number;
    user: string | undefined;
    network: NetworkKeys;
    env: Record<string, string>;
    /** Uploaded to /tests, one over the other. */
    tests: string[];
    /** Absent where the tests run in the agent's container. */
    environment: Environment | undefined;
    collect: TaskConfig["verifier"]["collect"];
  };
  artifacts: ArtifactConfig[];
  /** The folder that holds its solve.sh. */
  solution: string | undefined;
  healthcheck: Healthcheck | undefined;
  minReward: StepConfig["min_reward"];
}

export interface Task {
  folder: string;
  config: TaskConfig;
  environment: Environment;
  steps: Step[];
  /** The names of the host's environment variables that it may read. */
  hostVariables: readonly string[];
}

export const hasBuild = (folder: string): boolean =>
  ["Dockerfile", COMPOSE_FILE].some((name) => existsSync(join(folder, name)));

const lacks = (path: string): Error => unsupported(`There is no ${projectPath(path)}.`);

function read(path: string): Buffer {
  if (!existsSync(path)) throw lacks(path);
  return readFileSync(path);
}

export function readTask(folder: string, hostVariables: readonly string[] = []): Task {
  const file = join(folder, "task.toml");
  const config = readConfig(read(file), projectPath(file));
  const environment = { config: config.environment, folder: join(folder, "environment"), holdsTests: false };
  if (!config.environment.docker_image && !hasBuild(environment.folder)) {
    throw unsupported(
      `${projectPath(folder)} has no environment/Dockerfile, environment/${COMPOSE_FILE} or docker_image.`,
    );
  }
  const task = { folder, config, environment, hostVariables };
  const steps = config.steps.length > 0 ? config.steps.map((step) => stepOf(task, step)) : [stepOf(task, undefined)];
  return { ...task, steps };
}

type TaskHead = Omit<Task, "steps">;

function stepOf(task: TaskHead, own: StepConfig | undefined): Step {
  const { agent, verifier } = task.config;
  const folder = own ? join(task.folder, "steps", own.name) : task.folder;
  if (existsSync(join(folder, "trajectory.json"))) {
    throw unsupported(`niceeval cannot start an agent from ${projectPath(join(folder, "trajectory.json"))}.`);
  }
  const instruction = withoutCanary(new TextDecoder().decode(read(join(folder, "instruction.md"))));

  const environment = verifierEnvironment(task, own, folder);
  const testFolders = [...new Set([task.folder, folder])].map((parent) => join(parent, "tests"));
  const tests = environment?.holdsTests ? [] : testFolders.filter(existsSync);
  if (!environment?.holdsTests && !tests.some((each) => existsSync(join(each, "test.sh")))) {
    throw lacks(join(folder, "tests/test.sh"));
  }

  const solution = [folder, task.folder].map((parent) => join(parent, "solution")).find(existsSync);
  const agentSeconds = own?.agent.timeout_sec ?? agent.timeout_sec;
  const artifacts = [...task.config.artifacts, ...(own?.artifacts ?? [])];
  const hasUsual = artifacts.some(
    ({ source, service }) => service === "main" && join(source, ".") === ARTIFACTS_FOLDER,
  );
  const collect = [...verifier.collect, ...(own?.verifier.collect ?? [])];
  const sidecar = [...artifacts, ...collect].find(({ service }) => service !== "main");
  if (sidecar && !existsSync(join(task.environment.folder, COMPOSE_FILE))) {
    throw unsupported(
      `${projectPath(task.folder)} names the service "${sidecar.service}", and has no ${COMPOSE_FILE}.`,
    );
  }
  return {
    name: own?.name,
    folder,
    instruction,
    start: { config: task.environment.config, folders: [task.environment.folder, join(folder, "workdir")] },
    agent: {
      timeoutMs: agentSeconds && agentSeconds * 1000,
      user: own?.agent.user ?? agent.user,
      network: own?.agent.network_mode ? own.agent : agent,
    },
    verifier: {
      timeoutMs: (own?.verifier ?? verifier).timeout_sec * 1000,
      user: own?.verifier.user ?? verifier.user,
      network: own?.verifier.network_mode ? own.verifier : verifier,
      env: { ...verifier.env, ...own?.verifier.env },
      tests,
      environment,
      collect,
    },
    artifacts: hasUsual ? artifacts : [{ source: ARTIFACTS_FOLDER, exclude: [], service: "main" }, ...artifacts],
    solution: solution && existsSync(join(solution, "solve.sh")) ? solution : undefined,
    healthcheck: own?.healthcheck,
    minReward: own?.min_reward,
  };
}

/** The nearest `tests/` that defines an image gives it. Without one, the tests get another container like the agent's. */
function verifierEnvironment(task: TaskHead, own: StepConfig | undefined, stepFolder: string): Environment | undefined {
  const levels = [
    ...(own ? [{ ...own.verifier, folder: join(stepFolder, "tests") }] : []),
    { ...task.config.verifier, folder: join(task.folder, "tests") },
  ];
  const deciding = levels.find(({ environment_mode, environment }) => environment_mode ?? environment);
  if (!deciding || deciding.environment_mode === "shared") return undefined;
  const config = levels.find(({ environment }) => environment)?.environment ?? task.config.environment;
  const source = levels.find(({ environment, folder }) => environment?.docker_image ?? hasBuild(folder));
  if (source) {
    return {
      config: { ...config, docker_image: source.environment?.docker_image },
      folder: source.folder,
      holdsTests: true,
    };
  }
  return { ...task.environment, config: { ...config, docker_image: task.config.environment.docker_image } };
}

/** A benchmark marks its files with a comment, so that they can be kept out of training data. The agent is not shown it. */
function withoutCanary(text: string): string {
  const lines = text.split(/\r\n?|\n/);
  const afterMarks = lines.findIndex((line) => !/^(<!--.*-->|#.*)$/.test(line.trim()) || !/canary/i.test(line));
  const start = lines.findIndex((line, index) => afterMarks >= 0 && index >= afterMarks && line.trim() !== "");
  return start < 0 ? "" : lines.slice(start).join("\n");
}
