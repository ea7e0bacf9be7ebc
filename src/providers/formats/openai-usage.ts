import * as z from "zod";
import { safeParse } from "../../model/parse.ts";
import type { Usage } from "../../model/turn.ts";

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
    /** With the user's own key, `cost` is only OpenRouter's fee, and the provider bills the rest. */
    is_byok: z.boolean().nullish().catch(undefined),
    cost_details: z.object({ upstream_inference_cost: count }).nullish().catch(undefined),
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
  const billedApart = wire.is_byok ? wire.cost_details?.upstream_inference_cost : 0;
  return {
    ...splitCached(input, details?.cached_tokens ?? wire.prompt_cache_hit_tokens, details?.cache_write_tokens),
    // Gemini and xAI count reasoning, which is billed as output, in the total alone.
    outputTokens: Math.max(output, (wire.total_tokens ?? 0) - input),
    requests: 1,
    ...(typeof wire.cost === "number" && typeof billedApart === "number" && { costUSD: wire.cost + billedApart }),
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
