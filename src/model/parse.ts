import * as z from "zod";
import { toDotPath } from "zod/v4/core";
import { didYouMean } from "../text/nearest.ts";
import { UserError, type UserErrorOptions } from "./errors.ts";

/** An object schema that refuses an unknown key and suggests the nearest known one. */
export function strict<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const suggest = (key: string): string => `unknown key "${key}". ${didYouMean(key, Object.keys(shape))}`;
  return z.strictObject(shape, {
    error: (issue) => (issue.code === "unrecognized_keys" ? issue.keys.map(suggest).join(" ") : undefined),
  });
}

/** Any function, kept as it is. */
export const callable = z.custom<(...args: never[]) => unknown>((value) => typeof value === "function", {
  error: (issue) => (issue.input === undefined ? "a function is required" : "expected a function"),
});

/** A timer holds at most 2³¹ − 1 ms, about 24 days. */
export const timeoutField = z
  .number()
  .positive()
  .max(2 ** 31 - 1)
  .optional();

export const countField = z.int().positive().optional();

export const keyEnvField = z
  .string()
  .regex(/^[A-Za-z_]\w*$/, "expected the name of an environment variable, not the key itself")
  .optional();

/** Parses data where it enters. `what` opens the message, as in `defineEval: tags[0]: expected string`. */
export function parse<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  what: string,
  options?: UserErrorOptions,
): z.output<Schema> {
  const result = safeParse(schema, value);
  if (result.success) return result.data;
  const { issues } = result.error;
  // A misspelt key also makes the real one go missing, and only the first is the cause.
  const issue = issues.find(({ code }) => code === "unrecognized_keys") ?? issues[0];
  const field = issue?.path.length ? `${toDotPath(issue.path)}: ` : "";
  throw new UserError(`${what}: ${field}${issue?.message.replace(/^Invalid input: /, "")}`, options);
}

/** Compiling a schema takes a millisecond or more, which about this many parses earn back. */
const PARSES_BEFORE_COMPILING = 100;
const uses = new WeakMap<z.ZodType, { count: number; schema: z.ZodType }>();

const useOf = (schema: z.ZodType): { count: number; schema: z.ZodType } =>
  uses.get(schema) ?? uses.getOrInsert(schema, { count: 0, schema });

/** For a schema that is about to parse so many values, while there is time to spare. */
export function compileAhead(schema: z.ZodType, parses: number): void {
  const use = useOf(schema);
  if (parses >= PARSES_BEFORE_COMPILING && use.count < PARSES_BEFORE_COMPILING)
    Object.assign(use, { count: PARSES_BEFORE_COMPILING, schema: z.compile(schema) });
}

export function safeParse<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
): z.ZodSafeParseResult<z.output<Schema>> {
  return quickest(schema).safeParse(value, { jitless: true });
}

export function isValid(schema: z.ZodType, value: unknown): boolean {
  return quickest(schema).validate(value);
}

function quickest<Schema extends z.ZodType>(schema: Schema): Schema {
  const use = useOf(schema);
  if (++use.count === PARSES_BEFORE_COMPILING) use.schema = z.compile(schema);
  return use.schema as Schema;
}
