import { matchSelector } from "../../model/selector.ts";
import { splitVariant, type Variant, variantSuffix } from "../../model/variant.ts";
import type { LoadedExperiment } from "./modules.ts";

/** The selectors without their variants' settings. With none, every experiment is meant. */
export function baseSelectors(selectors: string[]): string[] {
  const bases = new Set(selectors.map((selector) => splitVariant(selector).base));
  return bases.has("") ? [] : [...bases];
}

/** Each chosen experiment as the selectors ask for it: as it is written, as variants, or both. */
export function withVariants(chosen: LoadedExperiment[], selectors: string[]): LoadedExperiment[] {
  const asked = selectors.map(splitVariant);
  if (asked.every(({ variant }) => !variant)) return chosen;
  const ids = chosen.map(({ id }) => id);
  const all = chosen.flatMap((experiment) =>
    asked
      .filter(({ base }) => base === "" || matchSelector(ids, base, "experiment").includes(experiment.id))
      .map(({ variant }) => (variant ? varied(experiment, variant) : experiment)),
  );
  return [...new Map(all.map((experiment) => [experiment.id, experiment])).values()];
}

function varied({ id, file, definition }: LoadedExperiment, variant: Variant): LoadedExperiment {
  const { model = definition.model, reasoningEffort = definition.reasoningEffort } = variant;
  const given = Object.entries(variant.flags).map(([name, text]) => [name, flagValue(text, definition.flags?.[name])]);
  const flags = given.length > 0 ? { ...definition.flags, ...Object.fromEntries(given) } : definition.flags;
  return {
    id: id + variantSuffix(variant),
    file,
    variantOf: id,
    definition: { ...definition, model, reasoningEffort, flags },
  };
}

/** A flag that the experiment sets to text stays text. Otherwise `3` and `false` are read as JSON. */
function flagValue(text: string, usual: unknown): unknown {
  if (typeof usual === "string" && !text.startsWith('"')) return text;
  try {
    const value = JSON.parse(text);
    // Such as the version 1.10, or a long id.
    return typeof value === "number" && usual === undefined && String(value) !== text ? text : value;
  } catch {
    return text;
  }
}
