import type { TurnRecord } from "../model/attempt.ts";
import type { GatewayAccess } from "../model/gateway.ts";

/** What an attempt asks of the gateway that its agent calls its model through. */
export interface AttemptGateway {
  readonly access: GatewayAccess;
  /** Wraps a send, and then amends its record. The gateway admits and reports each model call, so the send does not. */
  duringSend(record: TurnRecord, index: number, send: (access: GatewayAccess) => Promise<void>): Promise<void>;
  /** Waits for calls in flight, and gives their usage to turns that were cut off. It never rejects. */
  settle(): Promise<void>;
  /** How many of the attempt's model calls were answered from a recording. */
  reused(): "some" | "all" | undefined;
  /** What the calls that were not answered from a recording cost. Null when that is not known. */
  paidUSD(): number | null;
}
