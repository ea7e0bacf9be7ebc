import type { Fault, Selection } from "../../model/catalog.ts";
import { UserError } from "../../model/errors.ts";
import { isWithin } from "../../model/selector.ts";
import { projectRoot } from "../call-site.ts";
import type { Config } from "../define/config.ts";
import { candidates, type Discovered, discoverEvals, discoverExperiments, misnamedEval } from "./discovery.ts";
import { type Import, type LoadedExperiment, loadConfig, loadEvals, loadExperiments } from "./modules.ts";
import { chooseExperiments, evalsOf, type ProjectEval, requireDistinct, selectEvals, withTags } from "./selection.ts";
import { baseSelectors, withVariants } from "./variants.ts";

export interface ProjectExperiment extends LoadedExperiment {
  evals: ProjectEval[];
}

/** The part of the project that a selection takes. */
export interface Project {
  config: Config;
  experiments: ProjectExperiment[];
  evals: ProjectEval[];
}

export interface Loader {
  import: Import;
  /** Whether files are loaded one at a time. */
  careful: boolean;
  /** Eval files that are known to kill whatever loads them. */
  fatal: Record<string, Fault>;
}

export async function loadProject(selection: Selection, loader: Loader): Promise<Project> {
  async function each<T>(files: Discovered[], load: (file: Discovered) => Promise<T>): Promise<T[]> {
    if (!loader.careful) return Promise.all(files.map(load));
    const loaded: T[] = [];
    for (const file of files) loaded.push(await load(file));
    return loaded;
  }

  const config = await loadConfig(loader.import);
  const evalFiles = discoverEvals(projectRoot);
  const experimentFiles = discoverExperiments(projectRoot);
  const selectors = selection.only === undefined ? selection.experiments : [selection.only];
  const bases = baseSelectors(selectors);
  const only = selection.only && bases[0];
  const wanted = only
    ? experimentFiles.filter(({ id }) => isWithin(only, id))
    : candidates(experimentFiles, bases, "experiments");
  const loaded = (await each(wanted, (file) => loadExperiments(file, loader.import))).flat();
  const chosen = chooseExperiments(loaded, { ...selection, experiments: bases, only }, experimentFiles, evalFiles);
  const experiments = withVariants(chosen, selectors);

  if (evalFiles.length === 0 && !selection.listing) {
    const misnamed = misnamedEval(projectRoot);
    const hint = misnamed ? ` If ${misnamed} is one, rename it.` : "";
    throw new UserError("This project has no evals.", {
      fix: `Each is a file in evals/ whose name ends in .eval.ts.${hint}`,
    });
  }

  const everything = selection.listing || experiments.some(({ definition }) => !Array.isArray(definition.evals));
  const prefixes = everything ? [] : experiments.flatMap(({ definition }) => definition.evals as string[]);
  const selected = candidates(evalFiles, selection.evals, "evals");
  const possible = new Set(candidates(evalFiles, prefixes, "evals"));
  const files = await each(
    selected.filter((file) => possible.has(file)),
    async (file) => {
      const broken = loader.fatal[file.file];
      return broken ? { ...file, evals: [], broken } : loadEvals(file, loader.import);
    },
  );

  const all: ProjectEval[] = [];
  for (const from of files) {
    if (from.broken) all.push({ id: from.id, from, broken: from.broken });
    for (const { id, definition, broken, row } of from.evals) all.push({ id, from, definition, broken, row });
  }
  // One file's ids are distinct already.
  if (files.length > 1)
    requireDistinct(
      all.map(({ id, from }) => ({ id, file: from.file })),
      "eval",
    );
  const known = selection.evals.length > 0 ? [...evalFiles, ...all].map(({ id }) => id) : [];
  const evals = withTags(selectEvals(all, selection, known, selected.length > files.length), selection);
  return {
    config,
    evals,
    experiments: experiments.map((experiment) => ({
      ...experiment,
      evals: evalsOf(experiment, evals, all, evalFiles, selection.evals.length === 0),
    })),
  };
}
