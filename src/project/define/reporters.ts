import * as z from "zod";
import { UserError } from "../../model/errors.ts";
import { type CustomReporter, type FileReporter, REPORT_FORMATS, REPORTER_HOOKS } from "../../model/reporter.ts";
import { didYouMean } from "../../text/nearest.ts";

/** An entry in the config's `reporters`: a built-in file, or an object with your own methods. */
export type Reporter = FileReporter | CustomReporter;

const HOOKS: readonly string[] = REPORTER_HOOKS;
const fileSchema = z.lazy(() => z.strictObject({ format: z.enum(REPORT_FORMATS), path: z.string().min(1) }));

export function isFileReporter(value: unknown): value is FileReporter {
  return fileSchema.safeParse(value).success;
}

function faultOf(value: unknown): string | undefined {
  if (isFileReporter(value)) return undefined;
  const expected = `expected a reporter such as JUnit("junit.xml"), or an object with ${HOOKS.join(", ")}`;
  if (typeof value !== "object" || value === null) return expected;
  const members = value as Record<string, unknown>;
  const misspelt = Object.keys(members).find((key) => /^on[A-Z]/.test(key) && !HOOKS.includes(key));
  if (misspelt) return `unknown key "${misspelt}". ${didYouMean(misspelt, HOOKS)}`;
  const hooks = HOOKS.filter((hook) => members[hook] !== undefined);
  return hooks.length > 0 && hooks.every((hook) => typeof members[hook] === "function") ? undefined : expected;
}

/** It keeps the very object, so that a class instance has its methods and its `this`. */
export const reporterSchema: z.ZodType<Reporter> = z.custom<Reporter>((value) => faultOf(value) === undefined, {
  error: ({ input }) => faultOf(input),
});

function file(name: string, format: FileReporter["format"], path: string): FileReporter {
  const reporter = { format, path };
  if (isFileReporter(reporter)) return reporter;
  throw new UserError(`${name}() needs the path of the file to write.`, {
    fix: `For example: ${name}("reports/evals.${{ json: "json", junit: "xml", csv: "csv", markdown: "md" }[format]}")`,
  });
}

/**
 * Writes the document that `niceeval show --run ID --json` prints.
 *
 * @example
 * export default defineConfig({ reporters: [Json("reports/evals.json")] });
 */
export function Json(path: string): FileReporter {
  return file("Json", "json", path);
}

/**
 * Writes JUnit XML, with a suite for each experiment and a case for each attempt.
 *
 * @example
 * export default defineConfig({ reporters: [JUnit("reports/evals.xml")] });
 */
export function JUnit(path: string): FileReporter {
  return file("JUnit", "junit", path);
}

/**
 * Writes a row for each attempt, for a spreadsheet.
 *
 * @example
 * export default defineConfig({ reporters: [Csv("reports/evals.csv")] });
 */
export function Csv(path: string): FileReporter {
  return file("Csv", "csv", path);
}

/**
 * Writes a summary with the failures, for a pull request comment.
 *
 * @example
 * export default defineConfig({ reporters: [Markdown("reports/evals.md")] });
 */
export function Markdown(path: string): FileReporter {
  return file("Markdown", "markdown", path);
}
