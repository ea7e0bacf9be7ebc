// One attempt as lines of an export, and back. Each part is held to its schema on the way out, or damage in one would make
// `import` refuse the whole file.
import { formatLocator, parseLocator } from "../../model/locator.ts";
import { safeParse } from "../../model/parse.ts";
import type { Store } from "../db/connection.ts";
import { parseIfSound } from "../db/intact.ts";
import { appendDamagedEvent, appendEventJson, beginAttempt, forgetAttempt } from "../db/journal.ts";
import { addWholeAttempt, DAMAGED, textOf, type WholeEvidence } from "../db/whole-attempt.ts";
import { addAcceptance, addSpans } from "../db/write.ts";
import { evidenceOf } from "../read/evidence.ts";
import { journalOf } from "../read/journal.ts";
import { attemptAt } from "../read/slots.ts";
import { Events, type Line, Lines, PIECE_KINDS, Pieces } from "./export-format.ts";

type Acceptance = NonNullable<Line<"attempt">["acceptances"]>[number];
type PieceKind = (typeof PIECE_KINDS)[number];
export type AttemptLine = Line<"attempt"> | Line<"unfinished">;

function acceptancesOf(store: Store, locator: number): Acceptance[] {
  return store
    .query<Record<keyof Acceptance, string>, [number]>(
      `SELECT fingerprint, files, accepted_by AS by, accepted_at AS at FROM acceptances
       WHERE locator = +? AND json_valid(files)`,
    )
    .all(locator)
    .map((row) => ({ ...row, files: JSON.parse(row.files) }));
}

function piecesOf(
  store: Store,
  locator: number,
  kinds: readonly PieceKind[],
): Pick<AttemptLine, "evidence" | "invalid"> {
  const evidence: Record<string, unknown> = {};
  const invalid: PieceKind[] = [];
  const read = evidenceOf(store, locator);
  for (const kind of kinds) {
    const { state, value } = read(kind);
    if (state === "recorded" && safeParse(Pieces.shape[kind], value).success) evidence[kind] = value;
    else if (state !== "unavailable") invalid.push(kind);
  }
  return { evidence, invalid: invalid.length > 0 ? invalid : undefined };
}

export function attemptLine(store: Store, locator: number): AttemptLine {
  const stored = attemptAt(store, locator);
  const { runId = "", experimentId = "", evalId = "", attempt = 0, tags = [], fingerprint = "" } = stored ?? {};
  const identity = { locator: formatLocator(locator), runId, experimentId, evalId, attempt, tags, fingerprint };
  if (stored?.unfinished) {
    const restartedAs = stored.restartedAs === undefined ? undefined : formatLocator(stored.restartedAs);
    return { ...identity, startedAt: stored.result.startedAt, restartedAs, ...piecesOf(store, locator, ["spans"]) };
  }
  const sound = stored && !stored.damaged && safeParse(Lines.attempt.shape.result, stored.result).success;
  const acceptances = acceptancesOf(store, locator);
  return {
    ...identity,
    result: sound ? stored.result : null,
    ...piecesOf(store, locator, PIECE_KINDS),
    acceptances: acceptances.length > 0 ? acceptances : undefined,
  };
}

/** The events that an attempt's own line does not hold, one in memory at a time. */
export function* eventLines(store: Store, locator: number, line: AttemptLine): Generator<Line<"event">> {
  for (const { type, json } of journalOf(store, locator)) {
    if ("result" in line && (type === "turn" || type === "judge-answer")) continue;
    const event = parseIfSound<Line<"event">["event"]>(json);
    yield event && !faultIn(event) ? { event } : { event: { type }, invalid: true };
  }
}

/** What is wrong with an event, if anything. */
export function faultIn(event: Line<"event">["event"]): string | undefined {
  const schema = Events.get(event.type);
  const issue = schema && safeParse(schema, event).error?.issues[0];
  return issue && `event.${issue.path.join(".")}: ${issue.message}`;
}

/** Stores an attempt's line, in place of what the store had under its locator. */
export function putAttemptLine(store: Store, locator: number, line: AttemptLine, replacing: boolean): void {
  const identity = { ...line, locator };
  const evidence: WholeEvidence & { spans?: unknown } = { ...line.evidence };
  for (const kind of line.invalid ?? []) evidence[kind] = DAMAGED;
  if (replacing) forgetAttempt(store, locator);
  if ("result" in line) addWholeAttempt(store, identity, line.result ?? DAMAGED, evidence);
  else beginAttempt(store, identity, line.startedAt, parseLocator(line.restartedAs ?? ""));
  const spans = textOf(evidence.spans);
  if (spans) addSpans(store, locator, spans);
}

export function putAcceptances(store: Store, locator: number, line: AttemptLine): void {
  for (const { fingerprint, files, by, at } of ("result" in line && line.acceptances) || []) {
    addAcceptance(store, locator, fingerprint, files, by, at);
  }
}

export function putEventLine(store: Store, locator: number, { event, invalid }: Line<"event">): void {
  if (invalid) appendDamagedEvent(store, locator, event.type);
  else appendEventJson(store, locator, event.type, JSON.stringify(event));
}
