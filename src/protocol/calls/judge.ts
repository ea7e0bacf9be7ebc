import type { Asked } from "../../model/asked.ts";
import type { RecordedJudgeAnswer } from "../../model/model-call.ts";

/** A question about stored material. The judge is the one that this eval has in this experiment today. */
export interface JudgeRequest {
  asked: Asked;
  experimentId: string;
  evalId: string;
  /** Takes the place of that judge's model. */
  model?: string;
  /** A file that keeps each answer as it comes. An answer that is there already is not paid for again. */
  answersFile: string;
}

export interface JudgeReply {
  model: string;
  /** Null when the judge gave no verdict. `reason` then says why. */
  score: number | null;
  reason?: string;
  fix?: string;
  /** Set where every further question would meet the same fault, as with a wrong key. */
  hopeless?: boolean;
  /** Null when unknown. */
  costUSD: number | null;
}

/** What the supervisor asks of an executor outside any attempt. The judge's settings are project code. */
export interface JudgeCalls {
  judge(request: JudgeRequest): JudgeReply;
}

/** What an executor asks under `--offline`, where the judge is not called. */
export interface RecordedJudgeCalls {
  /** The judge's answers to the earlier attempts in this attempt's slot. */
  judgeAnswers(locator: number): RecordedJudgeAnswer[];
}
