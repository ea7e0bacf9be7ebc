import type { StandardSchemaV1 } from "@standard-schema/spec";
import { toDotPath } from "zod/v4/core";
import { type DataSource, faultAt, type Parsed } from "./data-file.ts";

type Issue = StandardSchemaV1.Issue;

const pathOf = (issue: Issue | undefined): PropertyKey[] =>
  issue?.path?.map((step) => (typeof step === "object" ? step.key : step)) ?? [];

/** Checks the whole value. */
export async function validate(file: DataSource, parsed: Parsed, schema: StandardSchemaV1): Promise<unknown> {
  const result = await schema["~standard"].validate(parsed.value);
  if (!result.issues) return result.value;
  const path = pathOf(result.issues[0]);
  throw misfit(file, await parsed.offsetOf(path), path, result.issues, parsed);
}

/** Checks each row. A schema of the whole list is understood too, by its refusing a row outright and taking the list. */
export async function validateRows(
  file: DataSource,
  parsed: Parsed<unknown[]>,
  schema: StandardSchemaV1,
): Promise<unknown> {
  const check = schema["~standard"].validate;
  const rows: unknown[] = [];
  for (const row of parsed.value) {
    const pending = check(row);
    const result = pending instanceof Promise ? await pending : pending;
    if (!result.issues) {
      rows.push(result.value);
      continue;
    }
    const path = pathOf(result.issues[0]);
    if (rows.length === 0 && path.length === 0) {
      const whole = await check(parsed.value);
      if (!whole.issues && Array.isArray(whole.value)) return whole.value;
      const [index, ...inRow] = pathOf(whole.issues?.[0]);
      if (whole.issues && typeof index === "number")
        throw misfit(file, await parsed.offsetOf([index]), inRow, whole.issues, parsed);
    }
    throw misfit(file, await parsed.offsetOf([rows.length]), path, result.issues, parsed);
  }
  return rows;
}

function misfit(
  file: DataSource,
  offset: number,
  path: PropertyKey[],
  [issue]: readonly Issue[],
  parsed: Parsed,
): Error {
  const field = path.length > 0 ? `${toDotPath(path)}: ` : "";
  const cause = `${field}${issue?.message.replace(/^Invalid input: /, "")}`;
  return faultAt(
    file,
    offset,
    cause,
    parsed.adviceOn?.(path[0]) ?? "Correct the data, or the schema that it is loaded with.",
  );
}
