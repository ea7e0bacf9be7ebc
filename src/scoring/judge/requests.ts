// How any request to the judge's server is reused, admitted, retried, priced and recorded.
import type { JudgeCall } from "../../model/attempt.ts";
import { UserError } from "../../model/errors.ts";
import { contentHash } from "../../model/hash.ts";
import type { Usage } from "../../model/turn.ts";
import type { Price } from "../../model/usage.ts";
import { priced } from "../../providers/cost.ts";
import { askWithRetries, type Completion, type Rejection } from "./client.ts";
import type { JudgeEndpoint } from "./settings.ts";

/** What asking the judge needs of its caller. */
export interface JudgeIo {
  signal: AbortSignal;
  pricing?: Record<string, Price> | undefined;
  /** Only `recorded` may answer, so no key is needed and nothing is paid. */
  offline?: boolean | undefined;
  /** An earlier answer to the request with this hash. */
  recorded(request: string): string | undefined;
  /** Called for each request that the judge worked on, and for each reused answer. */
  answered(call: JudgeCall): void;
  /** An attempt adds its clock and its budget. */
  attempt?: Parameters<typeof askWithRetries>[0] & {
    clock: { now(): number };
    /** For each request that is under way, what reports it as cut off. */
    openJudgeCalls: Set<() => void>;
    inPlace<T>(key: string, most: number, work: () => Promise<T>): Promise<T>;
    admit(payee: "judge"): Promise<void> | undefined;
    spent(payee: "judge", usage: Usage | undefined, ending: "answered" | "failed" | "refused"): void;
  };
}

export const FREE: Usage = { inputTokens: 0, outputTokens: 0, costUSD: 0 };

/** A call that has yet to be made. Its hash leaves out the address's query, which may hold a key. */
export function newCall(name: string, { url, model }: JudgeEndpoint, body: object, io: JudgeIo): JudgeCall {
  const request = contentHash(JSON.stringify([url.origin, url.pathname, body]));
  return { name, model, request, startMs: io.attempt?.clock.now() ?? 0, durationMs: 0 };
}

export function reusedAnswer(call: JudgeCall, io: JudgeIo): string | undefined {
  const answer = io.recorded(call.request ?? "");
  if (answer !== undefined) Object.assign(call, { usage: FREE, reused: true });
  return answer;
}

function offlineMiss(): UserError {
  return new UserError("The judge has no recorded answer to this request, and the run is --offline.", {
    code: "offline-miss",
    fix: "Run once without --offline. A recording needs the same question, material, judge model and baseUrl.",
  });
}

/** Fills in the call's time and usage, and reports its cost. It throws when the judge did no work. */
export async function paidAnswer(
  call: JudgeCall,
  endpoint: JudgeEndpoint,
  io: JudgeIo,
  send: () => Promise<Completion | Rejection>,
): Promise<Completion["answer"]> {
  if (io.offline) throw offlineMiss();
  const { attempt, signal } = io;
  const open = attempt?.openJudgeCalls ?? new Set();
  const waiter = attempt ?? { signal, clock: { paused: (work) => work }, progress() {}, onAbort: [] };
  await attempt?.admit("judge");
  let sentAt: number | undefined;
  const stopClock = (): void => {
    call.durationMs = Math.round(performance.now() - (sentAt ?? 0));
  };
  /** A request that is cut off counts as an unknown cost, and not as none. */
  const giveUp = (): void => {
    if (!open.delete(giveUp)) return;
    if (sentAt !== undefined) {
      stopClock();
      io.answered(call);
    }
    attempt?.spent("judge", undefined, sentAt === undefined ? "refused" : "failed");
  };
  open.add(giveUp);
  const request = async (): Promise<Completion | Rejection> => {
    call.startMs = attempt?.clock.now() ?? 0;
    sentAt = performance.now();
    const result = await send();
    stopClock();
    if ("error" in result) sentAt = undefined;
    return result;
  };
  const { url, maxConcurrency } = endpoint;
  try {
    const { answer, usage } = await askWithRetries<Completion>(waiter, endpoint, () =>
      attempt && maxConcurrency ? attempt.inPlace(`${url.origin}${url.pathname}`, maxConcurrency, request) : request(),
    );
    call.usage = usage && (await priced(usage, endpoint.model, io.pricing));
    if (!open.delete(giveUp)) signal.throwIfAborted();
    attempt?.spent("judge", call.usage, typeof answer === "string" ? "answered" : "failed");
    return answer;
  } finally {
    giveUp();
  }
}
