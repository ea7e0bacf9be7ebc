import * as z from "zod";
import { definitionCheck } from "../../model/definition.ts";
import { UserError } from "../../model/errors.ts";
import type { AttemptContext } from "../../model/hooks.ts";
import { callable, parse, strict } from "../../model/parse.ts";
import { expectAttempts } from "../../platform/tuning.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import { type JudgeSettings, judgeSettingsSchema } from "../../scoring/judge/settings.ts";
import {
  agent,
  count,
  field,
  functionOf,
  globs,
  grace,
  labels,
  sandbox,
  schemasOf,
  text,
  timeout,
  type Written,
} from "./fields.ts";

const strings = (): z.ZodType<string[]> => z.array(z.string());
const hook = field(() => functionOf<(sandbox: Sandbox, ctx: AttemptContext) => unknown>());

const FIELDS = {
  description: text,
  /** For `--tag`, `--exclude-tag` and `show --by tag`. */
  tags: field<readonly string[]>(strings),
  /** For `show --by metadata:KEY`. */
  metadata: labels,
  /** Why it is known to miss. Its miss still counts in the pass rate, but fails no run. */
  expectFail: field(() => z.string("expected the reason, as text").min(1, "expected the reason, as text")),
  /** A profile that the experiment's sandbox maps to an image. */
  environment: text,
  /** Tries. It beats the experiment's. */
  attempts: count,
  /** For one attempt. It beats the experiment's. */
  timeoutMs: timeout,
  /** Ends a send that takes longer. What the agent had done by then is graded. */
  agentTimeoutMs: timeout,
  /** How long work that the test left pending is awaited. Default 10 s. */
  graceMs: grace,
  /** `true`, or settings of its own, has the judge's settings checked before any agent is paid for. */
  judge: field<boolean | JudgeSettings>(() =>
    z.preprocess((value) => (typeof value === "boolean" ? {} : value), judgeSettingsSchema()),
  ),
  /** The agent for an experiment that names none. */
  agent,
  /** What the task needs. It is merged with the experiment's, which says where it runs. */
  sandbox,
  /** Runs once per attempt, before the test. `sandbox` is a new object each time, so it can key a `WeakMap`. */
  setup: hook,
  /** Runs whenever `setup` was entered. It has 30 s, and cannot change the verdict. */
  teardown: hook,
  /** Slow groundwork, such as a checkout or an install. It runs once, and every attempt starts from its snapshot. */
  prepare: hook,
  /** Known-good answers, which `exp --validate` expects to pass. */
  solutions: field(() => z.record(z.string(), functionOf<(sandbox: Sandbox) => unknown>())),
  /** Globs to leave out of the diff, or to put back into it. */
  diff: field<{ ignore?: readonly string[]; include?: readonly string[] }>(() =>
    strict({ ignore: strings().optional(), include: strings().optional() }),
  ),
  /** Globs of files in the sandbox to store with the attempt. */
  artifacts: globs,
};

export interface EvalFields<Context> extends Written<typeof FIELDS> {
  test(t: Context): unknown;
}

/** A checked definition. The attempt that runs it supplies the context. */
export type Eval = EvalFields<unknown>;

const KIND = Symbol("niceeval.eval");
type Marked = Eval & { [KIND]?: "eval" | "score" };

const check = definitionCheck(schemasOf(FIELDS), { test: () => callable });

export function makeEval<Fields extends Eval>(definition: Fields, kind: "eval" | "score", caller: string): Fields {
  check(definition, caller);
  return { ...definition, [KIND]: kind };
}

export const isEval = (value: unknown): value is Eval => (value as Marked | undefined)?.[KIND] !== undefined;
export const isScoreEval = (definition: Marked): boolean => definition[KIND] === "score";

/** Evals made from rows. Each keeps its row, by which it is fingerprinted. */
export class EvalSet {
  /** @internal */
  readonly rows: readonly unknown[];
  /** @internal In the order of `rows`. */
  readonly evals = new Map<string, Eval>();
  /** @internal Ids that have no definition, and why. Each errors alone. */
  readonly broken = new Map<string, UserError>();

  /** @internal The absolute path of the file or folder that the rows stand for, if each eval sees only its own row. */
  dataset: string | undefined;

  /** @internal */
  constructor(rows: readonly unknown[]) {
    this.rows = rows;
  }
}

const checkOptions = definitionCheck({}, { id: () => callable });

export function makeEvalSet<Row>(
  rows: readonly Row[],
  options: { id(row: Row): string | number },
  define: (row: Row) => Eval,
): EvalSet {
  if (!Array.isArray(rows)) {
    throw new UserError("defineEvals: the rows must be a path or an array.", {
      fix: "If a loader gives them, await it.",
    });
  }
  checkOptions(options, "defineEvals");
  parse(callable, define, "defineEvals: the third argument");
  expectAttempts(rows.length);
  const set = new EvalSet([...rows]);
  rows.forEach((row, index) => {
    const given = options.id(row);
    const id = Number.isFinite(given) ? String(given) : given;
    if (typeof id !== "string" || !/^[^\p{Cc}]+$/u.test(id)) {
      throw new UserError(`defineEvals: row ${index + 1} has the id ${JSON.stringify(given)}.`, {
        fix: "Give each row an id of one line of text. Check the column's name and that the cell is not empty.",
      });
    }
    if (set.evals.has(id)) {
      const first = [...set.evals.keys()].indexOf(id) + 1;
      throw new UserError(`defineEvals: rows ${first} and ${index + 1} have the duplicate id "${id}".`, {
        fix: "Give each row an id of its own.",
      });
    }
    const definition = define(row);
    set.evals.set(id, isEval(definition) ? definition : makeEval(definition, "eval", `defineEvals: row "${id}"`));
  });
  return set;
}
