import { join } from "node:path";
import { UserError } from "../../model/errors.ts";
import { loadEnvFile } from "../../project/env-file.ts";
import type { JudgeReply, JudgeRequest } from "../../protocol/calls/judge.ts";
import { startExecutor } from "../pool/executor-process.ts";

const CONCURRENCY = 16;

export type Question = Omit<JudgeRequest, "answersFile">;

export const answersPath = (root: string, name: string): string => join(root, ".niceeval", "judging", `${name}.jsonl`);

/** Gives the judge's replies in the order of the questions. It stops at a fault that all the rest would meet too. */
export async function askAll(root: string, answersFile: string, questions: readonly Question[]): Promise<JudgeReply[]> {
  loadEnvFile(root);
  const executor = startExecutor(root);
  const replies: JudgeReply[] = [];
  const waiting = questions.entries();
  let fault: unknown;
  async function work(): Promise<void> {
    for (const [index, question] of waiting) {
      if (fault) return;
      const reply = await executor.ask("judge", { ...question, answersFile });
      if (reply.hopeless) throw new UserError(reply.reason ?? "", { fix: reply.fix });
      replies[index] = reply;
    }
  }
  // Requests that are under way when one fails are paid for, so their answers are awaited and kept.
  await Promise.all(Array.from({ length: CONCURRENCY }, () => work().catch((error) => (fault ??= error))));
  executor.kill();
  if (fault) throw fault;
  return replies;
}
