import type { PriceOptions } from "@pydantic/genai-prices";
import type { Usage } from "../model/turn.ts";
import type { Price } from "../model/usage.ts";

/** Below every long-context price step in the table. */
const ORDINARY_PROMPT = 100_000;

let table: Promise<typeof import("@pydantic/genai-prices")> | undefined;

/**
 * Fills in `costUSD`: the adapter's own figure, else the config's price, else the bundled table's. It stays absent when
 * none of them knows. The model that the turn reports comes before `model`, the one that was asked for.
 */
export async function priced(
  usage: Usage,
  model: string | undefined,
  pricing: Record<string, Price> | undefined,
): Promise<Usage> {
  const used = usage.model ?? model;
  if (usage.costUSD !== undefined || used === undefined) return usage;
  const configured = (name: string | undefined): number | undefined => {
    const price = pricing && name !== undefined && Object.hasOwn(pricing, name) ? pricing[name] : undefined;
    return price && costAt(price, usage);
  };
  const costUSD =
    configured(used) ??
    // Asked for `gpt-4o`, a server answers as `gpt-4o-2024-08-06`.
    configured(used.replace(/-\d{4}-?\d\d-?\d\d$/, "")) ??
    (await listedCost(usage, used)) ??
    configured(model);
  return costUSD === undefined ? usage : { ...usage, costUSD };
}

function costAt(price: Price, usage: Usage): number {
  const perMillion =
    usage.inputTokens * price.inputPerMTok +
    usage.outputTokens * price.outputPerMTok +
    (usage.cacheReadTokens ?? 0) * (price.cacheReadPerMTok ?? price.inputPerMTok) +
    (usage.cacheWriteTokens ?? 0) * (price.cacheWritePerMTok ?? price.inputPerMTok);
  return perMillion / 1e6;
}

async function listedCost(usage: Usage, model: string): Promise<number | undefined> {
  table ??= import("@pydantic/genai-prices");
  const { calcPrice } = await table;
  const { inputTokens, outputTokens, cacheReadTokens = 0, cacheWriteTokens = 0 } = usage;
  // Long-context prices apply to one long request, not to many short ones added up, so the average request is priced.
  const requests =
    usage.requests || Math.ceil((inputTokens + cacheReadTokens + cacheWriteTokens) / ORDINARY_PROMPT) || 1;
  const [fresh, read, written] = [inputTokens / requests, cacheReadTokens / requests, cacheWriteTokens / requests];
  const average = {
    input_tokens: fresh + read + written,
    cache_read_tokens: read,
    cache_write_tokens: written,
    output_tokens: outputTokens / requests,
  };
  for (const [name, options] of listings(model)) {
    const found = calcPrice(average, name, options);
    // A model that is not priced by the token comes back as free.
    if (found?.model_price.input_mtok !== undefined) return found.total_price * requests;
  }
  return undefined;
}

/** Where the table may list a model: under its own name, a gateway's `provider/name`, or a Bedrock id. */
function listings(model: string): [string, PriceOptions?][] {
  const [, providerId, name] = /^([^/]+)\/(.+)$/.exec(model) ?? [];
  if (providerId && name) {
    return [
      [name, { providerId }],
      [model, { providerId: "openrouter" }],
    ];
  }
  return /^[a-z-]+\.[a-z]/.test(model) ? [[model, { providerId: "aws" }]] : [[model]];
}
