// A `finished` event travels as the pieces of JSON that the store keeps: its result, and then each kind of evidence. The
// supervisor reads the result, and mostly stores the rest without parsing it.
import type { AttemptResult } from "../model/attempt.ts";
import { FINAL_KINDS } from "../model/evidence.ts";
import type { Finished } from "./attempt-events.ts";

/** Evidence that was not collected gives an empty piece. */
export function piecesOf(finished: Finished, toJson: (value: unknown) => string): string[] {
  if (finished instanceof ReceivedFinished && finished.unread) return finished.unread;
  const pieces = [toJson(finished.result)];
  for (const kind of FINAL_KINDS) pieces.push(finished.evidence[kind] ? toJson(finished.evidence[kind]) : "");
  return pieces;
}

export class ReceivedFinished implements Finished {
  readonly type = "finished";
  readonly result: AttemptResult;
  private parsed: Finished["evidence"] | undefined;

  constructor(private readonly pieces: string[]) {
    this.result = JSON.parse(pieces[0] as string);
  }

  get evidence(): Finished["evidence"] {
    const read = (piece: string | undefined): unknown => (piece ? JSON.parse(piece) : undefined);
    this.parsed ??= Object.fromEntries(
      FINAL_KINDS.map((kind, index) => [kind, read(this.pieces[index + 1])]),
    ) as Finished["evidence"];
    return this.parsed;
  }

  /** The pieces as they came, unless the evidence has been read, and so may have been changed. */
  get unread(): string[] | undefined {
    return this.parsed ? undefined : this.pieces;
  }
}
