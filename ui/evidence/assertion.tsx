import type { VNode } from "preact";
import type { WeighedAssertion } from "../../src/analysis/pages/attempt.ts";
import { formatScore } from "../../src/report/figures.ts";
import { plural } from "../../src/text/format.ts";
import { Mark, type State } from "../parts/verdict.tsx";

/** An assertion that only records a score has no verdict to show. */
export function stateOf({ outcome, threshold }: WeighedAssertion): State {
  if (outcome === "unavailable") return "errored";
  return threshold === null ? "unrated" : outcome;
}

/** An assertion's name, with whatever its mark does not say. */
export function AssertionTitle({ assertion }: { assertion: WeighedAssertion }): VNode {
  const { name, group, outcome, severity, score, threshold, points, optional } = assertion;
  const graded = score !== null && (threshold === null || threshold < 1 || (score > 0 && score < 1));
  const notes = [
    outcome === "unavailable" && "unavailable",
    optional && "optional",
    severity === "soft" && (threshold === null ? "recorded only" : "soft"),
    graded && `score ${formatScore(score)}${threshold === null ? "" : `, needs ${formatScore(threshold)}`}`,
    points !== undefined && `${formatScore(points * (score ?? 0))} of ${plural(points, "point")}`,
  ].filter((note) => typeof note === "string");
  return (
    <div class="assertion">
      <Mark state={stateOf(assertion)} label={threshold === null && score !== null ? "recorded" : outcome} />
      <span>
        {group && <span class="muted">{group} › </span>}
        <code>{name}</code>
        {notes.length > 0 && <span class="muted"> · {notes.join(" · ")}</span>}
      </span>
    </div>
  );
}
