import * as z from "zod";
import type { Asked } from "../../model/asked.ts";
import { UserError } from "../../model/errors.ts";
import type { Finding } from "../finding.ts";
import { type Completion, post } from "./client.ts";
import { type JudgeIo, newCall, paidAnswer, reusedAnswer } from "./requests.ts";
import { embeddingModelOf, type JudgeLayers, resolveJudge } from "./settings.ts";

const Embedding = z.object({ embedding: z.array(z.number()).min(1) });
const Embeddings = z.object({
  data: z.tuple([Embedding, Embedding]),
  usage: z.object({ prompt_tokens: z.number() }).nullish().catch(undefined),
});

const dot = (a: number[], b: number[]): number => a.reduce((sum, value, index) => sum + value * (b[index] ?? 0), 0);

/** Scores the cosine between the subject's embedding and the reference's. What is recorded as the answer is that number. */
export async function similarity({ argument, subject }: Asked, layers: JudgeLayers, io: JudgeIo): Promise<Finding> {
  const model = embeddingModelOf(layers);
  if (!model) {
    throw new UserError("No judge model for embeddings is set.", {
      code: "missing-env",
      fix: 'Set NICEEVAL_EMBEDDING_MODEL, or add judge: { embeddingModel: "…" } to niceeval.config.ts.',
    });
  }
  const endpoint = resolveJudge([{ model }, ...layers], io.offline);
  endpoint.url.pathname = endpoint.url.pathname.replace(/chat\/completions$/, "embeddings");
  const body = { model, input: [argument.toWellFormed(), subject.received?.toWellFormed()], encoding_format: "float" };
  const call = newCall("similarity", endpoint, body, io);

  function read(json: unknown): Completion {
    const { data, usage } = Embeddings.parse(json);
    const [a, b] = [data[0].embedding, data[1].embedding];
    const cosine = a.length === b.length ? dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b)) : Number.NaN;
    return {
      answer: Number.isFinite(cosine) ? cosine.toFixed(6) : new UserError("The judge's embeddings cannot be compared."),
      usage: usage ? { inputTokens: usage.prompt_tokens, outputTokens: 0, requests: 1 } : undefined,
    };
  }

  const answer =
    reusedAnswer(call, io) ??
    (await paidAnswer(call, endpoint, io, () => post(endpoint, endpoint.url, body, io.signal, read)));
  io.answered(Object.assign(call, { answer: typeof answer === "string" ? answer : undefined }));
  if (typeof answer !== "string") throw answer;
  return { score: Math.max(0, Number(answer)), reason: `the cosine is ${Number(answer).toFixed(3)}` };
}
