// What an engine says while it pulls or builds.
import { addAbortSignal, type Readable } from "node:stream";
import { BinaryReader } from "@bufbuild/protobuf/wire";
import { readLines } from "../../platform/lines.ts";

const LOG_KEPT = 3000;
const LINE_LIMIT = 2 ** 24;

interface Event {
  error?: string;
  stream?: string;
  status?: string;
  progress?: string;
  id?: string;
  aux?: unknown;
}

/** The values of one field of a protobuf message, where those are messages, text or bytes. */
function fieldsOf(message: Uint8Array, wanted: number): Uint8Array[] {
  const reader = new BinaryReader(message);
  const values: Uint8Array[] = [];
  while (reader.pos < reader.len) {
    const [number, type] = reader.tag();
    if (number === wanted) values.push(reader.bytes());
    else reader.skip(type);
  }
  return values;
}

/** BuildKit's `StatusResponse`: its vertexes (1) have a name (3) and a start (5), and its logs (3) have text (4). */
function readTrace(base64: string): { steps: string[]; log: string } {
  const status = Buffer.from(base64, "base64");
  const textOf = (message: Uint8Array, field: number): string => Buffer.concat(fieldsOf(message, field)).toString();
  const started = fieldsOf(status, 1).filter((vertex) => fieldsOf(vertex, 5).length > 0);
  return {
    steps: started.map((vertex) => textOf(vertex, 3)),
    log: fieldsOf(status, 3)
      .map((line) => textOf(line, 4))
      .join(""),
  };
}

/** A failed pull or build still answers 200, and says so only in its last event. */
export async function follow(
  stream: NodeJS.ReadableStream,
  signal: AbortSignal,
  onStep: (step: string) => void,
): Promise<void> {
  let log = "";
  let failure: string | undefined;
  function take(line: string): void {
    if (line.trim() === "" || line.length >= LINE_LIMIT) return;
    const { error, stream: text = "", status, progress, id, aux }: Event = JSON.parse(line);
    const trace = id === "moby.buildkit.trace" && typeof aux === "string" ? readTrace(aux) : undefined;
    failure ??= error;
    log = (log + text + (trace?.log ?? "")).slice(-LOG_KEPT);
    for (const step of trace?.steps ?? []) onStep(step);
    if (/^step /i.test(text)) onStep(text.trim());
    if (status) onStep(`${status} ${progress?.replace(/\[.*\]\s*/, "") ?? ""}`.trim());
  }
  await readLines(addAbortSignal(signal, stream as Readable), take, { onRest: take, enough: LINE_LIMIT });
  if (failure) throw new Error(`${failure}\n${log}`);
}
