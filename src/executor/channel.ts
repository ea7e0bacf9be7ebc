// The executor's side of the pipe. What matters is written synchronously: whatever is queued is lost if a test then spins.

import { writeSync } from "node:fs";
import { checkIn } from "../platform/event-loop.ts";
import type { AttemptEvent } from "../protocol/attempt-events.ts";
import type { FromExecutor } from "../protocol/messages.ts";
import { MESSAGE_FD } from "../protocol/messages.ts";
import { eventLine, maskedText, readEventLine, textOf } from "../protocol/sealed.ts";
import { areClear, maskedJson } from "../secrets/content.ts";
import { stringify } from "../text/json.ts";

const MAX_HELD = 64 * 1024;
/** So many writes may wait for room in the pipe while the supervisor commits. */
const MAX_UNSENT = 128;

/** The lines that wait to go together, which are not masked yet. */
let held = "";
/** The values in them that may hold a text which came in pieces. */
let chunked: unknown[] = [];
const unsent: Buffer[] = [];
let retry: Timer | undefined;
let sink: Bun.FileSink | undefined;

function queueHeld(): void {
  const [text, values] = [held, chunked];
  [held, chunked] = ["", []];
  // Looking may find a new secret, of which the supervisor is then told first.
  unsent.push(Buffer.from(areClear(values, text) ? text : text.split("\n").map(maskedLine).join("\n")));
}

/** It goes by the text, since project code may have changed a message's objects while it was held. */
function maskedLine(line: string): string {
  if (line === "") return line;
  const sealed = readEventLine(line);
  if (sealed) return eventLine(sealed.locator, sealed.event.type, maskedText(sealed.event));
  const message: FromExecutor = JSON.parse(line);
  // The supervisor needs these as they are, and neither stores nor prints them.
  return message.type === "secret" || message.type === "call" ? line : maskedJson(message);
}

/** Writes as much as the pipe takes. Returns whether that was all. */
function write(): boolean {
  if (held !== "") queueHeld();
  try {
    for (let bytes = unsent[0]; bytes; bytes = unsent[0]) {
      const written = writeSync(MESSAGE_FD, bytes);
      if (written < bytes.length) unsent[0] = bytes.subarray(written);
      else unsent.shift();
    }
  } catch (error) {
    // Anything else means that the supervisor is gone.
    if ((error as NodeJS.ErrnoException).code !== "EAGAIN") process.kill(process.pid, "SIGKILL");
  }
  return unsent.length === 0;
}

export function flush(): void {
  if (write()) return;
  do Bun.sleepSync(1);
  while (!write());
  // No attempt is to blame for this wait.
  checkIn(undefined);
}

/** Sends what is held, without waiting for a pipe that is full. */
export function sendHeld(): void {
  clearTimeout(retry);
  if (unsent.length >= MAX_UNSENT) flush();
  else if (!write()) retry = setTimeout(sendHeld, 1);
}

/** Holds a message back to go with others. Only for what is cheap to make again. */
export function hold(message: FromExecutor): void {
  chunked.push(message);
  held += `${stringify(message)}\n`;
}

/** `turns` are the events behind a result's `instantTurns`. */
export function holdEvent(locator: number, event: AttemptEvent, turns?: AttemptEvent[]): void {
  if (event.type !== "finished") chunked.push(event);
  else {
    // Of a result, only logs, diagnostics and turns can hold a text that came in pieces.
    const { logs, outcome } = event.evidence;
    if (logs ?? outcome.diagnostics) chunked.push([logs, outcome.diagnostics]);
    if (turns) chunked.push(...turns);
  }
  held += `${eventLine(locator, event.type, textOf(event, stringify))}\n`;
  if (held.length <= MAX_HELD) return;
  // Making a writer is the one way to have the pipe refuse a write instead of blocking it.
  if (!sink && process.platform !== "win32") sink = Bun.file(MESSAGE_FD).writer();
  sendHeld();
}

export function tell(message: FromExecutor): void {
  hold(message);
  flush();
}
