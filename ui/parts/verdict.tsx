import type { VNode } from "preact";
import type { AttemptSummary } from "../../src/analysis/attempt/summary.ts";
import type { Verdict } from "../../src/model/attempt.ts";

/** `unrated` is a pass in which nothing could have missed. */
export type State = Verdict | "unrated" | "not-recorded";

/** Each state has its own shape, so that none rests on colour alone. */
const SHAPES: Record<State, string> = {
  passed: "M2.5 6.5l2.5 2.5l4.5-5.5",
  unrated: "M3 6a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
  failed: "M3 3l6 6M9 3l-6 6",
  errored: "M6 2v4.5M6 9.5v.1",
  skipped: "M3 6h6",
  "not-recorded": "M2.5 6h.1M6 6h.1M9.5 6h.1",
};

export const STATES = Object.keys(SHAPES) as State[];
export const stateName = (state: State): string => (state === "unrated" ? "no gate" : state.replace("-", " "));

export const stateOfAttempt = ({ verdict, outcome }: Pick<AttemptSummary, "verdict" | "outcome">): State =>
  outcome === "unrated" ? outcome : verdict;

/** A state's sign. `label` is what it stands for here, where that is not the state's own name. */
export function Mark({ state, label = stateName(state) }: { state: State; label?: string }): VNode {
  return (
    <svg class={`mark ${state}`} viewBox="0 0 12 12" role="img" aria-label={label}>
      <path d={SHAPES[state]} />
    </svg>
  );
}

export function Badge({ state, children = stateName(state) }: { state: State; children?: string }): VNode {
  return (
    <span class={`badge ${state}`}>
      <span aria-hidden="true">
        <Mark state={state} />
      </span>
      {children}
    </span>
  );
}
