import { createParser } from "eventsource-parser";
import { messageOf, UserError } from "../model/errors.ts";
import type { AgentEvent } from "../model/events.ts";
import type { Usage } from "../model/turn.ts";
import { droppedFault, ProviderFault, reportedFault, type Server } from "../providers/faults.ts";
import { parseKeepingDigits } from "../text/long-integers.ts";
import type { Loose, WireFormat } from "./formats/format.ts";
import { type Exchange, isEventStream } from "./relay.ts";

export interface Answer {
  events: AgentEvent[];
  usage?: Usage;
  firstTokenMs?: number;
  /** Why there is no whole answer. */
  fault?: UserError;
  /** The client was sent an answer that the gateway could not read, so that it may have acted on it. */
  unreadable?: boolean;
}

/** Reads the copy of an answer, once the client has had it. It never throws. */
export function readAnswer(format: WireFormat, exchange: Exchange, server: Server): Answer {
  const { received, fault } = exchange;
  if (fault && received.length === 0) return { events: [], fault };
  try {
    if (!isEventStream(exchange.contentType)) {
      const { events, usage } = format.read(
        parseKeepingDigits(new TextDecoder().decode(Buffer.concat(received.map(({ bytes }) => bytes)))),
      );
      return { events, usage, firstTokenMs: received[0]?.atMs };
    }
    const { frames, firstTokenMs } = framesOf(format, exchange, server);
    const { result, finished } = format.assemble(frames);
    const { events, usage } = format.read(result);
    // The usage of a stream that broke off is only what it had counted by then.
    return finished ? { events, usage, firstTokenMs } : { events, firstTokenMs, fault: fault ?? droppedFault(server) };
  } catch (error) {
    if (fault || error instanceof ProviderFault) return { events: [], fault: fault ?? (error as ProviderFault) };
    return {
      events: [],
      unreadable: true,
      fault: new UserError(`The gateway cannot read the answer. ${messageOf(error)}`),
    };
  }
}

function framesOf(
  format: WireFormat,
  { received, fault }: Exchange,
  server: Server,
): { frames: Loose[]; firstTokenMs?: number } {
  const frames: Loose[] = [];
  const decoder = new TextDecoder();
  let firstTokenMs: number | undefined;
  let now = 0;
  const parser = createParser({
    onEvent({ event, data }) {
      const frame = data.trimStart().startsWith("{") ? parseKeepingDigits(data) : undefined;
      // Some servers mark a failure only by the event's name, and the providers' SDKs throw on that too.
      if (event === "error") throw reportedFault(Object(frame).error ?? frame ?? data, server);
      if (!frame) return;
      frames.push(frame);
      if (firstTokenMs === undefined && format.hasToken(frame)) firstTokenMs = now;
    },
  });
  for (const { bytes, atMs } of received) {
    now = atMs;
    parser.feed(decoder.decode(bytes, { stream: true }));
  }
  // Some servers leave out the last blank line.
  if (!fault) parser.feed("\n\n");
  return { frames, firstTokenMs };
}
