// The model gateway: a server on loopback that stands between agents and their models. It runs in the supervisor, so
// it outlives an executor, and no agent is ever given a real key.
//
//   request → endpoints.ts (is it a model call?) → tokens.ts (whose?) → model-call.ts (reuse, or admit and relay)
import { messageOf, UserError } from "../model/errors.ts";
import { requestPacker } from "../model/packed-request.ts";
import { withDeadline } from "../platform/deadline.ts";
import { faultFrom, type Handlers } from "../protocol/caller.ts";
import type { GatewayCalls, Route } from "../protocol/calls/gateway.ts";
import type { TurnKey } from "../protocol/calls/tracing.ts";
import { priceTable } from "../providers/cost.ts";
import { CallLog } from "./call-log.ts";
import { endpointOf, errorResponse, offeredTokens } from "./endpoints.ts";
import type { GatewayHost } from "./host.ts";
import { outgoingOf, readBody } from "./incoming.ts";
import { offlineMiss, serveModelCall } from "./model-call.ts";
import { DRAIN_MS, relay } from "./relay.ts";
import { type ModelTurn, TokenRegistry } from "./tokens.ts";
import { Warnings } from "./warnings.ts";

export interface Gateway {
  calls: Handlers<GatewayCalls>;
  /** The attempt has finished, or was lost or given back. Its tokens stop working. */
  attemptEnded(locator: number): void;
  close(): Promise<void>;
}

interface InFlight {
  turn: ModelTurn | undefined;
  cutOff: AbortController;
  ended: Promise<unknown>;
}

export function startGateway(host: GatewayHost): Gateway {
  const registry = new TokenRegistry((locator) => new CallLog(() => host.recordings(locator)));
  const servers = new Map<number, Bun.Server<undefined>>();
  const inFlight = new Set<InFlight>();
  const warnings = new Warnings(host.warn);
  const strayPackers = new Map<string, ReturnType<typeof requestPacker>>();
  void priceTable();

  async function answer(request: Request): Promise<Response> {
    const url = new URL(request.url);
    const holder = registry.holderOf(offeredTokens(request.headers, url));
    if (!holder) return errorResponse(401, "This is not a token of the gateway, or its attempt has ended.");
    const endpoint = endpointOf(request.method, url.pathname, request.headers);
    if (!endpoint) {
      const what = `${request.method} ${url.pathname}`;
      if (request.method === "POST") warnings.unsupportedEndpoint(what);
      return errorResponse(404, `The gateway carries only model calls, and ${what} is none.`);
    }
    const { format } = endpoint;
    const read = await readBody(request);
    const cutOff = new AbortController();
    if (!format) {
      if (host.offline) {
        const miss = offlineMiss(`${url.pathname} is never recorded.`);
        // Clients list models in passing, and go on without.
        if (request.method === "POST")
          registry.ownerOf(holder, request.headers.get("traceparent")).turn?.refused.resolve(faultFrom(miss));
        return errorResponse(400, miss.message);
      }
      return relay(outgoingOf(request, url, endpoint, holder.route, read).outgoing, request.signal, cutOff).response;
    }

    const owner = registry.ownerOf(holder, request.headers.get("traceparent"));
    warnings.noteCall(owner.turn?.agent);
    const model = endpoint.model ?? (typeof read.body.model === "string" ? read.body.model : undefined);
    const incoming = {
      owner,
      format,
      model,
      body: read.body,
      packStray: strayPackers.getOrInsertComputed(owner.experimentId, requestPacker),
      clientGone: request.signal,
      cutOff,
      ...outgoingOf(request, url, endpoint, owner.route, read),
    };
    return new Promise((respond, fail) => {
      const ended = serveModelCall(host, incoming, respond)
        .catch(fail)
        .finally(() => inFlight.delete(call));
      const call: InFlight = { turn: owner.turn, cutOff, ended };
      inFlight.add(call);
    });
  }

  function listen(port = 0): string {
    try {
      const server = servers.getOrInsertComputed(port, () =>
        Bun.serve({
          hostname: "127.0.0.1",
          port,
          development: false,
          // A model may think for minutes in silence. The size is limited as the body is read.
          idleTimeout: 0,
          maxRequestBodySize: Number.MAX_SAFE_INTEGER,
          fetch: (request) =>
            answer(request).catch((error) => errorResponse(error instanceof UserError ? 400 : 500, messageOf(error))),
        }),
      );
      return `http://127.0.0.1:${server.port}`;
    } catch (cause) {
      throw new UserError(`The gateway cannot listen on port ${port}: ${messageOf(cause)}`, {
        code: "missing-prerequisite",
        fix: "Stop what holds it, such as another niceeval, or change `port` in the agent's `gateway`.",
        cause,
      });
    }
  }

  function serveFixed(experimentId: string, route: Route): void {
    if (!route.fixed) return;
    listen(route.fixed.port);
    registry.issue(experimentId, route, undefined, route.fixed.token);
  }

  /** Gives calls a while to end by themselves, so that their usage is known, and then cuts them off. */
  async function drain(calls: InFlight[], hurry: boolean): Promise<void> {
    if (calls.length === 0) return;
    const ended = Promise.all(calls.map((call) => call.ended));
    if (!hurry) await withDeadline(ended, DRAIN_MS);
    for (const { cutOff } of calls) cutOff.abort();
    // One that still waits for the budget to admit it ends only with its attempt.
    await withDeadline(ended, 200);
  }

  const turnAt = ({ locator, turn }: TurnKey): ModelTurn | undefined =>
    registry.turnsOf(locator).findLast((each) => each.turn === turn);

  const calls: Handlers<GatewayCalls> = {
    grantToken({ experimentId, locator, route }) {
      serveFixed(experimentId, route);
      return { origin: listen(), token: registry.issue(experimentId, route, locator) };
    },

    async openModelTurn(turn) {
      serveFixed(turn.experimentId, turn.route);
      return { origin: listen(), token: await registry.open(turn) };
    },

    watchModelTurn(key) {
      const turn = turnAt(key);
      if (!turn) return null;
      return Promise.race([turn.refused.promise, key.isWaiting ? turn.waits.ended() : turn.waits.began()]);
    },

    async closeModelTurn(key) {
      const turn = turnAt(key);
      if (!turn) throw new UserError("The attempt has ended.");
      if (turn.state === "open") warnings.noteTurn(turn.agent, () => registry.holdsOthersUp(turn));
      registry.close(turn);
      await drain(
        [...inFlight].filter((call) => call.turn === turn),
        key.hurry,
      );
      const traffic = turn.attempt.log.traffic(turn.turn);
      if (traffic.miss && !host.offline) warnings.notReused(traffic.miss);
      return {
        ...traffic,
        strays: turn.strays,
        waitedMs: turn.waits.totalMs,
        refusal: (await turn.refused.promise) ?? undefined,
      };
    },

    lateModelCalls: (locator) => registry.turnsOf(locator).flatMap(({ strays, turn }) => (strays ? turn : [])),
  };

  return {
    calls,
    attemptEnded: (locator) => registry.endAttempt(locator),
    async close() {
      await drain([...inFlight], false);
      for (const server of servers.values()) void server.stop(true);
      warnings.atEnd();
    },
  };
}
