export type { CustomReporter, EvalResult, FileReporter, RunStart, RunSummary } from "../model/reporter.ts";
export { Csv, Json, JUnit, Markdown, type Reporter } from "../project/define/reporters.ts";
