// One model call: answered from a recording, or admitted, passed on, priced and journalled.
import { UserError } from "../model/errors.ts";
import type { ModelCall } from "../model/model-call.ts";
import type { RequestBody, requestPacker } from "../model/packed-request.ts";
import type { Usage } from "../model/turn.ts";
import type { Spend } from "../protocol/attempt-events.ts";
import { faultFrom } from "../protocol/caller.ts";
import { priced } from "../providers/cost.ts";
import { maskContent } from "../secrets/content.ts";
import { mask } from "../secrets/mask.ts";
import type { LoggedCall } from "./call-log.ts";
import { errorResponse } from "./endpoints.ts";
import type { WireFormat } from "./formats/format.ts";
import type { Caller, GatewayHost } from "./host.ts";
import { type Answer, readAnswer } from "./read-answer.ts";
import { type Recorded, requestHash } from "./recordings.ts";
import { type Exchange, type Outgoing, relay } from "./relay.ts";
import type { CallOwner } from "./tokens.ts";
import { toolOffer } from "./tool-calls.ts";

export interface Incoming {
  owner: CallOwner;
  format: WireFormat;
  model: string | undefined;
  body: RequestBody;
  outgoing: Outgoing;
  /** Set where the provider would only refuse it. */
  missingKey: UserError | undefined;
  /** Packs the requests of the experiment's calls that found no attempt. */
  packStray: ReturnType<typeof requestPacker>;
  clientGone: AbortSignal;
  cutOff: AbortController;
}

/** Calls `respond` as soon as the client can be answered, and settles once the call is on record. */
export async function serveModelCall(
  host: GatewayHost,
  incoming: Incoming,
  respond: (response: Response | Promise<Response>) => void,
): Promise<void> {
  const { owner, format, model, body, outgoing } = incoming;
  const { experimentId, route, attempt, turn } = owner;
  // An attempt that was lost may start again under its locator, and a call that outlives it is no part of the new try.
  const living = (): typeof attempt => (attempt?.ended ? undefined : attempt);
  const who = (): Caller => ({ experimentId, locator: living()?.locator });
  const { host: upstreamHost, origin, pathname } = new URL(outgoing.url);
  const url = origin + pathname;
  const startedAt = Date.now();
  const results = format.toolResults(body);
  const hidesFailures = results.length > 0 && format.hidesToolFailures === true;
  const logged: LoggedCall = { state: "running", ...toolOffer(body), results, hidesFailures, answer: [] };
  if (turn?.state === "open") turn.attempt.log.callsOf(turn.turn).push(logged);
  let hash: string | undefined;
  const hashed = (): string => (hash ??= requestHash(outgoing.url, outgoing.headers, body));

  function journal(rest: Partial<ModelCall>): void {
    const asked = { turn: living() && turn?.turn, format: format.name, model, url, startedAt, requestHash: hashed() };
    host.emit(who(), {
      type: "model-call",
      call: { ...asked, request: (living()?.log.pack ?? incoming.packStray)(body), events: [], ...rest },
    });
  }

  function reuse({ events, usage, status, recording }: Recorded): void {
    Object.assign(logged, { state: "reused", answer: events, usage });
    journal({ events, usage, status, recording, reused: true });
    respond(new Response(recording.body, { headers: { "content-type": recording.contentType } }));
  }

  try {
    if (route.reuse && attempt) {
      const recordings = await attempt.log.recordings();
      const recorded = recordings.take(hashed());
      if (recorded) return reuse(recorded);
      if (host.offline || !(recordings.isEmpty || attempt.log.missExplained))
        logged.miss = recordings.explainMiss(hashed(), url, body);
      attempt.log.missExplained = true;
    }
    if (host.offline) throw offlineMiss(logged.miss);
    if (incoming.missingKey) throw incoming.missingKey;
    const admission = host.admit(who());
    if (admission) await (turn ? turn.waits.during(admission) : admission);
  } catch (error) {
    const fault = faultFrom(error);
    logged.state = "free";
    turn?.refused.resolve(fault);
    journal({ error: fault.message });
    // No client tries a 400 again.
    return respond(errorResponse(400, `${fault.message} ${fault.fix ?? ""}`.trim()));
  }
  if (incoming.clientGone.aborted) {
    logged.state = "free";
    host.emit(who(), spendOf("free"));
    return respond(errorResponse(400, "The client hung up."));
  }

  const { response, ended } = relay(outgoing, incoming.clientGone, incoming.cutOff);
  respond(response);
  const exchange = await ended;
  await afterWaitingRequests();
  const answer = readAnswer(format, exchange, outgoing.server);
  const { events, fault, firstTokenMs, unreadable } = answer;
  const usage =
    answer.usage &&
    (await priced({ ...answer.usage, model: answer.usage.model ?? model, host: upstreamHost }, model, route.pricing));
  const state = !fault ? "answered" : unreadable ? "unreadable" : exchange.free ? "free" : "cut";
  // The calls in an answer that broke off cannot have been run.
  Object.assign(logged, { state, answer: fault ? [] : events, usage, providerFault: fault?.code && faultFrom(fault) });
  journal({
    events,
    usage,
    error: fault?.message,
    status: exchange.status,
    durationMs: rounded(exchange.durationMs),
    firstTokenMs: firstTokenMs && rounded(firstTokenMs),
    recording: route.reuse ? recordingOf(exchange, answer) : undefined,
  });
  host.emit(who(), spendOf(state, usage, model));
}

let queue: Promise<void> = Promise.resolve();

/** Answers are put on record one at a time, so that a request or a chunk never waits behind a whole burst of them. */
function afterWaitingRequests(): Promise<void> {
  queue = queue.then(() => new Promise((resolve) => setImmediate(resolve)));
  return queue;
}

const rounded = (ms: number): number => Math.round(ms * 10) / 10;

function spendOf(state: LoggedCall["state"], usage?: Usage, model?: string): Spend {
  const spend = { type: "spend", payee: "agent" } as const;
  if (state === "free") return { ...spend, usd: 0, failed: true };
  if (state === "cut") return { ...spend, usd: null, failed: true };
  return usage?.costUSD === undefined
    ? { ...spend, usd: null, model: usage?.model ?? model }
    : { ...spend, usd: usage.costUSD };
}

/** An answer with a secret in it is not kept: masked, it would be another answer, and a stream may split it past masking. */
function recordingOf({ contentType, passedOn }: Exchange, { events, fault }: Answer): ModelCall["recording"] {
  if (fault) return undefined;
  const body = Buffer.concat(passedOn).toString();
  return mask(body) !== body || maskContent(events) !== events ? undefined : { contentType, body };
}

export function offlineMiss(why = "It found no turn, and recordings belong to an attempt."): UserError {
  return new UserError(`A model call has no recording, and the run is --offline. ${why}`, {
    code: "offline-miss",
    outside: "stopped",
    fix: "Run once without --offline to record it. Where the store is new, first bring the recordings in with: niceeval import",
  });
}
