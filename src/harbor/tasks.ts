import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { basename, join, relative } from "node:path";
import * as z from "zod";
import type { TestContext } from "../attempt/test-context.ts";
import { messageOf, UserError } from "../model/errors.ts";
import { keyEnvField, parse, strict } from "../model/parse.ts";
import { projectPath } from "../project/call-site.ts";
import { type Eval, type EvalSet, makeEvalSet } from "../project/define/eval.ts";
import { projectFile } from "../project/files.ts";
import { hashPath } from "../project/fingerprint/hash-path.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { PATH_RULE } from "../text/path-rule.ts";
import { unsupported } from "./config.ts";
import { providerFor } from "./provider.ts";
import { readTask, type Task } from "./task.ts";
import { hostSettings } from "./variables.ts";

/** What an attempt may take besides its sends, chiefly to set its agent up. */
const SETUP_MS = 10 * 60_000;
const DEEPEST = 8;

/**
 * One eval for each task in Harbor's format under `folder`, named by its path there. A task that cannot be run as it
 * is written errors, and the others run.
 *
 * @example
 * export default harborTasks("terminal-bench");
 */
export function harborTasks(
  folder: string | URL,
  options: {
    /** Your environment variables that a task may read with `${NAME}`. It can read no other. */
    env?: string[];
  } = {},
): EvalSet {
  if (!(folder instanceof URL) && (typeof folder !== "string" || folder === "")) {
    throw new UserError("harborTasks() needs the path of a folder of tasks.");
  }
  const { env = [] } = parse(strict({ env: z.array(keyEnvField.unwrap()).optional() }), options, "harborTasks");
  const root = projectFile(folder).path;
  const folders = isFolder(root) ? findTasks(root, 0) : [];
  if (folders.length === 0) {
    throw new UserError(
      `harborTasks: there is no ${isFolder(root) ? "task.toml under" : "folder"} ${projectPath(root)}.`,
      {
        fix: PATH_RULE,
      },
    );
  }

  const definitions = new Map<string, Eval>();
  const broken = new Map<string, UserError>();
  const rows = folders.flatMap((path) => {
    const id = relative(root, path) || basename(root);
    try {
      const definition = evalOf(readTask(path, env));
      const row = {
        id,
        files: hashPath(path),
        variables: hostSettings(readFileSync(join(path, "task.toml"), "utf8"), env),
      };
      definitions.set(id, definition);
      return [row];
    } catch (error) {
      broken.set(id, error instanceof UserError ? error : unsupported(`${projectPath(path)}: ${messageOf(error)}`));
      return [];
    }
  });
  const set = makeEvalSet(rows, { id: ({ id }) => id }, ({ id }) => definitions.get(id) as Eval);
  set.dataset = root;
  for (const [id, error] of broken) set.broken.set(id, error);
  return set;
}

const isFolder = (path: string): boolean => statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;

/** A folder with an instruction and no task.toml is a task too, so that it is reported and not passed over. */
function findTasks(folder: string, depth: number): string[] {
  if (["task.toml", "instruction.md"].some((name) => existsSync(join(folder, name)))) return [folder];
  const names = depth < DEEPEST ? readdirSync(folder).filter((name) => !/^(\.|node_modules$)/.test(name)) : [];
  const inner = names.sort().map((name) => join(folder, name));
  return inner.filter(isFolder).flatMap((each) => findTasks(each, depth + 1));
}

function evalOf(task: Task): Eval {
  const { config, steps } = task;
  const trial = (): Promise<typeof import("./trial.ts")> => import("./trial.ts");
  const verifiers = steps.map(({ verifier: { environment } }) => environment && providerFor(environment, task));
  const oracle = async (sandbox: Sandbox): Promise<void> => (await trial()).solve(task, sandbox);
  const agentMs = steps.reduce((sum, { agent }) => sum + (agent.timeoutMs ?? Number.NaN), 0);
  const tags = [config.metadata.tags, config.task?.keywords].flat().filter((tag) => typeof tag === "string");
  const isPlain = (entry: [string, unknown]): entry is [string, string | number | boolean] =>
    /string|boolean/.test(typeof entry[1]) || Number.isFinite(entry[1]);
  return {
    description: config.task?.description || undefined,
    tags: [...new Set(tags)],
    metadata: Object.fromEntries(Object.entries(config.metadata).filter(isPlain)),
    timeoutMs: Number.isNaN(agentMs) ? undefined : Math.min(agentMs + SETUP_MS, 2 ** 31 - 1),
    sandbox: providerFor(task.environment, task),
    solutions: steps.every(({ solution }) => solution)
      ? { oracle: Object.assign(oracle, { everySend: true }) }
      : undefined,
    setup: async (sandbox) => (await trial()).setUp(task, verifiers, sandbox),
    test: async (t) => (await trial()).runSteps(task, t as TestContext),
  };
}
