import * as z from "zod";
import type { Asked, Part, Subject } from "../../model/asked.ts";
import { UserError } from "../../model/errors.ts";
import { NO_CLAIMS } from "../../model/outside.ts";
import { clip } from "../../secrets/mask.ts";
import { type Finding, written } from "../finding.ts";
import { readAnswer } from "./answer.ts";
import { fenced } from "./material.ts";

/** Something to ask the judge about a subject. */
export interface Question {
  task: string;
  /** What the subject is held against. */
  against?: Part;
  /** The shape of the answer, and what its fields mean. */
  format: string;
  /** The same as a JSON Schema. It bounds each text and list, since a small model runs on. */
  schema: object;
  expected: string;
  score(answer: string, prompt: string): Pick<Finding, "score" | "reason" | "gist">;
}

// A rubric's labels may be digits, which a model then writes as a number.
const Choice = z.object({
  reason: z.string().nullish(),
  choice: z.union([z.string(), z.number().transform(String)], "expected text"),
});
const Claims = z.object({ claims: z.array(z.object({ claim: z.string(), supported: z.boolean() })) });

const objectOf = (properties: Record<string, object>): object => ({
  type: "object",
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
});
const SENTENCES = { type: "string", maxLength: 600 };

/** The task stands before the material and after it, since a server may drop either end, and a model may forget. */
export function promptOf({ task, against, format }: Question, { described, parts }: Subject): string {
  return [
    `You are grading an answer. ${described} Judge only by the material, and do not reward length or confidence.`,
    task,
    fenced(against ? [against, ...parts] : parts),
    `That was all the material. Here is your task again.\n\n${task}`,
    `Reply with one JSON object and nothing else:\n${format}`,
  ].join("\n\n");
}

export function questionOf(asked: Asked & { kind: Exclude<Asked["kind"], "similarity"> }): Question {
  const { kind, argument, choices = {}, subject } = asked;
  if (kind === "rubric") return rubric(argument, choices);
  if (kind === "faithfulness") return faithfulness(argument, subject);
  return { closedQA, factuality, summarizes }[kind](argument);
}

export function closedQA(question: string): Question {
  return {
    task: `Decide this about the answer. If it is a statement, "yes" means that it holds.\n\n${question}`,
    expected: "yes",
    ...choosing({ yes: 1, no: 0 }),
  };
}

function factuality(reference: string): Question {
  return {
    task: `Compare the facts in the answer with those in \`reference\`, which is correct. Ignore style and wording.
- "same": both give the same facts, or differ only in ways that do not matter.
- "superset": the answer gives all the facts of the reference, and adds others that agree with it.
- "subset": the answer gives some facts of the reference, leaves others out, and contradicts none.
- "contradiction": the answer disagrees with the reference on any fact.
- "unrelated": the answer gives none of the facts of the reference, as a refusal does.`,
    against: { tag: "reference", text: reference },
    expected: reference,
    ...choosing({ same: 1, superset: 0.6, subset: 0.4, contradiction: 0, unrelated: 0 }),
  };
}

function summarizes(source: string): Question {
  return {
    task: `Decide whether the answer is a good summary of \`source\`. Choose "yes" only if it gives the main points of the source, says nothing that the source does not support, and is not simply a copy of it.`,
    against: { tag: "source", text: source },
    expected: "a summary with the main points of the source, and nothing invented",
    ...choosing({ yes: 1, no: 0 }),
  };
}

function rubric(text: string, choices: Record<string, number>): Question {
  return { task: `Grade the answer by this rubric.\n\n${text}`, expected: bestOf(choices), ...choosing(choices) };
}

function faithfulness(context: string, { parts }: Subject): Question {
  // A claim takes some words, so no honest list is cut short by this.
  const most = 4 + Math.ceil(parts.reduce((length, { text }) => length + text.length, 0) / 12);
  const claim = objectOf({ claim: SENTENCES, supported: { type: "boolean" } });
  return {
    task: `List each factual claim that the answer makes, one fact a claim. Greetings, questions and apologies are not claims. A claim is supported only if \`context\` states it or it follows directly from it. Do not use what you know yourself.`,
    against: { tag: "context", text: context },
    format: '{ "claims": [{ "claim": "<one fact>", "supported": <true or false> }] }',
    schema: objectOf({ claims: { type: "array", items: claim, maxItems: most <= 500 ? most : undefined } }),
    expected: "only claims that the context supports",
    score(answer, prompt) {
      const { claims } = readAnswer(answer, Claims, prompt);
      if (claims.length === 0) return { score: null, reason: NO_CLAIMS };
      const unsupported = claims.filter(({ supported }) => !supported).map(({ claim }) => JSON.stringify(claim));
      const supported = claims.length - unsupported.length;
      const rest = unsupported.length > 0 ? ` It does not support ${unsupported.join(", ")}.` : "";
      return {
        score: supported / claims.length,
        reason: `The context supports ${supported} of ${claims.length} claims.${rest}`,
      };
    },
  };
}

function choosing(scores: Record<string, number>): Pick<Question, "format" | "schema" | "score"> {
  const labels = Object.keys(scores);
  const listed = labels.map((label) => JSON.stringify(label)).join(", ");
  const labelFor = (choice: string): string | undefined =>
    labels.find((label) => label === choice) ??
    labels.find((label) => label.toLowerCase() === choice.trim().toLowerCase());
  return {
    // The reason comes first, so that the choice follows from it.
    format: `{ "reason": "<a sentence or two>", "choice": "<choice>" }\nThe choice is exactly one of: ${listed}.`,
    schema: objectOf({ reason: SENTENCES, choice: { type: "string", enum: labels } }),
    score(answer, prompt) {
      const { reason, choice } = readAnswer(answer, Choice, prompt);
      const label = labelFor(choice);
      if (label === undefined)
        throw new UserError(`The judge chose ${written(clip(choice, 80))}, which is not one of ${listed}.`);
      return {
        score: scores[label] ?? null,
        reason: reason ? `${label}: ${reason}` : label,
        gist: `the judge chose "${label}"`,
      };
    },
  };
}

function bestOf(choices: Record<string, number>): string {
  const best = Math.max(...Object.values(choices));
  return Object.keys(choices)
    .filter((label) => choices[label] === best)
    .join(" or ");
}
