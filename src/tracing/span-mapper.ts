import { Span } from "../model/attempt.ts";
import { UserError } from "../model/errors.ts";
import { parse } from "../model/parse.ts";

/** What a `spanMapper` may change. A span's ids and its turn are not the mapper's to decide. */
const Changes = Span.pick({
  name: true,
  error: true,
  operation: true,
  model: true,
  inputTokens: true,
  outputTokens: true,
  toolName: true,
  toolCallId: true,
  service: true,
  attributes: true,
}).partial();

/** Runs an agent's `spanMapper`. The children of a span that it drops move up to the nearest span that it keeps. */
export function applyMapper(spans: readonly Span[], mapper: (span: Span) => unknown): Span[] {
  const kept: Span[] = [];
  const dropped = new Map<string, string | undefined>();
  for (const span of spans) {
    const changes = mapper({ ...span });
    if (changes instanceof Promise) {
      changes.catch(() => {});
      throw new UserError("spanMapper returned a promise. It cannot be async.");
    }
    if (changes === null) dropped.set(span.spanId, span.parentSpanId);
    else kept.push({ ...span, ...parse(Changes, changes ?? {}, "spanMapper's result") });
  }
  for (const span of kept) {
    // Each dropped span is taken out as it is passed, so that parents in a circle end the climb too.
    const passed: string[] = [];
    for (let id = span.parentSpanId; id !== undefined && dropped.has(id); id = span.parentSpanId) {
      span.parentSpanId = dropped.get(id);
      dropped.delete(id);
      passed.push(id);
    }
    for (const id of passed) dropped.set(id, span.parentSpanId);
  }
  return kept;
}
