import { join } from "node:path";
import { type Agent, completeEvidenceCoverage } from "../agents/agent.ts";
import type { AttemptPlan } from "../attempt/attempt.ts";
import { noAgent } from "../attempt/no-agent.ts";
import { UserError } from "../model/errors.ts";
import { AGENT_VERSION } from "../model/fingerprint.ts";
import { projectRoot } from "../project/call-site.ts";
import type { Eval } from "../project/define/eval.ts";
import { variablesRead } from "../project/fingerprint/variables.ts";
import { versionNow } from "../project/fingerprint/version.ts";
import type { LoadedExperiment } from "../project/load/modules.ts";
import type { Project } from "../project/load/project.ts";
import type { AttemptOptions, Job } from "../protocol/messages.ts";
import { mergeSandboxes } from "../sandbox/merge.ts";

/** Settles what an eval and an experiment each bring. */
export function combine(
  { config }: Project,
  { id, file, definition: experiment }: LoadedExperiment,
  evalId: string,
  definition: Eval,
): Pick<AttemptPlan, "agent" | "sandbox" | "judge"> {
  const agent = experiment.agent ?? definition.agent ?? noAgent;
  // An experiment that only grades logs leaves the key out. With it, an agent was meant.
  if (agent === noAgent && "agent" in experiment) {
    throw new UserError(`The experiment ${id} names no agent: its \`agent\` is undefined.`, {
      at: { file },
      fix: "Check what it imports: defineExperiment({ agent })",
    });
  }
  const sandbox = mergeSandboxes(definition.sandbox, experiment.sandbox);
  if (!sandbox && agent.kind === "sandbox-agent") {
    throw new UserError(
      `The agent "${agent.name}" works in a sandbox, and neither the experiment ${id} nor the eval ${evalId} has one.`,
      {
        at: { file },
        fix: 'Import localSandbox or dockerSandbox from "niceeval/sandbox", and write: defineExperiment({ agent, sandbox: localSandbox() })',
      },
    );
  }
  const own = typeof definition.judge === "object" ? definition.judge : undefined;
  return { agent, sandbox, judge: [own, experiment.judge, config.judge] };
}

export type PlanOf = (job: Pick<Job, "experimentId" | "evalId" | "solution">) => AttemptPlan;

export function planner(project: Project, options: AttemptOptions): PlanOf {
  const experiments = new Map(project.experiments.map((experiment) => [experiment.id, experiment]));
  const evals = new Map<string, Project["evals"][number]>();
  for (const entry of project.evals) evals.set(entry.id, entry);
  const paths = new Map<string, string>();
  const absolute = (file: string): string => join(projectRoot, file);

  return ({ experimentId, evalId, solution }) => {
    const experiment = experiments.get(experimentId);
    const entry = evals.get(evalId);
    if (!experiment || !entry?.definition) throw new UserError(`The eval ${evalId} of ${experimentId} is not loaded.`);
    const { definition } = entry;
    const { agent, sandbox, judge } = combine(project, experiment, evalId, definition);
    return {
      definition,
      evalFile: paths.getOrInsertComputed(entry.from.file, absolute),
      experimentFile: paths.getOrInsertComputed(experiment.file, absolute),
      experiment: experiment.definition,
      config: project.config,
      agent: options.mode === "validate" ? standIn(definition, solution) : agent,
      sandbox,
      judge,
      options,
      seen: (job) => seenBy(job, agent),
    };
  };
}

/** What a pinned result depends on that shows only as it is made: the variables read, and the version that answered. */
async function seenBy({ replay }: Job, { version }: Agent): Promise<Record<string, string>> {
  if (replay) return { ...variablesRead(), ...replay.seen };
  if (typeof version !== "function") return variablesRead();
  return { [AGENT_VERSION]: await versionNow(version), ...variablesRead() };
}

/** Under `--validate`: an agent whose first turn applies the solution, and whose others do nothing. */
function standIn({ solutions }: Eval, name: string | undefined): Agent {
  let solve = name === undefined ? undefined : solutions?.[name];
  return {
    kind: "agent",
    name: name ?? "nothing",
    evidenceCoverage: completeEvidenceCoverage,
    async send(_, { sandbox }) {
      const once = solve;
      // A task of several steps has a solution for each.
      if (!(once && "everySend" in once)) solve = undefined;
      await once?.(sandbox);
      return { status: "completed", events: [], usage: { inputTokens: 0, outputTokens: 0, costUSD: 0 } };
    },
  };
}
