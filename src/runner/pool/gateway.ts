// Hosts the model gateway beside a pool's executors, so that it outlives any of them. It starts when one first asks for it.
import type { Gateway } from "../../gateway/gateway.ts";
import type { Handlers } from "../../protocol/caller.ts";
import type { GatewayCalls } from "../../protocol/calls/gateway.ts";
import type { AttemptOptions } from "../../protocol/messages.ts";
import { seal } from "../../protocol/sealed.ts";
import type { Upstream } from "./transport.ts";

export function hostGateway({ offline = false }: AttemptOptions, upstream: Upstream): Gateway {
  let gateway: Gateway | undefined;

  // `require`, so that calls reach it in the order they were made, and none comes after its attempt's end.
  function calls(): Handlers<GatewayCalls> {
    gateway ??= (require("../../gateway/gateway.ts") as typeof import("../../gateway/gateway.ts")).startGateway({
      offline,
      emit({ experimentId, locator }, event) {
        const whose =
          locator === undefined ? ({ type: "stray", experimentId } as const) : ({ type: "attempt", locator } as const);
        upstream.emit({ ...whose, event: seal(event) });
        if (event.type === "spend") upstream.emit({ type: "caught-up" });
      },
      admit: ({ experimentId, locator }) =>
        upstream.isBudgeted(experimentId)
          ? upstream.ask("admit", { experimentId, locator, payee: "agent" })
          : undefined,
      recordings: (locator) => upstream.ask("recordings", locator),
      warn: (message) => upstream.emit({ type: "warning", message }),
    });
    return gateway.calls;
  }

  return {
    calls: {
      grantToken: (request) => calls().grantToken(request),
      openModelTurn: (turn) => calls().openModelTurn(turn),
      watchModelTurn: (turn) => calls().watchModelTurn(turn),
      closeModelTurn: (turn) => calls().closeModelTurn(turn),
      lateModelCalls: (locator) => calls().lateModelCalls(locator),
    },
    attemptEnded: (locator) => gateway?.attemptEnded(locator),
    close: async () => gateway?.close(),
  };
}
