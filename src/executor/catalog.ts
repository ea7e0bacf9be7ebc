// The loaded project as plain data, with the fingerprints of all that could run.
import type { Catalog, CatalogEval, CatalogExperiment } from "../model/catalog.ts";
import { contentHash, nameOf } from "../model/hash.ts";
import { isScoreEval } from "../project/define/eval.ts";
import { isFileReporter } from "../project/define/reporters.ts";
import { MAX_STORED_SOURCE } from "../project/fingerprint/closure.ts";
import { configHash } from "../project/fingerprint/config-hash.ts";
import { evalIngredients, rowHash } from "../project/fingerprint/eval-ingredients.ts";
import { experimentIngredients } from "../project/fingerprint/experiment-ingredients.ts";
import { ownPrefix } from "../project/load/discovery.ts";
import type { EvalFile } from "../project/load/modules.ts";
import type { Project, ProjectExperiment } from "../project/load/project.ts";
import type { ProjectEval } from "../project/load/selection.ts";
import type { LoadRequest } from "../protocol/messages.ts";
import { toJson } from "../text/json.ts";
import { pairUp } from "./pairings.ts";

export async function catalogOf(project: Project, request: LoadRequest): Promise<Catalog> {
  const { name, maxConcurrency, timeoutMs, telemetry, reporters = [], inputs = [] } = project.config;
  const fileReporters = reporters.filter(isFileReporter);
  const customReporters = reporters.length - fileReporters.length;
  const config = { name, maxConcurrency, timeoutMs, telemetry, fileReporters, customReporters };
  const catalog: Catalog = { config, evals: [], experiments: [], ingredients: {}, sources: {} };

  const files = new Map<EvalFile, { source: string; rows?: string[] }>();
  for (const from of new Set(project.evals.map(({ from }) => from))) {
    const rows = from.rows?.map(rowHash);
    const { ingredients, closure } = evalIngredients(from, rows);
    const prefix = ownPrefix(from.file);
    for (const { name, hash, text } of closure)
      if (name.startsWith(prefix) && text !== undefined && text.length <= MAX_STORED_SOURCE)
        catalog.sources[hash] = text;
    const source = nameOf(ingredients);
    catalog.ingredients[source] = ingredients;
    files.set(from, { source, rows });
  }
  catalog.evals = project.evals.map((entry) => {
    const { source = "", rows } = files.get(entry.from) ?? {};
    return describeEval(entry, source, rows?.[entry.row ?? -1]);
  });

  const indexes = new Map<ProjectEval, number>();
  for (const entry of project.evals) indexes.set(entry, indexes.size);
  catalog.experiments = await Promise.all(
    project.experiments.map(async (experiment) => {
      const described = describeExperiment(experiment, inputs);
      described.evals = experiment.evals.map((entry) => indexes.get(entry) as number);
      if (request.selection.listing) return described;
      const { ingredients, closure } = experimentIngredients(experiment);
      described.code = contentHash(closure.map(({ hash }) => hash).join());
      if (request.pair)
        Object.assign(catalog.ingredients, await pairUp(project, experiment, request, described, ingredients));
      return described;
    }),
  );
  catalog.config.hash = configHash(project.config);
  return catalog;
}

function describeEval(
  { id, from, definition, broken }: ProjectEval,
  source: string,
  row: string | undefined,
): CatalogEval {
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
    row,
  };
}

function describeExperiment(
  { id, file, variantOf, definition }: ProjectExperiment,
  inputs: readonly string[],
): CatalogExperiment {
  const { description, labels, model, reasoningEffort, flags, passRate, earlyExit, minPassRate, maxErrorRate, budget } =
    definition;
  return {
    id,
    file,
    variantOf,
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
