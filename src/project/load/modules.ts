// Imports the project's files, and reads their default exports.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { type Fault, slowLoad } from "../../model/catalog.ts";
import { UserError } from "../../model/errors.ts";
import { errorFrom } from "../../protocol/caller.ts";
import { projectRoot } from "../call-site.ts";
import { type Config, defineConfig } from "../define/config.ts";
import { type Eval, EvalSet, isEval } from "../define/eval.ts";
import { type Experiment, isExperiment } from "../define/experiment.ts";
import { faultOf } from "../fault.ts";
import { noteVariables } from "../fingerprint/variables.ts";
import { CONFIG_FILE } from "../root.ts";
import type { Discovered } from "./discovery.ts";
import { missingExport } from "./import-fault.ts";
import { prepareResolution } from "./resolution.ts";

/** Gives a file's default export. */
export type Import = (file: string) => Promise<unknown>;

let prepared = false;

const importDefault: Import = async (file) => {
  if (!prepared) {
    prepared = true;
    prepareResolution();
    noteVariables();
  }
  return (await import(join(projectRoot, file))).default;
};

function faultIn(file: string, error: unknown): Fault {
  const fault = missingExport(error, file) ?? faultOf(error);
  return fault.file ? fault : { ...fault, file };
}

export async function loadConfig(load: Import = importDefault): Promise<Config> {
  if (!existsSync(join(projectRoot, CONFIG_FILE))) return {};
  try {
    const config = await load(CONFIG_FILE);
    if (config) return defineConfig(config);
    throw new UserError("It has no default export.", { fix: "Write: export default defineConfig({ … })" });
  } catch (error) {
    throw errorFrom(faultIn(CONFIG_FILE, error));
  }
}

export interface LoadedExperiment extends Discovered {
  definition: Experiment;
  /** The id of the experiment that it is a variant of. */
  variantOf?: string;
}

/** A file with no default export is a module that experiments share, and gives none. */
export async function loadExperiments({ id, file }: Discovered, load: Import): Promise<LoadedExperiment[]> {
  try {
    const exported = await load(file);
    if (exported === undefined) return [];
    if (isExperiment(exported)) return [{ id, file, definition: exported }];
    const entries = Object.entries(exported ?? {});
    if (entries.length > 0 && entries.every(([, value]) => isExperiment(value))) {
      return entries.map(([key, definition]) => ({ id: `${id}/${key}`, file, definition: definition as Experiment }));
    }
    throw new UserError("Its default export is neither an experiment nor an object of them.", {
      fix: "Write: export default defineExperiment({ agent }). To have the file ignored, start its name with _.",
    });
  } catch (error) {
    throw errorFrom(faultIn(file, error));
  }
}

export interface LoadedEval {
  id: string;
  /** It has one or the other. */
  definition?: Eval;
  broken?: Fault;
  /** Its place in its file's `rows`. */
  row?: number;
}

export interface EvalFile extends Discovered {
  evals: LoadedEval[];
  /** Those given to `defineEvals`. */
  rows?: readonly unknown[];
  /** The absolute path that those rows came from, if project code was handed them only one at a time. */
  dataset?: string;
  /** Why it did not load. */
  broken?: Fault;
}

export async function loadEvals({ id, file }: Discovered, load: Import): Promise<EvalFile> {
  try {
    const exported = await load(file);
    const evals = evalsIn({ id, file }, exported);
    const set = exported instanceof EvalSet ? exported : undefined;
    if (evals.length > 0) return { id, file, evals, rows: set?.rows, dataset: set?.dataset };
    throw new UserError("It exports no evals: its list is empty.", { fix: "Check that its dataset has rows." });
  } catch (error) {
    return { id, file, evals: [], broken: faultIn(file, error) };
  }
}

function evalsIn({ id, file }: Discovered, exported: unknown): LoadedEval[] {
  if (isEval(exported)) return [{ id, definition: exported }];
  if (exported instanceof EvalSet) {
    const evals: LoadedEval[] = [];
    exported.evals.forEach((definition, key) => void evals.push({ id: `${id}/${key}`, definition, row: evals.length }));
    for (const [key, error] of exported.broken) evals.push({ id: `${id}/${key}`, broken: faultIn(file, error) });
    return evals;
  }
  if (Array.isArray(exported) && exported.every(isEval)) {
    return exported.map((definition, index) => ({ id: `${id}/${String(index).padStart(4, "0")}`, definition }));
  }
  throw new UserError(exported === undefined ? "It has no default export." : "Its default export is not an eval.", {
    fix: "Write: export default defineEval({ async test(t) { … } }), an array of those, or defineEvals(…).",
  });
}

/** An `Import` that gives up on a file whose top level waits for too long. */
export function importWithin(timeoutMs: number, announce: (file: string) => void): Import {
  return (file) => {
    announce(file);
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => reject(errorFrom(slowLoad(timeoutMs))), timeoutMs);
      importDefault(file)
        .then(resolve, reject)
        .finally(() => clearTimeout(timer));
    });
  };
}
