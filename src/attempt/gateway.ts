// An attempt's dealings with the model gateway, which runs in the supervisor.
import type { Agent } from "../agents/agent.ts";
import { accessOf, routeOf, watchedAccess } from "../gateway/access.ts";
import { serverTokens } from "../gateway/experiment-access.ts";
import { doubtTurn, excessUSD, fillTurn } from "../gateway/fill-turn.ts";
import type { TurnRecord } from "../model/attempt.ts";
import type { Fault } from "../model/catalog.ts";
import { addCosts } from "../model/usage.ts";
import { errorFrom } from "../protocol/caller.ts";
import type { Grant, TurnTraffic } from "../protocol/calls/gateway.ts";
import { newTraceContext } from "../tracing/turn-telemetry.ts";
import type { Attempt } from "./attempt.ts";
import type { AttemptGateway } from "./gateway-seam.ts";

/** Agents that are known to call their model through the gateway. */
const heardFrom = new WeakSet<Agent>();

const HELD_UP: Fault = {
  message: "The agent's time ran out after its model calls had waited for the budget.",
  code: "held-up",
  outside: "stopped",
  fix: "Raise the budget, or lower --max-concurrency.",
};

/** Undefined for a coding agent whose sign-in the gateway cannot carry. */
export async function openGateway(attempt: Attempt): Promise<AttemptGateway | undefined> {
  const { agent, experiment, config } = attempt.plan;
  const { locator, experimentId } = attempt.job;
  const { ask } = attempt.supervisor;
  const route = await routeOf(agent, experiment.model, config.pricing);
  if (!route) return undefined;
  const grant = await ask("grantToken", { experimentId, locator, route });
  const isCodingAgent = agent.upstreams !== undefined;
  const shared = new Set([route.fixed?.token, serverTokens.get(experimentId)].filter((token) => token !== undefined));
  const closers: (() => Promise<TurnTraffic>)[] = [];
  const total = { answered: 0, reused: 0 };
  let paidUSD: number | null = 0;
  /** A turn was answered with no call through the gateway. */
  let bypassed = false;

  /** Reports what the agent paid in some other way than through the gateway. To be called before the turn is filled in. */
  function spendBeside(record: TurnRecord, traffic: TurnTraffic): void {
    if (traffic.answered > 0) {
      heardFrom.add(agent);
      const usd = isCodingAgent ? 0 : excessUSD(record.usage, traffic.usage);
      if (usd > 0) attempt.emit({ type: "spend", payee: "agent", usd });
      paidUSD = addCosts(paidUSD, usd);
    } else if (!isCodingAgent && record.status !== "unfinished" && (record.usage || !heardFrom.has(agent))) {
      bypassed = true;
      attempt.spent("agent", record.usage, "answered");
      paidUSD = addCosts(paidUSD, record.usage?.costUSD ?? null);
    }
  }

  const note = (code: string, message: string): void => attempt.diagnostic({ code, level: "info", message });

  async function closeTurn(record: TurnRecord, turn: number): Promise<TurnTraffic> {
    const traffic = await attempt.clock.paused(ask("closeModelTurn", { locator, turn, hurry: attempt.cancelled }));
    spendBeside(record, traffic);
    paidUSD = addCosts(paidUSD, traffic.paidUSD);
    total.answered += traffic.answered;
    total.reused += traffic.reused;
    const doubt = fillTurn(record, traffic, isCodingAgent);
    if (doubt) note("tools-unseen", `The gateway may not have seen every tool call of turn ${turn + 1}: ${doubt}.`);
    if (traffic.miss && !traffic.refusal) note("not-reused", `A model call was not reused. ${traffic.miss}`);
    if (traffic.providerFault && attempt.agentTimedOut && record.status === "unfinished") {
      // Its time went on retries against a provider that kept failing.
      attempt.agentTimedOut = false;
      attempt.error = { phase: "eval.run", ...traffic.providerFault };
    }
    return traffic;
  }

  /** Stops the attempt's clock while a call waits for the budget, and the attempt itself when one is refused. */
  async function watch(turn: number): Promise<void> {
    for (let isWaiting = false; ; isWaiting = !isWaiting) {
      const asked = ask("watchModelTurn", { locator, turn, isWaiting });
      const news = await (isWaiting ? attempt.clock.paused(asked) : asked);
      if (typeof news === "string") continue;
      // An agent may go on trying for minutes after it has been refused.
      if (news) attempt.abort(attempt.fail(errorFrom(news)));
      return;
    }
  }

  return {
    access: watchedAccess(accessOf(grant, route), () => shared.add(grant.token)),

    async duringSend(record, turn, send) {
      const trace = newTraceContext();
      const traceId = record.traceId ?? trace.traceId;
      let closed: Promise<TurnTraffic> | undefined;
      const close = (): Promise<TurnTraffic> => (closed ??= closeTurn(record, turn));
      attempt.signal.throwIfAborted();
      if (bypassed && attempt.job.budgeted) {
        // Its calls are not admitted one by one, so this only checks that there is money left.
        await attempt.admit("agent");
        attempt.spent("agent", undefined, "refused");
      }
      closers.push(close);
      const own = await attempt.clock.paused(
        new Promise<Grant>((resolve, reject) => {
          ask("openModelTurn", {
            locator,
            turn,
            experimentId,
            agent: agent.name,
            route,
            traceId,
            sharedTokens: [...shared],
          }).then(resolve, reject);
          attempt.onAbort.push(() => reject(attempt.signal.reason));
        }),
      );
      watch(turn).catch(() => {});

      try {
        await send(accessOf(own, route, `00-${traceId}-${trace.spanId}-01`));
      } catch (error) {
        const { refusal, providerFault } = await close();
        const cause = refusal ?? providerFault;
        throw cause ? errorFrom(cause) : error;
      }
      const { refusal, providerFault, waitedMs } = await close();
      const heldUp = record.timedOut && waitedMs > record.durationMs / 20 ? HELD_UP : undefined;
      // An application may word its model's outage as a reply. A coding agent's last call may be a mere aside.
      const cause = refusal ?? heldUp ?? (isCodingAgent && record.status === "completed" ? undefined : providerFault);
      if (!cause) return;
      record.status = "unfinished";
      throw errorFrom(cause);
    },

    async settle() {
      await Promise.allSettled(closers.map((close) => close()));
      if (closers.length === 0) return;
      for (const turn of await ask("lateModelCalls", locator).catch(() => [])) {
        const record = attempt.turnRecords[turn];
        if (record) doubtTurn(record);
      }
    },

    paidUSD: () => paidUSD,
    reused: () => (total.reused === 0 ? undefined : total.reused === total.answered ? "all" : "some"),
  };
}
