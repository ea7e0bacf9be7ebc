// The loaded project as plain data, with the fingerprints of all that could run.
import type { Catalog, CatalogEval, CatalogExperiment } from "../model/catalog.ts";
import { contentHash, type Ingredients } from "../model/hash.ts";
import { expectRunOf } from "../platform/tuning.ts";
import { isScoreEval } from "../project/define/eval.ts";
import { isFileReporter } from "../project/define/reporters.ts";
import type { SourceFile } from "../project/fingerprint/closure.ts";
import { evalIngredients, rowHash } from "../project/fingerprint/eval-ingredients.ts";
import { experimentIngredients } from "../project/fingerprint/experiment-ingredients.ts";
import type { EvalFile } from "../project/load/modules.ts";
import type { Project, ProjectExperiment } from "../project/load/project.ts";
import type { ProjectEval } from "../project/load/selection.ts";
import type { LoadRequest } from "../protocol/messages.ts";
import { toJson } from "../text/json.ts";
import { pairUp } from "./pairings.ts";

const MAX_STORED_SOURCE = 1024 * 1024;

export async function catalogOf(project: Project, { pair, options, selection }: LoadRequest): Promise<Catalog> {
  const { name, maxConcurrency, timeoutMs, telemetry, reporters = [], inputs = [] } = project.config;
  const fileReporters = reporters.filter(isFileReporter);
  const customReporters = reporters.length - fileReporters.length;
  const config = { name, maxConcurrency, timeoutMs, telemetry, fileReporters, customReporters };
  const catalog: Catalog = { config, evals: [], experiments: [], ingredients: {}, sources: {} };

  function keep(ingredients: Ingredients, closure: SourceFile[]): string {
    for (const { hash, text } of closure)
      if (text !== undefined && text.length <= MAX_STORED_SOURCE) catalog.sources[hash] = text;
    const hash = contentHash(JSON.stringify(Object.entries(ingredients).sort()));
    catalog.ingredients[hash] = ingredients;
    return hash;
  }

  const sources = new Map<EvalFile, string>();
  for (const from of new Set(project.evals.map(({ from }) => from))) {
    const { ingredients, closure } = await evalIngredients(from);
    sources.set(from, keep(ingredients, closure));
  }
  catalog.evals = project.evals.map((entry) => describeEval(entry, sources.get(entry.from) as string));

  const indexes = new Map(project.evals.map((entry, index) => [entry, index]));
  catalog.experiments = await Promise.all(
    project.experiments.map(async (experiment) => {
      const described = describeExperiment(experiment, inputs);
      described.evals = experiment.evals.map((entry) => indexes.get(entry) as number);
      if (selection.listing) return described;
      const { ingredients, closure } = experimentIngredients(experiment, pair ? described.inputs : [], options.strict);
      described.code = contentHash(closure.map(({ hash }) => hash).join());
      if (pair)
        await pairUp(project, experiment, options, described, (more) => keep({ ...ingredients, ...more }, closure));
      return described;
    }),
  );
  expectRunOf(catalog);
  return catalog;
}

function describeEval({ id, from, definition, broken, row }: ProjectEval, source: string): CatalogEval {
  return {
    id,
    file: from.file,
    description: definition?.description,
    tags: definition?.tags as string[] | undefined,
    environment: definition?.environment,
    scored: (definition && isScoreEval(definition)) || undefined,
    attemptCount: definition?.attempts,
    expectFail: definition?.expectFail,
    metadata: definition?.metadata,
    unloaded: broken && true,
    timeoutMs: definition?.timeoutMs,
    agentTimeoutMs: definition?.agentTimeoutMs,
    solutions: definition?.solutions && Object.keys(definition.solutions),
    broken,
    source,
    row: row === undefined ? undefined : rowHash(from.rows?.[row]),
  };
}

function describeExperiment({ id, file, definition }: ProjectExperiment, inputs: readonly string[]): CatalogExperiment {
  const { description, labels, model, reasoningEffort, flags, passRate, earlyExit, minPassRate, maxErrorRate, budget } =
    definition;
  return {
    id,
    file,
    config: {
      description,
      labels: labels && Object.fromEntries(Object.entries(labels).map(([key, value]) => [key, String(value)])),
      agent: definition.agent?.name,
      model,
      reasoningEffort,
      flags: flags && JSON.parse(toJson(flags)),
      attempts: definition.attempts ?? definition.runs,
      passRate,
      earlyExit,
      minPassRate,
      maxErrorRate,
      budget,
    },
    timeoutMs: definition.timeoutMs,
    agentTimeoutMs: definition.agentTimeoutMs,
    spread: definition.spread,
    maxConcurrency: definition.sandboxReuse ? 1 : definition.maxConcurrency,
    hasHooks: Boolean(definition.setup ?? definition.teardown),
    inputs: [...inputs, ...(definition.inputs ?? [])],
    evals: [],
    paired: [],
    pairings: [],
  };
}
