// An eval's sandbox says what its task needs, and an experiment's says where it runs.
import { UserError } from "../model/errors.ts";
import { type ProviderParts, partsOf, providerOf, type SandboxProvider } from "./provider.ts";

/** A pair always gives the same provider, since spares and shared sandboxes are kept by provider. */
const merged = new WeakMap<SandboxProvider, WeakMap<SandboxProvider, SandboxProvider>>();

/** A provider with the hooks of both, the experiment's outermost, and a network that both allow. */
export function mergeSandboxes(
  ofEval: SandboxProvider | undefined,
  ofExperiment: SandboxProvider | undefined,
): SandboxProvider | undefined {
  if (!ofEval || !ofExperiment || ofEval === ofExperiment) return ofEval ?? ofExperiment;
  return merged
    .getOrInsertComputed(ofEval, () => new WeakMap())
    .getOrInsertComputed(ofExperiment, () => {
      const [task, place] = [partsOf(ofEval), partsOf(ofExperiment)];
      // Both may have been made from one provider, whose hooks must not run twice.
      const hooks = (list: "setups" | "teardowns"): ProviderParts["setups"] => [
        ...place[list],
        ...task[list].filter((hook) => !place[list].includes(hook)),
      ];
      const parts: ProviderParts = {
        ...whereItRuns(task, place),
        // A downloaded task comes with an outer limit of its own, which only the experiment can replace.
        networks: { own: task.networks.own, experiment: place.networks.own ?? task.networks.experiment },
        setups: hooks("setups"),
        teardowns: hooks("teardowns"),
      };
      return providerOf(parts);
    });
}

function whereItRuns(task: ProviderParts, place: ProviderParts): ProviderParts {
  const needs = Object.entries(task.options).filter(([, value]) => value !== undefined);
  if (task.name === place.name && !task.remake === !place.remake) {
    if (!task.remake) return task;
    const options = { ...place.options, ...Object.fromEntries(needs.map(([key, value]) => [key, both(key, value)])) };
    // The experiment's `environments` must not replace the image that the eval asks for.
    const hasImage = needs.some(([key]) => ["source", "image", "template"].includes(key));
    return partsOf(task.remake(hasImage ? { ...options, environments: task.options.environments } : options));
  }
  const isBare = task.remake !== undefined && needs.length === 0;
  if (isBare && task.name === "local") return place;
  // A local sandbox has no images, and says no more than "no service is needed".
  if (place.remake && place.name === "local") return task;
  if (isBare && task.name === "docker") return place;
  const what = needs.length > 0 ? ` with ${needs.map(([key]) => key).join(", ")}` : "";
  throw new UserError(`An eval needs the ${task.name} sandbox${what}, but its experiment runs on ${place.name}.`, {
    fix: "Give the eval an `environment`, and map that in the provider's `environments`. Or leave the eval out with the experiment's `evals`.",
  });

  /** Lists and tables add up. For anything else the eval's word stands. */
  function both(key: string, value: unknown): unknown {
    const other = place.options[key];
    if (Array.isArray(value) && Array.isArray(other)) return [...other, ...value];
    return key === "env" || key === "environments" ? { ...(other as object), ...(value as object) } : value;
  }
}
