import { nearest } from "../text/nearest.ts";
import { UserError } from "./errors.ts";
import { isVariant } from "./variant.ts";

/** Whether `id` is `selector` or lies below it. */
export function isWithin(id: string, selector: string): boolean {
  return id.startsWith(selector) && (id.length === selector.length || id[selector.length] === "/");
}

/** A selector as a shell completes it (`./evals/billing/refund.eval.ts`, `billing/`) turned into an id. */
export function idFromPath(selector: string, folder: string): string {
  const path = selector.replaceAll("\\", "/").replace(/^\.\//, "").replace(/\/+$/, "");
  return path.startsWith(`${folder}/`) ? path.slice(folder.length + 1).replace(/([./]eval)?\.[cm]?[jt]sx?$/, "") : path;
}

/** The ids that one selector takes: whole path segments, and only if that finds nothing, a plain prefix. */
export function matchSelector(all: readonly string[], selector: string, kind: "eval" | "experiment"): string[] {
  // A variant never stands in for its experiment. `local@` takes all of them.
  const ids = kind === "experiment" && !selector.includes("@") ? all.filter((id) => !isVariant(id)) : all;
  for (const wanted of new Set([selector, idFromPath(selector, `${kind}s`)])) {
    const whole = ids.filter((id) => isWithin(id, wanted));
    const found = whole.length > 0 ? whole : ids.filter((id) => id.startsWith(wanted));
    if (found.length > 0) return found;
  }
  return [];
}

/** The ids that any selector takes, in their own order. With no selector, all. One that takes nothing is an error. */
export function select(
  ids: readonly string[],
  selectors: readonly string[],
  kind: "eval" | "experiment",
  known: readonly string[] = ids,
): string[] {
  if (selectors.length === 0) return [...ids];
  const chosen = new Set<string>();
  for (const selector of selectors) {
    const found = matchSelector(ids, selector, kind);
    if (found.length === 0) throw noMatch(selector, kind, known);
    for (const id of found) chosen.add(id);
  }
  return ids.filter((id) => chosen.has(id));
}

/** Whether an eval with these tags is one that `--tag` and `--exclude-tag` take. */
export function isTagged(
  own: readonly string[] = [],
  { tags, excludedTags = [] }: { tags: string[]; excludedTags?: string[] },
): boolean {
  const hasAny = (wanted: string[]): boolean => own.some((tag) => wanted.includes(tag));
  return (tags.length === 0 || hasAny(tags)) && !hasAny(excludedTags);
}

export function noMatch(selector: string, kind: "eval" | "experiment", known: readonly string[]): UserError {
  const hint = known.length > 0 ? ` Nearest: ${nearest(selector, known, 3).join(", ")}.` : "";
  return new UserError(`No ${kind} matches "${selector}".${hint}`, { fix: "List them all with: niceeval list" });
}
