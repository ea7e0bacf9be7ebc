// A person's opinion of an attempt, with all that is needed to grade it again once its run is cleaned away.
import * as z from "zod";
import { Asked } from "../model/asked.ts";
import { TurnRecord } from "../model/attempt.ts";
import type { UserErrorOptions } from "../model/errors.ts";
import { parse } from "../model/parse.ts";

/** A question that the judge was asked about the labelled attempt. */
export const LabelledQuestion = z.object({
  /** Its assertion's name. */
  name: z.string(),
  /** The least score that is a pass. */
  threshold: z.number(),
  asked: Asked,
});
export type LabelledQuestion = z.infer<typeof LabelledQuestion>;

export const Label = z.object({
  locator: z.string(),
  experimentId: z.string(),
  evalId: z.string(),
  /** Absent for a label of the whole attempt. */
  assertion: z.string().optional(),
  opinion: z.enum(["pass", "fail"]),
  note: z.string().optional(),
  by: z.string(),
  /** ISO 8601. */
  at: z.iso.datetime({ offset: true }),
  /** The questions whose answers the opinion speaks of. The judge agrees with `pass` when it passes them all. */
  questions: z.array(LabelledQuestion),
  turns: z.array(TurnRecord.pick({ input: true, events: true, data: true })),
});
export type Label = z.infer<typeof Label>;

export function parseLabel(value: unknown, where: UserErrorOptions): Label {
  return parse(Label, value, "This is not a label", where);
}

/** A label as it is shown beside its attempt. */
export type Opinion = Pick<Label, "assertion" | "opinion" | "note" | "by" | "at">;
