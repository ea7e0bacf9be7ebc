import type { Agent } from "../agents/agent.ts";
import type { CatalogExperiment, Pairing } from "../model/catalog.ts";
import { messageOf, UserError } from "../model/errors.ts";
import type { Ingredients } from "../model/hash.ts";
import type { Eval } from "../project/define/eval.ts";
import { faultOf } from "../project/fault.ts";
import type { Project, ProjectExperiment } from "../project/load/project.ts";
import { errorFrom } from "../protocol/caller.ts";
import type { AttemptOptions } from "../protocol/messages.ts";
import { written } from "../scoring/finding.ts";
import { judgeIngredients, resolveJudge } from "../scoring/judge/settings.ts";
import { tell } from "./channel.ts";
import { combine } from "./plans.ts";

const VERSION_TIMEOUT_MS = 30_000;

/**
 * Fills in how an experiment meets each of its evals. Whatever would make every attempt fail, such as a judge with no
 * model or an application that is not up, throws here, before anything is paid for.
 */
export async function pairUp(
  project: Project,
  experiment: ProjectExperiment,
  { mode }: AttemptOptions,
  described: CatalogExperiment,
  fingerprint: (ingredients: Ingredients) => string,
): Promise<void> {
  async function pairing(evalId: string, definition: Eval): Promise<Pairing> {
    const { agent, sandbox, judge } = combine(project, experiment, evalId, definition);
    if (definition.judge) resolveJudge(judge);
    const version = mode === "run" ? await versionOf(agent, experiment) : undefined;
    if (agent === experiment.definition.agent) described.config.agentVersion = version;
    const image =
      mode === "replay"
        ? undefined
        : sandbox?.ingredients(definition.environment, (message) => tell({ type: "progress", message }));
    return {
      setup: fingerprint({
        ...(await image),
        ...(await agent.ingredients?.()),
        ...judgeIngredients(judge),
        ...(version !== undefined && { "agent version": version }),
        agent: agent.name,
      }),
      pinned: version !== undefined || (agent.version === undefined && described.inputs.length > 0),
      sandboxed: sandbox !== undefined,
      traced: Boolean(agent.tracing),
      hasTeardown: Boolean(definition.teardown ?? agent.teardown ?? sandbox),
    };
  }

  const numbers = new Map<unknown, number>();
  const numberOf = (thing: unknown): number => numbers.getOrInsert(thing, numbers.size);
  const indexes = new Map<string, number>();
  for (const { id, definition } of experiment.evals) {
    if (!definition) {
      described.paired.push(-1);
      continue;
    }
    const { agent, sandbox, environment, judge, teardown } = definition;
    const plain = !(agent ?? sandbox ?? environment ?? judge ?? teardown);
    const key = plain ? "" : JSON.stringify([numberOf(agent), numberOf(sandbox), environment, judge, !teardown]);
    if (!indexes.has(key)) indexes.set(key, described.pairings.push(await pairing(id, definition)) - 1);
    described.paired.push(indexes.get(key) as number);
  }
}

const versions = new WeakMap<Agent, Promise<string>>();

async function versionOf(agent: Agent, { id, definition }: ProjectExperiment): Promise<string | undefined> {
  if (typeof agent.version !== "function") return agent.version;
  const ask = agent.version;
  try {
    return await versions.getOrInsertComputed(agent, () => askVersion(ask));
  } catch (error) {
    const fault = faultOf(error);
    const message = `The agent "${agent.name}" could not tell its version. ${fault.message}`;
    if (!definition.setup) throw errorFrom({ ...fault, message });
    // Its `setup` may be what starts the application.
    tell({
      type: "warning",
      message: `Nothing is reused in ${id}, since its agent's version is asked before \`setup\` runs: ${messageOf(error)}`,
    });
    return undefined;
  }
}

async function askVersion(ask: () => string | Promise<string>): Promise<string> {
  const late = new Promise<never>((_, reject) => {
    const fix = "Check that the application is up, and that `version` returns.";
    const giveUp = (): void => reject(new UserError(`No answer came within ${VERSION_TIMEOUT_MS / 1000} s.`, { fix }));
    setTimeout(giveUp, VERSION_TIMEOUT_MS).unref();
  });
  const version = await Promise.race([ask(), late]);
  if (typeof version === "string" && version !== "") return version;
  throw new UserError(`\`version\` returned ${written(version)}.`, {
    fix: "Return text that changes whenever the deployment does.",
  });
}
