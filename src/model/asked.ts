import * as z from "zod";

/** One labelled piece of what the judge reads. */
export const Part = z.object({ tag: z.string(), text: z.string() });
export type Part = z.infer<typeof Part>;

export const Image = z.object({ mimeType: z.string(), dataBase64: z.string() });
export type Image = z.infer<typeof Image>;

/** What is being judged. */
export const Subject = z.object({
  /** How the prompt refers to it. */
  described: z.string(),
  parts: z.array(Part),
  /** The parts refer to them as `[image 1]`, `[image 2]` and so on. */
  images: z.array(Image).optional(),
  /** What a report shows as received. Absent when the agent left nothing to judge. */
  received: z.string().optional(),
});
export type Subject = z.infer<typeof Subject>;

/** One question to the judge, with all that it takes to ask it again. */
export const Asked = z.object({
  kind: z.enum(["closedQA", "factuality", "summarizes", "faithfulness", "rubric", "similarity"]),
  /** The question, the rubric, or the text that the subject is held against. */
  argument: z.string(),
  /** A rubric's labels and their scores. */
  choices: z.record(z.string(), z.number()).optional(),
  subject: Subject,
  /** These were given at the call, and beat every other setting. */
  model: z.string().optional(),
  temperature: z.number().optional(),
});
export type Asked = z.infer<typeof Asked>;
