import type { ModelPrice, PriceOptions } from "@pydantic/genai-prices";
import type { Usage } from "../model/turn.ts";
import { type Price, totalTokens } from "../model/usage.ts";

/** A search of the table costs more than the rest of a turn, so each is kept until a price may change with the time of day. */
const lookups = new Map<string, Promise<ModelPrice | undefined>>();
const HALF_HOUR = 1_800_000;

export const priceTable = (): Promise<typeof import("@pydantic/genai-prices")> => import("@pydantic/genai-prices");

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
  const key = `${model} ${Math.floor(Date.now() / HALF_HOUR)}`;
  const listed = await lookups.getOrInsertComputed(key, () => lookUp(model));
  if (!listed) return undefined;
  // Long-context prices apply to one long request, not to many short ones added up.
  const prompt = usage.requests ? (totalTokens(usage) - usage.outputTokens) / usage.requests : 0;
  const rate = (name: string): number | undefined => {
    const price = listed[name];
    return typeof price === "object"
      ? (price.tiers.findLast(({ start }) => prompt > start)?.price ?? price.base)
      : price;
  };
  const price = {
    inputPerMTok: rate("input_mtok") ?? 0,
    outputPerMTok: rate("output_mtok") ?? 0,
    cacheReadPerMTok: rate("cache_read_mtok"),
    cacheWritePerMTok: rate("cache_write_mtok"),
  };
  return costAt(price, usage) + ((rate("requests_kcount") ?? 0) * (usage.requests ?? 1)) / 1000;
}

async function lookUp(model: string): Promise<ModelPrice | undefined> {
  const { calcPrice } = await priceTable();
  return (
    listings(model)
      .map(([name, options]) => calcPrice({}, name, options)?.model_price)
      // A model that is not priced by the token would come out as free.
      .find((prices) => prices?.input_mtok !== undefined)
  );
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
