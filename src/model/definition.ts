// Checks what a `define…` function is given. A definition has many fields and sets few, and making a schema takes far longer
// than using it. So each field's schema is made when a definition first sets that field.
import type * as z from "zod";
import { isValid, parse, strict } from "./parse.ts";

export type FieldSchemas = Record<string, () => z.ZodType>;

/** Gives a function that throws unless a definition fits. It refuses any other key, and `what` opens the message. */
export function definitionCheck(
  optional: FieldSchemas,
  required: FieldSchemas = {},
): (definition: unknown, what: string) => void {
  const makers = new Map(Object.entries({ ...required, ...optional }));
  const requiredNames = Object.keys(required);
  const schemas = new Map<string, z.ZodType | undefined>();
  const make = (name: string): z.ZodType | undefined => makers.get(name)?.();

  function isSound(definition: Record<string, unknown>): boolean {
    for (const name of requiredNames) if (definition[name] === undefined) return false;
    for (const name in definition) {
      const schema = schemas.getOrInsertComputed(name, make);
      if (!schema || (definition[name] !== undefined && !isValid(schema, definition[name]))) return false;
    }
    return true;
  }

  let whole: z.ZodType | undefined;
  return (definition, what) => {
    if (definition?.constructor === Object && isSound(definition as Record<string, unknown>)) return;
    whole ??= strict(
      Object.fromEntries(
        Array.from(makers, ([name, maker]) => [name, name in required ? maker() : maker().optional()]),
      ),
    );
    parse(whole, definition, what);
  };
}
