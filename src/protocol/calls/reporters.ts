import type { ReporterCall } from "../../model/reporter.ts";

/** What the supervisor asks of an executor that runs one custom reporter. */
export interface ReporterCalls {
  /** Picks the config's custom reporter at this index. Gives its name and the methods that it has. */
  openReporter(index: number): { name: string | undefined; hooks: ReporterCall["hook"][] };
  report(call: ReporterCall): null;
}
