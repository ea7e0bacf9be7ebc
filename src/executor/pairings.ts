import type { Agent } from "../agents/agent.ts";
import { noAgent } from "../attempt/no-agent.ts";
import type { CatalogExperiment, Pairing } from "../model/catalog.ts";
import { messageOf, UserError } from "../model/errors.ts";
import { AGENT_VERSION, joinSetup } from "../model/fingerprint.ts";
import { contentHash, type Ingredients, nameOf } from "../model/hash.ts";
import type { Eval } from "../project/define/eval.ts";
import { faultOf } from "../project/fault.ts";
import { askVersion } from "../project/fingerprint/version.ts";
import type { Project, ProjectExperiment } from "../project/load/project.ts";
import { errorFrom } from "../protocol/caller.ts";
import type { LoadRequest } from "../protocol/messages.ts";
import { judgeIngredients, resolveJudge } from "../scoring/judge/settings.ts";
import { mask } from "../secrets/mask.ts";
import { tell } from "./channel.ts";
import { combine } from "./plans.ts";

/**
 * Fills in how an experiment meets each of its evals, and gives the ingredients of those pairings by name. Whatever would
 * make every attempt fail, such as a judge with no model or an application that is not up, throws here, before anything
 * is paid for.
 */
export async function pairUp(
  project: Project,
  experiment: ProjectExperiment,
  { options: { mode, offline }, dry }: LoadRequest,
  described: CatalogExperiment,
  common: Ingredients,
): Promise<Record<string, Ingredients>> {
  const setups: Record<string, Ingredients> = {};
  const hasInputs = described.inputs.some((glob) => !glob.startsWith("!"));

  async function pairing(evalId: string, definition: Eval): Promise<Pairing> {
    const { agent, sandbox, judge } = combine(project, experiment, evalId, definition);
    if (definition.judge) resolveJudge(judge, offline);
    if (offline && mode === "run" && agent !== noAgent && !(typeof agent.gateway === "object" && agent.gateway.reuse)) {
      throw new UserError(`--offline needs recordings, and the agent "${agent.name}" reuses none.`, {
        at: { file: experiment.file },
        fix: "Give it gateway: { reuse: true }, and run once without --offline.",
      });
    }
    const version = mode === "run" ? await versionOf(agent, experiment) : undefined;
    if (agent === experiment.definition.agent) described.config.agentVersion = version;
    const upstream = typeof agent.gateway === "object" ? agent.gateway.upstream : undefined;
    const ingredients = {
      ...common,
      ...(await sandbox?.ingredients(definition.environment, (message) => tell({ type: "progress", message }), {
        dry,
      })),
      ...(await agent.ingredients?.()),
      ...(upstream !== undefined && { "gateway upstream": mask(upstream) }),
      agent: agent.name,
    };
    const judging = judgeIngredients(judge);
    const setup = joinSetup({
      agent: nameOf(ingredients),
      version: version === undefined ? "" : contentHash(version),
      judge: Object.keys(judging).length > 0 ? nameOf(judging) : "",
    });
    setups[setup] = { ...ingredients, ...judging, ...(version !== undefined && { [AGENT_VERSION]: version }) };
    return {
      setup,
      // A replay asks for no version, and takes that of its recording.
      pinned: agent.version === undefined ? hasInputs : version !== undefined || mode === "replay",
      sandboxed: sandbox !== undefined,
      traced: Boolean(agent.tracing),
      hasTeardown: Boolean(definition.teardown ?? agent.teardown ?? sandbox),
    };
  }

  const numbers = new Map<unknown, number>();
  const numberOf = (thing: unknown): number => numbers.getOrInsert(thing, numbers.size);
  const indexes = new Map<string, number>();
  const pairings: Promise<Pairing>[] = [];
  described.paired = experiment.evals.map(({ id, definition }) => {
    if (!definition) return -1;
    const { agent, sandbox, environment, judge, teardown } = definition;
    const plain = !(agent ?? sandbox ?? environment ?? judge ?? teardown);
    const key = plain ? "" : JSON.stringify([numberOf(agent), numberOf(sandbox), environment, judge, !teardown]);
    return indexes.getOrInsertComputed(key, () => pairings.push(pairing(id, definition)) - 1);
  });
  described.pairings = await Promise.all(pairings);
  return setups;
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
