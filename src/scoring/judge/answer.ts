import type * as z from "zod";
import { UserError } from "../../model/errors.ts";
import { parse } from "../../model/parse.ts";
import { clip } from "../../secrets/mask.ts";

const OPENS_REASONING = /<(think|thinking|thought|reasoning)>/i;
const CLOSES_REASONING = /<\/(think|thinking|thought|reasoning)>/i;
const FENCE = "```";

/**
 * Reads the JSON object that is the judge's whole answer, apart from its reasoning and a code fence.
 * Nothing is searched for in prose, where a verdict may be a quotation from the material or a first thought.
 */
export function readAnswer<Schema extends z.ZodType>(answer: string, schema: Schema, prompt: string): z.output<Schema> {
  const fix = "Use a judge model that follows format instructions.";
  if (!answer.trim()) throw new UserError("The judge's answer was empty.", { fix });
  const value =
    objectIn(answer) ?? objectIn(withoutReasoning(answer)) ?? fencedObject(withoutReasoning(answer), prompt);
  const said = JSON.stringify(clip(answer, 200));
  if (!value) throw new UserError(`The judge did not answer with a JSON object: ${said}.`, { fix });
  return parse(schema, value, `The judge's answer ${said} cannot be read`, { fix });
}

/** Some chat templates open the block themselves, so the answer holds only its end. A block left open was cut off. */
function withoutReasoning(answer: string): string {
  const open = OPENS_REASONING.exec(answer);
  const close = CLOSES_REASONING.exec(answer);
  if (!close) return open?.index === answer.search(/\S/) ? "" : answer;
  const after = answer.slice(close.index + close[0].length);
  return after.trim() || answer.slice(0, open?.index ?? 0);
}

/** The object in a fence that ends the text. After an introduction, it must be the judge's own and not a quotation. */
function fencedObject(text: string, prompt: string): object | undefined {
  const trimmed = text.trim();
  const start = trimmed.indexOf(FENCE);
  if (start < 0 || !trimmed.endsWith(FENCE)) return undefined;
  const body = trimmed.slice(start + FENCE.length, -FENCE.length).replace(/^json/i, "");
  const squeezed = (words: string): string => words.replace(/[\s\\]+/g, "");
  return start > 0 && squeezed(prompt).includes(squeezed(body)) ? undefined : objectIn(body);
}

/** Undefined unless the text is a JSON object. */
export function objectIn(text: string): object | undefined {
  try {
    return text.trim().startsWith("{") ? JSON.parse(text.trim()) : undefined;
  } catch {
    return undefined;
  }
}
