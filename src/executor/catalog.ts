// The loaded project as plain data, with the fingerprints of all that could run.
import type { CatalogExperiment } from "../model/catalog.ts";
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
import type { SentCatalog, SentEval } from "../protocol/sent-catalog.ts";
import { toJson } from "../text/json.ts";
import { pairUp } from "./pairings.ts";

export async function catalogOf(project: Project, request: LoadRequest): Promise<SentCatalog> {
  const { name, maxConcurrency, timeoutMs, telemetry, reporters = [], inputs = [] } = project.config;
  const fileReporters = reporters.filter(isFileReporter);
  const customReporters = reporters.length - fileReporters.length;
  const config = { name, maxConcurrency, timeoutMs, telemetry, fileReporters, customReporters };
  const catalog: SentCatalog = { config, evals: [], experiments: [], ingredients: {}, sources: {} };

  let file: FileParts | undefined;
  catalog.evals = project.evals.map((entry) => {
    const isFirst = entry.from !== file?.from;
    if (!file || isFirst) file = addFile(catalog, entry.from);
    return describeEval(entry, file, isFirst);
  });
  catalog.experiments = await Promise.all(
    project.experiments.map(async (experiment) => {
      const described = describeExperiment(experiment, inputs);
      described.evals = indexesIn(project.evals, experiment.evals);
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

/** `some` is in the order of `all`. */
function indexesIn(all: ProjectEval[], some: ProjectEval[]): number[] {
  const indexes: number[] = [];
  for (let index = 0; index < all.length; index++) if (all[index] === some[indexes.length]) indexes.push(index);
  return indexes;
}

/** An eval file's parts of its evals' fingerprints. */
interface FileParts {
  from: EvalFile;
  source: string;
  rows: string[] | undefined;
}

/** Adds its ingredients and the text of its own files to the catalog. */
function addFile(catalog: SentCatalog, from: EvalFile): FileParts {
  const rows = from.rows?.map(rowHash);
  const { ingredients, closure } = evalIngredients(from, rows);
  const prefix = ownPrefix(from.file);
  for (const { name, hash, text } of closure)
    if (name.startsWith(prefix) && text !== undefined && text.length <= MAX_STORED_SOURCE) catalog.sources[hash] = text;
  const source = nameOf(ingredients);
  catalog.ingredients[source] = ingredients;
  return { from, source, rows };
}

function describeEval(
  { id, from, definition, broken, row }: ProjectEval,
  { source, rows }: FileParts,
  isFirstOfFile: boolean,
): SentEval {
  return {
    id,
    file: isFirstOfFile ? from.file : undefined,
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
    source: isFirstOfFile ? source : undefined,
    row: row === undefined ? undefined : rows?.[row],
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
