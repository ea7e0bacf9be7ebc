import type { ActionStatus } from "../model/events.ts";
import type { ToolCall } from "../model/tool-calls.ts";
import { clip } from "../secrets/mask.ts";
import { plural } from "../text/format.ts";
import { type Mismatch, mismatches, type Pattern, placeOf } from "./difference.ts";
import { type Finding, shown, shownList, written } from "./finding.ts";
import { absence, absenceOfFailure, callsOf, eventsOf, presence, type Scope } from "./scope.ts";

export interface ToolFilter {
  /** Matched partially and deeply. It may hold a RegExp or a predicate. */
  input?: Pattern;
  /** Matched as `input` is. */
  output?: Pattern;
  /** Exactly this many matching calls. Without it, at least one. */
  count?: number;
  /** `pending` is a call with no result yet. */
  status?: ActionStatus | "pending";
}

const isNamed = (call: ToolCall, name: string): boolean => call.name === name || call.tool === name;

function listed(calls: readonly ToolCall[]): string {
  const line = ({ name, input, status }: ToolCall): string =>
    `${name}(${input === undefined ? "" : clip(written(input), 300)})${status === "completed" ? "" : ` ${status}`}`;
  return calls.length === 0 ? "no tool calls" : shownList(calls, line, "\n");
}

/** Every call that the scope had a part in. */
function seenCalls(scope: Scope): ToolCall[] {
  const { made, resumed } = callsOf(scope);
  return resumed.length === 0 ? made : [...resumed, ...made];
}

/** The calls that count against a limit. A refusal of an earlier call is none of this scope's doing. */
function countedCalls(scope: Scope): ToolCall[] {
  const { made, resumed } = callsOf(scope);
  return [...resumed.filter(({ status }) => status !== "rejected"), ...made];
}

function differences(call: ToolCall, filter: ToolFilter): Mismatch[] {
  return (["input", "output", "status"] as const).flatMap((field) =>
    filter[field] === undefined ? [] : mismatches(filter[field], call[field], field),
  );
}

function wanted(name: string, filter: ToolFilter): string {
  const terms = (["input", "output", "status"] as const).flatMap((field) =>
    filter[field] === undefined ? [] : [`${field} ${written(filter[field])}`],
  );
  return shown(terms.length > 0 ? `${name} with ${terms.join(" and ")}` : name);
}

/** A count that is right proves that there were no more, which takes complete evidence. */
export function counted(
  scope: Scope,
  kind: "actions" | "messages" | "events",
  found: number,
  count: number | undefined,
  finding: Omit<Finding, "score">,
): Finding {
  if (count === undefined || found < count)
    return presence(scope, kind, { ...finding, score: count === undefined && found > 0 ? 1 : 0 });
  return absence(scope, kind, { ...finding, score: found === count ? 1 : 0 });
}

export function calledTool(scope: Scope, name: string, filter: ToolFilter): Finding {
  const calls = seenCalls(scope);
  const expected = `${filter.count === undefined ? "a call" : plural(filter.count, "call")} of ${wanted(name, filter)}`;
  const fitting: ToolCall[] = [];
  let nearest: { call: ToolCall; differs: Mismatch[] } | undefined;
  for (const call of calls) {
    if (!isNamed(call, name)) continue;
    const differs = differences(call, filter);
    if (differs.length === 0) fitting.push(call);
    else if (!nearest || differs.length < nearest.differs.length) nearest = { call, differs };
    if (fitting.length > 0 && filter.count === undefined) break;
  }
  const found = fitting.length;
  if (found > 0 || !nearest) {
    const matched = found > 0 && filter.count !== undefined ? `${found} matched` : undefined;
    const received = listed(found > 0 ? fitting : calls);
    return counted(scope, "actions", found, filter.count, {
      expected,
      received,
      reason: matched,
      gist: matched ?? "never called",
    });
  }
  const { call } = nearest;
  const differs = nearest.differs.map((describe) => describe());
  return counted(scope, "actions", 0, filter.count, {
    expected,
    received: `${listed([call])}${call.output === undefined ? "" : ` → ${clip(written(call.output), 1000)}`}`,
    reason: `the nearest call differs in ${differs.join("; ")}`,
    gist: `differs in ${placeOf(differs[0] ?? "")}`,
  });
}

