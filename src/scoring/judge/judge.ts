import type { Asked } from "../../model/asked.ts";
import { UserError } from "../../model/errors.ts";
import { NO_MESSAGE } from "../../model/outside.ts";
import { type Finding, shown, unavailable } from "../finding.ts";
import { chat } from "./chat.ts";
import { similarity } from "./embeddings.ts";
import { promptOf, questionOf } from "./questions.ts";
import type { JudgeIo } from "./requests.ts";
import { type JudgeLayers, resolveJudge } from "./settings.ts";

/** What the judge makes of a question. Whatever keeps it from saying is `unavailable`. It throws only when aborted. */
export async function judge(asked: Asked, settings: JudgeLayers, io: JudgeIo): Promise<Finding> {
  const { kind, argument, subject, model, temperature } = asked;
  if (!subject.received?.trim()) return unavailable(NO_MESSAGE);
  const layers = [{ model, temperature }, ...settings];
  const withQuestion: JudgeIo = { ...io, answered: (call) => io.answered(Object.assign(call, { asked })) };
  const question = kind === "similarity" ? undefined : questionOf({ ...asked, kind });
  const values = { expected: shown(question?.expected ?? argument), received: shown(subject.received) };
  try {
    if (!question) return { ...values, ...(await similarity(asked, layers, withQuestion)) };
    const text = promptOf(question, subject);
    const read = (answer: string): Finding => question.score(answer, text);
    const prompt = { name: kind, text, images: subject.images, schema: question.schema, read };
    return { ...values, ...(await chat(prompt, resolveJudge(layers, io.offline), withQuestion)) };
  } catch (error) {
    io.signal.throwIfAborted();
    if (!(error instanceof UserError)) throw error;
    const { message, code, fix, outside } = asJudgeFault(error);
    return { ...values, score: null, reason: message, code, fix, outside };
  }
}

/** Marks what kept the judge from answering as none of the agent's doing. */
export function asJudgeFault({ message, code, fix }: UserError): UserError {
  return new UserError(message, { code, fix, outside: code === "budget-exhausted" ? "stopped" : "judge" });
}
