// A `finished` event travels as the pieces of JSON that the store keeps. The supervisor reads the result, and mostly stores
// the rest without parsing it.
import type { AttemptResult } from "../model/attempt.ts";
import { FINAL_KINDS, type FinishedText } from "../model/evidence.ts";
import type { Finished } from "./attempt-events.ts";

export function finishedText(finished: Finished, toJson: (value: unknown) => string): FinishedText {
  if (finished instanceof ReceivedFinished && finished.unread) return finished.unread;
  const { outcome, steps, logs, diff } = finished.evidence;
  return {
    result: toJson(finished.result),
    outcome: toJson(outcome),
    steps: steps && toJson(steps),
    logs: logs && toJson(logs),
    diff: diff && toJson(diff),
    instantTurns: finished.instantTurns,
  };
}

export function lengthOf({
  result,
  outcome = "",
  steps = "",
  logs = "",
  diff = "",
  instantTurns = "",
}: FinishedText): number {
  return result.length + outcome.length + steps.length + logs.length + diff.length + instantTurns.length;
}

/** JSON never holds a bare tab. */
export function joinPieces(text: FinishedText): string {
  const { result, outcome = "", steps = "", logs = "", diff = "", instantTurns = "" } = text;
  return `${result}\t${outcome}\t${steps}\t${logs}\t${diff}\t${instantTurns}`;
}

export class ReceivedFinished implements Finished {
  readonly type = "finished";
  readonly result: AttemptResult;
  private readonly text: FinishedText;
  private parsed: Finished["evidence"] | undefined;

  constructor(joined: string) {
    const [result = "", outcome, steps, logs, diff, instantTurns] = joined.split("\t");
    this.text = { result, outcome, steps, logs, diff, instantTurns };
    this.result = JSON.parse(result);
  }

  get evidence(): Finished["evidence"] {
    const read = (piece: string | undefined): unknown => (piece ? JSON.parse(piece) : undefined);
    this.parsed ??= Object.fromEntries(
      FINAL_KINDS.map((kind) => [kind, read(this.text[kind])]),
    ) as Finished["evidence"];
    return this.parsed;
  }

  get instantTurns(): string | undefined {
    return this.text.instantTurns;
  }

  /** The pieces as they came, unless the evidence has been read, and so may have been changed. */
  get unread(): FinishedText | undefined {
    return this.parsed ? undefined : this.text;
  }
}
