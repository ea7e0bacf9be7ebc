import type { AttemptResult, Classification, Metric } from "../model/attempt.ts";
import { UserError } from "../model/errors.ts";
import { requireExpectation } from "../scoring/expectation.ts";
import { type Finding, shown, written } from "../scoring/finding.ts";
import { requireAwaited } from "../scoring/matcher.ts";
import { clip } from "../secrets/mask.ts";
import { requireKeys } from "./arguments.ts";

export interface MetricOptions {
  /** Which way is an improvement. */
  better: "lower" | "higher";
  /** Shown after the number, such as `ms`. */
  unit?: string;
}

/** `--max-drop` knows these without a `t.metric`. */
const BUILT_IN = ["cost", "time"];
/** A whole reply that is given as a class would otherwise become a row of the confusion matrix. */
const MAX_CLASS = 100;

export const mean = (values: readonly number[]): number =>
  values.reduce((sum, value) => sum + value / values.length, 0);

const isClass = (value: unknown): boolean => ["string", "number", "boolean"].includes(typeof value) && value !== "";

/** What `t.metric` and `t.classify` have recorded. */
export class Measures {
  #metrics: Map<string, Omit<Metric, "value"> & { values: number[] }> | undefined;
  #classes: Map<string, Classification[]> | undefined;

  get hasMetrics(): boolean {
    return this.#metrics !== undefined;
  }

  addMetric(name: string, value: number, options: MetricOptions): void {
    const call = `t.metric(${written(name)})`;
    const slip = (problem: string, fix: string): UserError =>
      new UserError(`${call} ${problem}.`, { code: "bad-argument", fix });
    if (BUILT_IN.includes(name)) throw slip("has the name of a built-in measure", "Give it another name.");
    requireKeys("t.metric", { ...options }, ["better", "unit"]);
    const better = options?.better;
    if (better !== "lower" && better !== "higher")
      throw slip("must say which way is better", 'Add { better: "lower" } or { better: "higher" }.');
    requireAwaited(call, value);
    if (!Number.isFinite(value)) {
      throw new UserError(`${call} needs a finite number, and was given ${clip(written(value), 80)}.`, {
        code: "no-value",
        fix: "Check that the value exists, and that nothing is divided by 0.",
      });
    }
    const unit = options.unit === undefined ? undefined : String(options.unit);
    this.#metrics ??= new Map();
    const metric = this.#metrics.getOrInsert(name, { better, unit, values: [] });
    if (metric.better !== better || metric.unit !== unit)
      throw slip("was recorded before with another `better` or `unit`", "Use the same options, or another name.");
    metric.values.push(value);
  }

  /** An agent that gave no class is wrong, and not absent, or it would gain by saying nothing. */
  addClass(name: string, got: unknown, want: unknown): Finding {
    const call = `t.classify(${written(name)})`;
    requireAwaited(call, got);
    requireExpectation(call, want, "the right class");
    if (!isClass(want)) {
      throw new UserError(`${call} needs the right class as text, and was given ${clip(written(want), 80)}.`, {
        code: "no-expectation",
      });
    }
    const text = (value: unknown): string => String(value).normalize();
    const same = isClass(got) && text(got) === text(want);
    this.#classes ??= new Map();
    this.#classes
      .getOrInsert(name, [])
      .push({ got: isClass(got) ? clip(text(got), MAX_CLASS) : null, want: clip(text(want), MAX_CLASS) });
    return { score: same ? 1 : 0, expected: shown(want), received: shown(got), gist: "another class" };
  }

  metrics(): AttemptResult["metrics"] {
    if (!this.#metrics) return undefined;
    return Object.fromEntries(
      [...this.#metrics].map(([name, { values, ...rest }]) => [name, { value: mean(values), ...rest }]),
    );
  }

  classes(): AttemptResult["classes"] {
    return this.#classes && Object.fromEntries(this.#classes);
  }
}
