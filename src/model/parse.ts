import * as z from "zod";
import { UserError, type UserErrorOptions } from "./errors.ts";
import { nearest } from "./nearest.ts";

/** An object schema that refuses an unknown key and suggests the nearest known one. */
export function strict<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const suggest = (key: string): string => `unknown key "${key}". Did you mean "${nearest(key, Object.keys(shape))}"?`;
  return z.strictObject(shape, {
    error: (issue) => (issue.code === "unrecognized_keys" ? issue.keys.map(suggest).join(" ") : undefined),
  });
}

/** Any function, kept as it is. */
export const callable = z.custom<(...args: never[]) => unknown>((value) => typeof value === "function", {
  error: (issue) => (issue.input === undefined ? "a function is required" : "expected a function"),
});

/** Parses data where it enters. `what` opens the message, as in `defineEval: tags[0]: expected string`. */
export function parse<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  what: string,
  options?: UserErrorOptions,
): z.output<Schema> {
  const result = fastest(schema).safeParse(value, { jitless: true });
  if (result.success) return result.data;
  const { issues } = result.error;
  // A misspelt key also makes the real one go missing, and only the first is the cause.
  const issue = issues.find(({ code }) => code === "unrecognized_keys") ?? issues[0];
  const field = issue?.path.length ? `${z.core.toDotPath(issue.path)}: ` : "";
  throw new UserError(`${what}: ${field}${issue?.message.replace(/^Invalid input: /, "")}`, options);
}

/** Making code for a schema takes milliseconds, and pays only once it has been used about this often. */
const HOT = 2500;
const uses = new WeakMap<z.ZodType, { count: number; schema: z.ZodType }>();

function fastest<Schema extends z.ZodType>(schema: Schema): Schema {
  const use = uses.get(schema) ?? { count: 0, schema };
  if (use.count++ === 0) uses.set(schema, use);
  if (use.count === HOT) use.schema = z.compile(schema);
  return use.schema as Schema;
}
