import { type EvalFields, type EvalSet, makeEval, makeEvalSet } from "../project/define/eval.ts";
import type { TestContext } from "./test-context.ts";

export type EvalDefinition = EvalFields<TestContext>;

/**
 * One eval. Default-export it from `evals/NAME.eval.ts`; its id is that path.
 *
 * @example
 * export default defineEval({
 *   async test(t) {
 *     await t.send("Please refund order 1042.");
 *     t.calledTool("refund", { input: { orderId: 1042 } });
 *   },
 * });
 */
export function defineEval(definition: EvalDefinition): EvalDefinition {
  return makeEval(definition, "eval", "defineEval");
}

/**
 * An eval graded by points. A missed assertion only loses its points, unless it is marked `.gate()`.
 *
 * @example
 * export default defineScoreEval({
 *   async test(t) {
 *     await t.send("Plan a day in Oslo.");
 *     t.messageIncludes("museum").score(2);
 *   },
 * });
 */
export function defineScoreEval(definition: EvalDefinition): EvalDefinition {
  return makeEval(definition, "score", "defineScoreEval");
}

/**
 * One eval for each row. Ids survive reordering, and editing a row of a loaded dataset reruns that eval alone.
 *
 * @example
 * export default defineEvals(await loadCsv("./cases.csv"), { id: (row) => row.id }, (row) => ({
 *   async test(t) {
 *     await t.send(row.question);
 *     t.check(t.reply, includes(row.answer));
 *   },
 * }));
 */
export function defineEvals<Row>(
  rows: readonly Row[],
  options: { id(row: Row): string | number },
  define: (row: Row) => EvalDefinition,
): EvalSet {
  return makeEvalSet(rows, options, define);
}
