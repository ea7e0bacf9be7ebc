import type { Telemetry } from "../agents/agent.ts";
import { messageOf } from "../model/errors.ts";
import type { TurnCalls } from "../protocol/calls/tracing.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { turnTelemetry } from "../tracing/turn-telemetry.ts";
import type { Attempt } from "./attempt.ts";

export interface TurnTrace {
  traceId: string;
  telemetry: Telemetry | undefined;
  end(threw: boolean): void;
}

/** Waits until the receiver lets this turn start, and gives it its trace. */
export async function traceTurn(attempt: Attempt, turn: number, sandbox: Sandbox): Promise<TurnTrace> {
  const { supervisor, signal, job, plan } = attempt;
  const { locator, experimentId, evalId } = job;
  const { name, kind, tracing, spanMapper } = plan.agent;
  const sandboxed = kind === "sandbox-agent";
  let open = true;

  function end(threw: boolean): void {
    if (open) void supervisor.ask("closeTurn", { locator, turn, threw });
    open = false;
  }

  signal.throwIfAborted();
  const { origin, ...trace } = await attempt.clock.paused(
    new Promise<ReturnType<TurnCalls["openTurn"]>>((resolve, reject) => {
      const request = { locator, turn, experimentId, evalId, agent: name, sandboxed, mapped: !!spanMapper };
      supervisor.ask("openTurn", request).then(resolve, reject);
      attempt.onAbort.push(() => {
        end(false);
        reject(signal.reason);
      });
    }),
  );
  const reachable = sandboxed ? await fromInside(attempt, sandbox, origin) : origin;
  const protocol = typeof tracing === "object" ? tracing.protocol : undefined;
  return {
    traceId: trace.traceId,
    telemetry: reachable === undefined ? undefined : turnTelemetry(reachable, trace, protocol),
    end,
  };
}

/** Spans never decide a verdict, so a sandbox that cannot reach the receiver only goes without them. */
async function fromInside(attempt: Attempt, sandbox: Sandbox, origin: string): Promise<string | undefined> {
  const { reachHost } = await import("../sandbox/host-port.ts");
  try {
    return await reachHost(sandbox, origin);
  } catch (error) {
    attempt.signal.throwIfAborted();
    attempt.diagnostic({ code: "spans-unavailable", level: "warning", message: messageOf(error) });
  }
}
