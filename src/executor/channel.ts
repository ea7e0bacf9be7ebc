// The executor's side of the pipe. What matters is written synchronously: whatever is queued is lost if a test then spins.

import { writeSync } from "node:fs";
import { checkIn } from "../platform/event-loop.ts";
import type { AttemptEvent } from "../protocol/attempt-events.ts";
import type { FromExecutor } from "../protocol/messages.ts";
import { MESSAGE_FD } from "../protocol/messages.ts";
import { BETWEEN_PIECES, eventLine, readEventLine, textOf } from "../protocol/sealed.ts";
import { areClear, maskedJson } from "../secrets/content.ts";
import { stringify } from "../text/json.ts";

const MAX_HELD = 64 * 1024;
/** So many writes may wait for room in the pipe while the supervisor commits. */
const MAX_UNSENT = 128;

type Held = FromExecutor | AttemptEvent;

/** Messages that wait to go together, and their lines, which are not masked yet. */
let held: Held[] = [];
let heldText = "";
const unsent: Buffer[] = [];
let retry: Timer | undefined;
let sink: Bun.FileSink | undefined;

function queueHeld(): void {
  const [messages, text] = [held, heldText];
  [held, heldText] = [[], ""];
  // Looking may find a new secret, of which the supervisor is then told first.
  const masked = areClear(messages.map(partWithChunks), text) ? text : maskedLines(messages, text);
  unsent.push(Buffer.from(masked));
}

/** Of a result, only logs and diagnostics can hold a text that came in pieces. */
function partWithChunks(message: Held): unknown {
  return message.type === "finished" ? [message.evidence.logs, message.evidence.outcome.diagnostics] : message;
}

/** It goes by the text, since project code may have changed a message's objects while it was held. */
function maskedLines(messages: Held[], text: string): string {
  const lines = text.split("\n", messages.length).map((line, index) => {
    // The supervisor needs these as they are, and neither stores nor prints them.
    if (messages[index]?.type === "secret" || messages[index]?.type === "call") return line;
    const sealed = readEventLine(line);
    if (!sealed) return maskedJson(JSON.parse(line));
    const pieces = sealed.event.json.split(BETWEEN_PIECES).map((piece) => piece && maskedJson(JSON.parse(piece)));
    return eventLine(sealed.locator, sealed.event.type, pieces.join(BETWEEN_PIECES));
  });
  return `${lines.join("\n")}\n`;
}

/** Writes as much as the pipe takes. Returns whether that was all. */
function write(): boolean {
  if (held.length > 0) queueHeld();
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
  held.push(message);
  heldText += `${stringify(message)}\n`;
}

export function holdEvent(locator: number, event: AttemptEvent): void {
  held.push(event);
  heldText += `${eventLine(locator, event.type, textOf(event, stringify))}\n`;
  if (heldText.length <= MAX_HELD) return;
  // Making a writer is the one way to have the pipe refuse a write instead of blocking it.
  if (!sink && process.platform !== "win32") sink = Bun.file(MESSAGE_FD).writer();
  sendHeld();
}

export function tell(message: FromExecutor): void {
  hold(message);
  flush();
}
