import type { ModelPrice, PriceOptions } from "@pydantic/genai-prices";
import type { Usage } from "../model/turn.ts";
import { type Price, totalTokens } from "../model/usage.ts";

/** Searching the price table is slow, so each result is cached, but only for half an hour: some prices depend on the time of day. */
const lookups = new Map<string, Promise<ModelPrice | undefined>>();
const HALF_HOUR = 1_800_000;

export const priceTable = (): Promise<typeof import("@pydantic/genai-prices")> => import("@pydantic/genai-prices");

/** With the host that served it, where that is known: hosts ask very different prices for one open model. */
export type HostedUsage = Usage & { host?: string };

/**
 * Fills in `costUSD`: the adapter's own figure, else the config's price, else the bundled table's. It stays absent when
 * none of them knows. The model that the turn reports comes before `model`, the one that was asked for.
 */
export async function priced(
  hosted: HostedUsage,
  model: string | undefined,
  pricing: Record<string, Price> | undefined,
): Promise<Usage> {
  const { host, ...usage } = hosted;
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
    (await listedCost(usage, used, host)) ??
    configured(model);
  return costUSD === undefined ? usage : { ...usage, costUSD };
}

/** Anthropic, the one provider with a cache that lasts an hour, charges twice the input price for writing to it. */
function costAt(price: Price, usage: Usage, cacheWriteHourPerMTok = 2 * price.inputPerMTok): number {
  const { cacheWriteTokens = 0, cacheWriteHourTokens = 0 } = usage;
  const perMillion =
    usage.inputTokens * price.inputPerMTok +
    usage.outputTokens * price.outputPerMTok +
    (usage.cacheReadTokens ?? 0) * (price.cacheReadPerMTok ?? price.inputPerMTok) +
    Math.max(0, cacheWriteTokens - cacheWriteHourTokens) * (price.cacheWritePerMTok ?? price.inputPerMTok) +
    cacheWriteHourTokens * cacheWriteHourPerMTok;
  return perMillion / 1e6;
}

async function listedCost(usage: Usage, model: string, host: string | undefined): Promise<number | undefined> {
  const key = `${model} ${host} ${Math.floor(Date.now() / HALF_HOUR)}`;
  const listed = await lookups.getOrInsertComputed(key, () => lookUp(model, host));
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
  const requestFees = ((rate("requests_kcount") ?? 0) * (usage.requests ?? 1)) / 1000;
  return costAt(price, usage, rate("cache_write_1h_mtok")) + requestFees;
}

/** Models that only their makers serve. Any other host is a proxy, which pays the maker's price. */
const CLOSED_MODEL = /(^|[/.])(gpt-(?!oss)|chatgpt|codex|o\d|text-embedding-|claude|gemini|grok)/i;

async function lookUp(model: string, host: string | undefined): Promise<ModelPrice | undefined> {
  const { calcPrice, findProvider } = await priceTable();
  const providerId = host && findProvider({ providerApiUrl: `https://${host}/` })?.id;
  const candidates: ReturnType<typeof listings> = providerId ? [[model, { providerId }]] : [];
  // OpenRouter passes on its providers' prices.
  if (!host || providerId === "openrouter" || CLOSED_MODEL.test(model)) candidates.push(...listings(model));
  return (
    candidates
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
  if (model.startsWith("text-embedding-")) return [[model, { providerId: "openai" }]];
  return /^[a-z-]+\.[a-z]/.test(model) ? [[model, { providerId: "aws" }]] : [[model]];
}
