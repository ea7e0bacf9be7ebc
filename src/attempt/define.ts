import type { StandardSchemaV1 } from "@standard-schema/spec";
import { type EvalFields, type EvalSet, makeEval, makeEvalSet } from "../project/define/eval.ts";
import { projectFile } from "../project/files.ts";
import type { TableOptions } from "../project/loaders/read-file.ts";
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
 * One eval for each row of a dataset. Ids survive reordering, and editing a row reruns that eval alone.
 *
 * @example
 * export default defineEvals("./cases.csv", { id: (row) => row.id }, (row) => ({
 *   async test(t) {
 *     await t.send(row.question);
 *     t.check(t.reply, includes(row.answer));
 *   },
 * }));
 */
export function defineEvals<Row = Record<string, string>>(
  path: string | URL,
  options: TableOptions & { id(row: Row): string | number; schema?: StandardSchemaV1<unknown, Row> },
  define: (row: Row) => EvalDefinition,
): Promise<EvalSet>;
/** One eval for each item of a list. Any eval could read the whole list, so a change to it reruns them all. */
export function defineEvals<Row>(
  rows: readonly Row[],
  options: { id(row: Row): string | number },
  define: (row: Row) => EvalDefinition,
): EvalSet;
export function defineEvals<Row>(
  rows: string | URL | readonly Row[],
  options: { id(row: Row): string | number },
  define: (row: Row) => EvalDefinition,
): EvalSet | Promise<EvalSet> {
  if (typeof rows !== "string" && !(rows instanceof URL)) return makeEvalSet(rows, options, define);
  const loading = datasetEvals(projectFile(rows).path, options, define);
  // It is awaited once the rest of its file has run, which may take longer than its failure does.
  loading.catch(() => {});
  return loading;
}

async function datasetEvals<Row>(
  path: string,
  options: { id(row: Row): string | number },
  define: (row: Row) => EvalDefinition,
): Promise<EvalSet> {
  const { id, ...reading } = options ?? {};
  const { readRows } = await import("../project/loaders/read-file.ts");
  const rows = (await readRows(path, reading, "defineEvals")) as Row[];
  return Object.assign(makeEvalSet(rows, { id }, define), { dataset: path });
}