function noneOf(scope: Scope, offenders: readonly ToolCall[], expected: string, gist: string): Finding {
  return absence(scope, "actions", {
    score: offenders.length === 0 ? 1 : 0,
    expected,
    received: listed(offenders),
    gist,
  });
}

export function notCalledTool(scope: Scope, name: string, filter: ToolFilter): Finding {
  const offenders = countedCalls(scope).filter((call) => isNamed(call, name) && differences(call, filter).length === 0);
  return noneOf(scope, offenders, `no call of ${wanted(name, filter)}`, "it was called");
}

export function maxToolCalls(scope: Scope, limit: number): Finding {
  const calls = countedCalls(scope);
  return noneOf(
    scope,
    calls.length > limit ? calls : [],
    limit === 0 ? "no tool calls" : `at most ${plural(limit, "tool call")}`,
    limit === 0 ? `${calls[0]?.name} was called` : "over the limit",
  );
}

export function noFailedActions(scope: Scope): Finding {
  const outcome = (what: string, output: unknown): string =>
    `${what}${output === undefined ? "" : `: ${clip(shown(output), 1000)}`}`;
  const failed = seenCalls(scope).filter(({ status }) => status === "failed");
  const failures = [
    ...failed.map((call) => outcome(listed([call]), call.output)),
    ...eventsOf(scope).flatMap((event) =>
      event.type === "subagent.completed" && event.status === "failed"
        ? [outcome(`subagent ${event.callId} failed`, event.output)]
        : [],
    ),
  ];
  return absenceOfFailure(scope, {
    score: failures.length === 0 ? 1 : 0,
    expected: "no failed tool call",
    received: shown(shownList(failures, String, "\n")),
    gist: `${failed[0]?.name ?? "a subagent"} failed`,
  });
}

/** Whether the wanted names come in that order, with anything in between. */
export function inOrder<T>(
  items: readonly T[],
  names: readonly string[],
  is: (item: T, name: string) => boolean,
): boolean {
  let next = 0;
  for (const item of items) if (next < names.length && is(item, names[next] as string)) next++;
  return next === names.length;
}

export function toolOrder(scope: Scope, names: readonly string[]): Finding {
  const calls = seenCalls(scope);
  return presence(scope, "actions", {
    score: inOrder(calls, names, isNamed) ? 1 : 0,
    expected: names.join(" → "),
    received: namesOf(calls),
  });
}

const namesOf = (calls: readonly ToolCall[]): string => shownList(calls, ({ name }) => name, " → ") || "no tool calls";

/** The miss of a conversation in which `then` came first. A call in another conversation prepares nothing in this one. */
export function calledTooSoon(scope: Scope, first: string, then: string): Finding | undefined {
  for (const session of Map.groupBy(scope, ({ record }) => record.session).values()) {
    const calls = seenCalls(session);
    const at = calls.findIndex((call) => isNamed(call, first) || isNamed(call, then));
    if (!calls[at] || !isNamed(calls[at], then)) continue;
    return presence(scope, "actions", {
      score: 0,
      expected: `${first} before any ${then}`,
      received: namesOf(calls),
      reason: `call ${at + 1} is ${then}, with no ${first} before it`,
      gist: `${then} came first`,
    });
  }
  return undefined;
}

export function calledBefore(scope: Scope, first: string, then: string): Finding {
  const calls = seenCalls(scope);
  const finding = { expected: `${first} before any ${then}`, received: namesOf(calls) };
  if (!calls.some((call) => isNamed(call, then)))
    return presence(scope, "actions", { ...finding, score: 0, gist: `${then} was never called` });
  return calledTooSoon(scope, first, then) ?? absence(scope, "actions", { ...finding, score: 1 });
}
