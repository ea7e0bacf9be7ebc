import * as z from "zod";
import { safeParse } from "../../model/parse.ts";
import type { Usage } from "../../model/turn.ts";
import { splitCached } from "../../providers/formats/openai-usage.ts";

/** Version 4 writes NaN for a count that it was not told. */
const count = z.lazy(() => z.number().nonnegative().optional().catch(undefined));

const Counts = z.lazy(() =>
  z.object({
    promptTokens: count,
    completionTokens: count,
    inputTokens: count,
    outputTokens: count,
    totalTokens: count,
    cachedInputTokens: count,
    inputTokenDetails: z.object({ cacheReadTokens: count, cacheWriteTokens: count }).nullish(),
  }),
);

const ProviderCounts = z.lazy(() =>
  z.record(
    z.string(),
    z
      .object({
        cachedPromptTokens: count,
        cacheReadInputTokens: count,
        cacheCreationInputTokens: count,
        usage: z.object({ cacheReadInputTokens: count, cacheWriteInputTokens: count }).optional().catch(undefined),
      })
      .catch({}),
  ),
);

/** The usage of AI SDK 4 to 7, or undefined where the provider did not count. */
export function aiSdkUsage(usage: unknown, providerMetadata?: unknown): Usage | undefined {
  const counts = usage === undefined ? undefined : safeParse(Counts, usage).data;
  const input = counts?.inputTokens ?? counts?.promptTokens;
  const output = counts?.outputTokens ?? counts?.completionTokens;
  if (!counts || input === undefined || output === undefined || input + output === 0) return undefined;
  // Before version 6, some providers count reasoning in the total alone.
  const outputTokens = Math.max(output, (counts.totalTokens ?? 0) - input);
  const { inputTokenDetails: details, cachedInputTokens } = counts;
  if (details) return { ...splitCached(input, details.cacheReadTokens, details.cacheWriteTokens), outputTokens };

  // Versions 4 and 5 pass on each provider's own way of counting, and these two count cached tokens apart.
  const { anthropic, bedrock, ...others } = safeParse(ProviderCounts, providerMetadata ?? {}).data ?? {};
  if (anthropic ?? bedrock) {
    return {
      inputTokens: input,
      outputTokens: output,
      cacheReadTokens: cachedInputTokens ?? anthropic?.cacheReadInputTokens ?? bedrock?.usage?.cacheReadInputTokens,
      cacheWriteTokens: anthropic?.cacheCreationInputTokens ?? bedrock?.usage?.cacheWriteInputTokens,
    };
  }
  const cached = Object.values(others).find((provider) => provider.cachedPromptTokens)?.cachedPromptTokens;
  const cacheReadTokens = cachedInputTokens ?? cached;
  // More cached tokens than input tokens can only mean that this provider counts them apart too.
  if (cacheReadTokens && cacheReadTokens > input) return { inputTokens: input, outputTokens: output, cacheReadTokens };
  return { ...splitCached(input, cacheReadTokens), outputTokens };
}
