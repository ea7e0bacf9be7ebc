import type { Agent } from "../agents/agent.ts";
import type { GatewayAccess } from "../model/gateway.ts";
import type { Price } from "../model/usage.ts";
import type { Ask } from "../protocol/caller.ts";
import type { GatewayCalls } from "../protocol/calls/gateway.ts";
import { accessOf, routeOf, watchedAccess } from "./access.ts";

const granted = new Map<string, Promise<GatewayAccess | undefined>>();

/** By experiment, the token that its `setup` has handed to a server. */
export const serverTokens = new Map<string, string>();

/** The `ctx.gateway` of an experiment's hooks. A coding agent's experiment has none. */
export function experimentAccess(
  ask: Ask<GatewayCalls>,
  experimentId: string,
  agent: Agent,
  pricing: Record<string, Price> | undefined,
): Promise<GatewayAccess | undefined> {
  return granted.getOrInsertComputed(experimentId, async () => {
    const route = agent.upstreams ? undefined : await routeOf(agent, undefined, pricing);
    if (!route) return undefined;
    const grant = await ask("grantToken", { experimentId, route });
    return watchedAccess(accessOf(grant, route), () => serverTokens.set(experimentId, grant.token));
  });
}
