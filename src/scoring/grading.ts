import { UserError } from "../model/errors.ts";

/** How a score turns into an outcome. */
export interface Grading {
  readonly severity: "gate" | "soft";
  /** Null when the score is only recorded. */
  readonly threshold: number | null;
  /** Where `.gate()` sets the threshold when there is none. */
  readonly gateAt: number;
  /** `.gate()` was written, which is what counts in a score eval. */
  readonly marked?: boolean;
  readonly label?: string;
  readonly optional?: boolean;
  readonly points?: number;
}

export const GATE: Grading = { severity: "gate", threshold: 1, gateAt: 1 };
export const RECORDED: Grading = { severity: "soft", threshold: null, gateAt: 1 };
export const JUDGED: Grading = { severity: "soft", threshold: null, gateAt: 0.5 };

/** The modifiers that matchers and assertion handles share. */
export abstract class Graded<Self> {
  /** @internal */
  abstract readonly grading: Grading;

  /** @internal */
  protected abstract regrade(change: Partial<Grading>): Self;

  /** A miss fails the attempt. The threshold defaults to the one it has, else 0.5 for a judge and 1 for the rest. */
  gate(threshold?: number): Self {
    const at = threshold === undefined ? (this.grading.threshold ?? this.grading.gateAt) : share("gate", threshold);
    return this.regrade({ severity: "gate", threshold: at, marked: true });
  }

  /** A score below `threshold` is shown as a miss, and fails the attempt only under `--strict`. */
  atLeast(threshold: number): Self {
    return this.regrade({ severity: "soft", threshold: share("atLeast", threshold), marked: false });
  }

  /** Records the score, and never fails. */
  soft(): Self {
    return this.regrade({ severity: "soft", threshold: null, marked: false });
  }

  /** Names it in reports. */
  label(text: string): Self {
    return this.regrade({ label: String(text) });
  }

  /** Lets it be `unavailable` without erroring the attempt. */
  optional(): Self {
    return this.regrade({ optional: true });
  }

  /** In a `defineScoreEval`: earns `points` × its score, out of `points`. */
  score(points: number): Self {
    if (!Number.isFinite(points) || points <= 0)
      throw new UserError(`.score() takes a number above 0, not ${points}.`, { code: "no-expectation" });
    return this.regrade({ points });
  }
}

function share(method: string, threshold: number): number {
  if (typeof threshold === "number" && threshold >= 0 && threshold <= 1) return threshold;
  throw new UserError(`.${method}() takes a threshold from 0 to 1, not ${threshold}.`, {
    code: "bad-argument",
    fix: "Write 80% as 0.8.",
  });
}
