// One attempt as lines of an export, and back. Each is held to its schema on the way out, or damage in one part would make
// `import` refuse the whole file.
import { formatLocator, parseLocator } from "../../model/locator.ts";
import { safeParse } from "../../model/parse.ts";
import type { Store } from "../db/connection.ts";
import { intact, parseIfSound } from "../db/intact.ts";
import { appendDamagedEvent, appendEventJson, beginAttempt, forgetAttempt } from "../db/journal.ts";
import { LOCATORS_IN_RUNS } from "../db/reach.ts";
import { addWholeAttempt, DAMAGED, textOf, type WholeEvidence } from "../db/whole-attempt.ts";
import { addAcceptance, addSpans } from "../db/write.ts";
import { EVIDENCE_COLUMNS, type EvidenceRow, evidenceOf } from "../read/evidence.ts";
import { journalOf } from "../read/journal.ts";
import type { StoredRun } from "../read/runs.ts";
import { EVENT_SCHEMAS, type Line, Lines, PIECE_KINDS, Pieces } from "./export-format.ts";

type Acceptance = NonNullable<Line<"attempt">["acceptances"]>[number];
type PieceKind = (typeof PIECE_KINDS)[number];
export type AttemptLine = Line<"attempt"> | Line<"unfinished">;

/** An attempt's row, and whether it has rows in other tables. Most have none, and are spared the queries. */
export interface AttemptRow
  extends EvidenceRow,
    Record<"runId" | "experimentId" | "evalId" | "fingerprint", string>,
    Record<"locator" | "attempt" | "hasEvents" | "hasSpans" | "isAccepted", number>,
    Record<"startedAt" | "restartedAs" | "checksum", number | null>,
    Record<"tags" | "result", string | null> {}

/** The attempts in these runs, each once. One whose row has been lost has empty names and no result. */
export function* attemptRows(store: Store, runs: readonly StoredRun[]): Generator<AttemptRow> {
  const isIn = (table: string): string => `EXISTS (SELECT 1 FROM ${table} WHERE locator = wanted.locator)`;
  using query = store.prepare<AttemptRow, [string]>(
    `SELECT locator, ifnull(run_id, '') AS runId, ifnull(experiment_id, '') AS experimentId, ifnull(eval_id, '') AS evalId,
       ifnull(attempt, 0) AS attempt, ifnull(fingerprint, '') AS fingerprint, tags, started_at AS startedAt,
       restarted_as AS restartedAs, checksum, result, ${EVIDENCE_COLUMNS},
       ${isIn("journal")} AS hasEvents, ${isIn("spans")} AS hasSpans, ${isIn("acceptances")} AS isAccepted
     FROM (${LOCATORS_IN_RUNS} ORDER BY 1) wanted LEFT JOIN attempts USING (locator)`,
  );
  yield* query.iterate(JSON.stringify(runs.map(({ key }) => key)));
}

function acceptancesOf(store: Store, locator: number): Acceptance[] {
  return store
    .query<Record<keyof Acceptance, string>, [number]>(
      `SELECT fingerprint, files, accepted_by AS by, accepted_at AS at FROM acceptances
       WHERE locator = +? AND json_valid(files)`,
    )
    .all(locator)
    .map((row) => ({ ...row, files: JSON.parse(row.files) }));
}

function markInvalid(line: AttemptLine, kind: PieceKind): void {
  delete line.evidence[kind];
  line.invalid = [...(line.invalid ?? []), kind];
}

export function attemptLine(store: Store, row: AttemptRow): AttemptLine {
  const { locator, runId, experimentId, evalId, attempt, fingerprint, startedAt, restartedAs } = row;
  const tags = parseIfSound<string[]>(() => row.tags) ?? [];
  const identity = { locator: formatLocator(locator), runId, experimentId, evalId, attempt, tags, fingerprint };
  const isUnfinished = row.result === null && startedAt !== null;
  const line: AttemptLine = Object.assign(
    identity,
    isUnfinished
      ? { startedAt, restartedAs: restartedAs === null ? undefined : formatLocator(restartedAs), evidence: {} }
      : {
          result: parseIfSound<Line<"attempt">["result"]>(() => intact(row.result ?? "", row.checksum)) ?? null,
          evidence: {},
          acceptances: row.isAccepted ? acceptancesOf(store, locator) : undefined,
        },
  );

  const read = evidenceOf(store, locator, row);
  for (const kind of PIECE_KINDS) {
    if (kind === "spans" ? !row.hasSpans : isUnfinished || (kind === "judge" && !row.hasEvents)) continue;
    const { state, value } = read(kind);
    if (state === "recorded") (line.evidence as Record<PieceKind, unknown>)[kind] = value;
    else if (state === "invalid") markInvalid(line, kind);
  }
  if (!safeParse(isUnfinished ? Lines.unfinished : Lines.attempt, line).success) markDamage(line);
  return line;
}

/** Takes the parts that do not fit their schemas out of a line. */
function markDamage(line: AttemptLine): void {
  const { result, tags } = Lines.attempt.shape;
  if (!tags.validate(line.tags)) line.tags = [];
  if ("result" in line && !result.validate(line.result)) line.result = null;
  for (const kind of PIECE_KINDS)
    if (kind in line.evidence && !Pieces.shape[kind].validate(line.evidence[kind])) markInvalid(line, kind);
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
  const schema = EVENT_SCHEMAS.get(event.type);
  const issue = schema && safeParse(schema, event).error?.issues[0];
  return issue && `event.${issue.path.join(".")}: ${issue.message}`;
}

/** Stores an attempt's line, in place of what the store had under its locator. */
export function putAttemptLine(store: Store, locator: number, line: AttemptLine, replacing: boolean): void {
  const { runId, experimentId, evalId, attempt, tags, fingerprint } = line;
  const identity = { locator, runId, experimentId, evalId, attempt, tags, fingerprint };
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
