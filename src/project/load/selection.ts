// Which experiments and evals a command takes, and what to say when it takes none.

import type { Fault, Selection } from "../../model/catalog.ts";
import { UserError } from "../../model/errors.ts";
import { isTagged, isWithin, matchSelector, noMatch, select } from "../../model/selector.ts";
import { errorFrom } from "../../protocol/caller.ts";
import { nearest } from "../../text/nearest.ts";
import type { Eval } from "../define/eval.ts";
import { faultOf } from "../fault.ts";
import { candidates, type Discovered } from "./discovery.ts";
import type { EvalFile, LoadedExperiment } from "./modules.ts";

/** A file that did not load stands in for its evals, under its own id and with no definition. */
export interface ProjectEval {
  id: string;
  from: EvalFile;
  definition?: Eval;
  broken?: Fault;
  row?: number;
}

export function requireDistinct(entries: Discovered[], noun: string): void {
  const files = new Map<string, string>();
  for (const { id, file } of entries) {
    const other = files.get(id);
    if (other)
      throw new UserError(`${other} and ${file} both give the ${noun} id "${id}".`, { fix: "Rename one of them." });
    files.set(id, file);
  }
}

export function chooseExperiments(
  loaded: LoadedExperiment[],
  { experiments: selectors, listing, single, only }: Selection,
  files: Discovered[],
  evalFiles: Discovered[],
): LoadedExperiment[] {
  requireDistinct(loaded, "experiment");
  const ids = loaded.map(({ id }) => id);
  if (only !== undefined) {
    if (!ids.includes(only)) throw noMatch(only, "experiment", ids);
    return loaded.filter(({ id }) => id === only);
  }
  if (!listing && (files.length === 0 || (selectors.length === 0 && ids.length === 0))) {
    throw new UserError("This project has no experiment, which is what says whom to evaluate.", {
      fix: "Write experiments/local.ts with: export default defineExperiment({ agent }). For a working start: niceeval init",
    });
  }
  if (single && ids.length > 1) {
    throw new UserError(`Name the experiment to run:\n${ids.map((id) => `  ${id}`).join("\n")}`, {
      fix: `For example: niceeval exp ${ids[0]}. To run them all: niceeval exp --all`,
    });
  }
  const known = [...ids, ...files.map(({ id }) => id)];
  const stray = selectors.find((selector) => matchSelector(ids, selector, "experiment").length === 0);
  if (stray !== undefined && candidates(evalFiles, [stray], "evals").length > 0) {
    throw new UserError(`No experiment matches "${stray}", though an eval does.`, {
      fix: `The experiment comes first: niceeval exp ${nearest(stray, known)} ${stray}`,
    });
  }
  const chosen = select(ids, selectors, "experiment", known);
  return loaded.filter(({ id }) => chosen.includes(id));
}

/** A broken file may have held what a selector names, so it is taken in its place. */
function matching(evals: ProjectEval[], selector: string): ProjectEval[] {
  const ids = new Set(
    matchSelector(
      evals.map(({ id }) => id),
      selector,
      "eval",
    ),
  );
  return evals.filter(({ id, definition }) => ids.has(id) || (!definition && isWithin(selector, id)));
}

export function selectEvals(
  all: ProjectEval[],
  { evals: selectors, only }: Selection,
  known: string[],
  narrowed: boolean,
): ProjectEval[] {
  if (selectors.length === 0) return all;
  const chosen = new Set(
    selectors.flatMap((selector) => {
      const found = matching(all, selector);
      // With `only`, it may be meant for another experiment of the same command.
      if (found.length > 0 || only !== undefined) return found;
      if (narrowed && matchSelector(known, selector, "eval").length > 0) {
        throw new UserError(`"${selector}" is not among the experiment's \`evals\`.`, {
          fix: "See what each one takes with: niceeval list",
        });
      }
      throw noMatch(selector, "eval", known);
    }),
  );
  return all.filter((entry) => chosen.has(entry));
}

/** A broken file's tags are unknown, so it stays. */
export function withTags(evals: ProjectEval[], { tags, excludedTags = [], only }: Selection): ProjectEval[] {
  if (tags.length + excludedTags.length === 0) return evals;
  const present = new Set(evals.flatMap(({ definition }) => definition?.tags ?? []));
  const allKnown = only === undefined && evals.every(({ definition }) => definition);
  const unknown = allKnown && tags.find((tag) => !present.has(tag));
  if (unknown) {
    const hint = present.size > 0 ? ` Nearest: ${nearest(unknown, present, 3).join(", ")}.` : "";
    throw new UserError(`No selected eval has the tag "${unknown}".${hint}`, {
      fix: "List evals and their tags with: niceeval list",
    });
  }
  return evals.filter(({ definition }) => !definition || isTagged(definition.tags, { tags, excludedTags }));
}

export function evalsOf(
  { id, file, definition: { evals: rule = "*" } }: LoadedExperiment,
  selected: ProjectEval[],
  loaded: ProjectEval[],
  files: Discovered[],
  allLoaded: boolean,
): ProjectEval[] {
  if (rule === "*") return selected;
  if (typeof rule === "function") {
    try {
      return selected.filter(({ id, definition }) => {
        if (!definition) return true;
        return rule({
          id,
          tags: definition.tags ?? [],
          environment: definition.environment,
          description: definition.description,
        });
      });
    } catch (error) {
      throw errorFrom({ file, ...faultOf(error) });
    }
  }
  const taken = new Set(
    rule.flatMap((prefix) => {
      // Whether a prefix is a whole segment is decided by all files, and not only by those that were loaded.
      const possible = new Set(candidates(files, [prefix], "evals").map(({ file }) => file));
      const found = matching(
        loaded.filter(({ from }) => possible.has(from.file)),
        prefix,
      );
      if (found.length > 0 || (possible.size > 0 && !allLoaded)) return found;
      const hint = nearest(
        prefix,
        [...files, ...loaded].map(({ id }) => id),
        3,
      ).join(", ");
      throw new UserError(
        `The experiment ${id} lists "${prefix}" in \`evals\`, which matches no eval. Nearest: ${hint}.`,
        { at: { file } },
      );
    }),
  );
  return selected.filter((entry) => taken.has(entry));
}
