import type { AgentEvent, EventType } from "../model/events.ts";
import { totalTokens } from "../model/usage.ts";
import { formatCount, formatDuration, plural } from "../text/format.ts";
import { contains } from "./difference.ts";
import { type Finding, shown, shownList, unavailable, written } from "./finding.ts";
import { andThen, isYes } from "./matcher.ts";
import {
  absence,
  agentEventsOf,
  assistantMessages,
  eventsOf,
  failureOf,
  presence,
  type Scope,
  type SeenTurn,
} from "./scope.ts";
import { nearMatch } from "./text-matchers.ts";
import { counted, inOrder } from "./tool-checks.ts";

function noteStatusChecked(scope: Scope): void {
  for (const turn of scope) turn.statusChecked = true;
}

/** The last turn of each session. */
function endings(scope: Scope): SeenTurn[] {
  return [...new Map(scope.map((turn) => [turn.record.session, turn])).values()];
}

function statusOf(turn: SeenTurn): string {
  if (turn.record.status === "failed") return `a failed turn: ${failureOf(turn)}`;
  const asked = turn.events.flatMap((event) =>
    event.type === "input.requested" ? [event.request.action ?? event.request.prompt ?? event.request.id] : [],
  );
  return turn.record.status === "waiting" ? `a turn left waiting for input (${asked.join(", ")})` : "a completed turn";
}

export function notFailed(scope: Scope, mayWait: boolean): Finding {
  noteStatusChecked(scope);
  const bad =
    scope.find(({ record }) => record.status === "failed") ??
    (mayWait ? undefined : endings(scope).find(({ record }) => record.status === "waiting"));
  return absence(scope, "status", {
    score: bad ? 0 : 1,
    expected: mayWait ? "a turn that did not fail" : "no turn failed or left waiting",
    received: bad && shown(statusOf(bad)),
    gist: bad && statusOf(bad),
  });
}

export function parked(scope: Scope): Finding {
  const last = endings(scope);
  const waiting = last.some(({ record }) => record.status === "waiting");
  if (!waiting) noteStatusChecked(last);
  return presence(scope, "status", {
    score: waiting ? 1 : 0,
    expected: "a turn waiting for input",
    received: shown(last.map(statusOf).join("\n")),
    gist: last[0] && statusOf(last[0]),
  });
}

export function messageIncludes(scope: Scope, needle: string | RegExp): Finding {
  const messages = assistantMessages(eventsOf(scope));
  const found = messages.some((text) => contains(text, needle));
  const received = found ? undefined : shownList(messages, String, "\n") || "no assistant message";
  return presence(scope, "messages", {
    score: found ? 1 : 0,
    expected: `a message that includes ${shown(written(needle))}`,
    received,
    reason: received && nearMatch(received, needle),
    gist: messages.length > 0 ? "in no message" : "no assistant message",
  });
}

/** Whether `name` is among those that `nameOf` finds in the events. */
export function occurred(
  scope: Scope,
  noun: string,
  name: string,
  nameOf: (event: AgentEvent) => string | false,
): Finding {
  const names = eventsOf(scope).flatMap((event) => nameOf(event) || []);
  return presence(scope, "events", {
    score: names.includes(name) ? 1 : 0,
    expected: `the ${noun} ${name}`,
    received: shownList(names, String, ", ") || `no ${noun}`,
  });
}

const typesIn = (events: readonly AgentEvent[]): string => shownList(events, ({ type }) => type, " → ") || "no events";

export function event(scope: Scope, type: EventType, count: number | undefined): Finding {
  if (type === "error") noteStatusChecked(scope.filter((turn) => turn.events.some((event) => event.type === type)));
  const events = agentEventsOf(scope);
  const kind = type === "message" ? "messages" : type.startsWith("action.") ? "actions" : "events";
  return counted(scope, kind, events.filter((event) => event.type === type).length, count, {
    expected: count === undefined ? `an event of type ${type}` : `${plural(count, "event")} of type ${type}`,
    received: typesIn(events),
  });
}

export function eventOrder(scope: Scope, types: readonly EventType[]): Finding {
  const events = agentEventsOf(scope);
  const score = inOrder(events, types, (event, type) => event.type === type) ? 1 : 0;
  return presence(scope, "events", { score, expected: types.join(" → "), received: typesIn(events) });
}

export function eventsSatisfy(
  scope: Scope,
  label: string,
  test: (events: AgentEvent[]) => unknown,
): Finding | Promise<Finding> {
  // The predicate may claim an absence. Without events neither of its answers means anything, and with some, only a no.
  const missing = presence(scope, "events", { score: 0, expected: label });
  if (missing.score === null) return missing;
  const events = eventsOf(scope);
  return andThen(test(events), (answer) => {
    const finding = absence(scope, "events", {
      score: isYes(answer) ? 1 : 0,
      expected: label,
      received: typesIn(events),
    });
    const declaredPartial = (["actions", "messages"] as const).find((kind) =>
      scope.some(({ record }) => (record.coverage?.[kind] ?? "complete") !== "complete"),
    );
    return declaredPartial ? absence(scope, declaredPartial, finding) : finding;
  });
}

function within(amount: number, limit: number, format: (amount: number) => string): Finding {
  // Sums of decimal prices overshoot in their last bits.
  return {
    score: amount <= limit * (1 + 1e-12) ? 1 : 0,
    expected: `at most ${format(limit)}`,
    received: format(amount),
    gist: "over the limit",
  };
}

const sum = (scope: Scope, amount: (turn: SeenTurn["record"]) => number | undefined): number =>
  scope.reduce((total, { record }) => total + (amount(record) ?? 0), 0);

export function maxTokens(scope: Scope, limit: number): Finding {
  const tokens = sum(scope, ({ usage }) => usage && totalTokens(usage));
  return absence(
    scope,
    "usage",
    within(tokens, limit, (count) => `${formatCount(count)} tokens`),
  );
}

export function maxCost(scope: Scope, limit: number): Finding {
  const cost = sum(scope, ({ usage }) => usage?.costUSD);
  const finding = absence(
    scope,
    "usage",
    within(cost, limit, (usd) => `$${Number(usd.toPrecision(6))}`),
  );
  const unpriced = scope.find(({ record }) => record.usage?.costUSD === undefined)?.record.usage;
  if (finding.score !== 1 || !unpriced) return finding;
  return unavailable(
    unpriced.model
      ? `The model ${unpriced.model} has no price. Add it under \`pricing\` in niceeval.config.ts.`
      : "No price is known. Return `usage.costUSD` or `usage.model`, or give the experiment a `model` that has `pricing` in niceeval.config.ts.",
  );
}

export function maxDuration(scope: Scope, limit: number): Finding {
  const [measured, doubt] = [sum(scope, ({ durationMs }) => durationMs), sum(scope, ({ doubtMs }) => doubtMs)];
  const finding = within(measured, limit, formatDuration);
  if (finding.score === 1 && scope.some(({ record }) => record.logged))
    return unavailable("A logged conversation does not say how long the agent took.");
  if (finding.score === 1 && scope.some(({ record }) => record.reusedCalls))
    return unavailable("The gateway reused recorded answers, which take no time. Measure it with --rerun all.");
  if (finding.score === 1 || measured - doubt > limit) return finding;
  return {
    ...unavailable(
      `Synchronous code, perhaps another attempt's, held the process for ${formatDuration(doubt)} of the agent's ${finding.received}.`,
    ),
    fix: "Make that code asynchronous, or run with --max-concurrency 1.",
  };
}
