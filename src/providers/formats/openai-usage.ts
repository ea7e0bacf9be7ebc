// What agents and the judge both need to know of OpenAI-compatible servers.
import * as z from "zod";
import { safeParse } from "../../model/parse.ts";
import type { Usage } from "../../model/turn.ts";

/** How long a response asks its client to wait. `Retry-After` holds seconds or a date. */
export function retryAfterMs(headers: Pick<Headers, "get">, now: number = Date.now()): number | undefined {
  const decimal = (text: string | null): number => (text && /^\d+(\.\d+)?$/.test(text) ? Number(text) : Number.NaN);
  const after = headers.get("retry-after");
  const date = after?.endsWith("GMT") ? Math.max(0, Date.parse(after) - now) : Number.NaN;
  return [decimal(headers.get("retry-after-ms")), decimal(after) * 1000, date].find(Number.isFinite);
}

// Gemini words its per-minute limit as an exceeded quota too, so that phrase alone proves nothing.
const EXHAUSTED =
  /insufficient[_ ](quota|balance|credits|funds)|billing_(hard_limit|not_active|error)|credit balance is too low|budget_exceeded|PerDay/i;

/** Whether a refusal means that the money or the day's allowance is gone, so that a retry cannot help. */
export function isQuotaExhausted(status: number | undefined, body: string): boolean {
  return status === 402 || EXHAUSTED.test(body);
}

const WireUsage = z.lazy(() => {
  const count = z.number().nonnegative().nullish();
  const details = z.object({ cached_tokens: count, cache_write_tokens: count }).nullish();
  return z.object({
    prompt_tokens: count,
    completion_tokens: count,
    prompt_tokens_details: details,
    input_tokens: count,
    output_tokens: count,
    input_tokens_details: details,
    total_tokens: count,
    /** DeepSeek's name for cached tokens. */
    prompt_cache_hit_tokens: count,
    /** What OpenRouter charged, in USD. */
    cost: count.catch(undefined),
  });
});

/** The `usage` of a Chat Completions or Responses result, or undefined where the server did not count. */
export function openAIUsage(usage: unknown, model?: string | null): Usage | undefined {
  const wire = safeParse(WireUsage, usage).data;
  const input = wire?.prompt_tokens ?? wire?.input_tokens;
  const output = wire?.completion_tokens ?? wire?.output_tokens;
  // Servers that do not count send zeros, and no real request has an empty prompt.
  if (!wire || !input || output === undefined || output === null) return undefined;
  const details = wire.prompt_tokens_details ?? wire.input_tokens_details;
  return {
    ...splitCached(input, details?.cached_tokens ?? wire.prompt_cache_hit_tokens, details?.cache_write_tokens),
    // Gemini and xAI count reasoning, which is billed as output, in the total alone.
    outputTokens: Math.max(output, (wire.total_tokens ?? 0) - input),
    requests: 1,
    ...(typeof wire.cost === "number" && { costUSD: wire.cost }),
    ...(model && { model }),
  };
}

/** Takes the cached tokens out of an input figure that includes them, so that each is billed once. */
export function splitCached(
  input: number,
  read?: number | null,
  written?: number | null,
): Pick<Usage, "inputTokens" | "cacheReadTokens" | "cacheWriteTokens"> {
  return {
    inputTokens: Math.max(0, input - (read ?? 0) - (written ?? 0)),
    ...(read ? { cacheReadTokens: read } : {}),
    ...(written ? { cacheWriteTokens: written } : {}),
  };
}
