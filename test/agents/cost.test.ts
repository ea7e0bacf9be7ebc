import { expect, test } from "bun:test";
import { calcPrice } from "@pydantic/genai-prices";
import * as fc from "fast-check";
import { priced } from "../../src/providers/cost.ts";
import { isQuotaExhausted, retryAfterMs } from "../../src/providers/faults.ts";
import { openAIUsage } from "../../src/providers/formats/openai-usage.ts";

const thousand = { inputTokens: 1000, outputTokens: 1000 };
const flat = (usd) => ({ inputPerMTok: usd * 1000, outputPerMTok: 0 });
const cost = async (usage, model, pricing) => (await priced({ ...thousand, ...usage }, model, pricing)).costUSD;

test.each([
  ["the adapter's cost comes first", { costUSD: 0 }, "gpt-4o", { "gpt-4o": flat(1) }, 0],
  ["the config comes before the table", {}, "gpt-4o", { "gpt-4o": flat(1) }, 1],
  ["the table", {}, "gpt-4o", undefined, 0.0125],
  ["the reported model comes before the one asked for", { model: "gpt-4o" }, "a", { a: flat(1) }, 0.0125],
  ["a dated name takes the config's price", { model: "gpt-4o-2024-08-06" }, undefined, { "gpt-4o": flat(1) }, 1],
  ["an unknown name takes the config's price for the one asked for", { model: "b" }, "a", { a: flat(1) }, 1],
  ["a gateway's name", {}, "openai/gpt-4o", undefined, 0.0125],
  ["a Bedrock id", {}, "us.anthropic.claude-sonnet-4-20250514-v1:0", undefined, 0.018],
  [
    "cached tokens default to the input price",
    { cacheReadTokens: 1000, cacheWriteTokens: 1000 },
    "a",
    { a: flat(1) },
    3,
  ],
  ["OpenAI's cached tokens are billed once", { cacheReadTokens: 1000 }, "gpt-4o", undefined, 0.0125 + 0.00125],
  ["and Anthropic's", { cacheReadTokens: 1000, cacheWriteTokens: 1000 }, "claude-sonnet-4-5", undefined, 0.02205],
  [
    "one long request has the long-context price",
    { inputTokens: 3e5, requests: 1 },
    "gemini-2.5-pro",
    undefined,
    0.765,
  ],
  ["many short ones do not", { inputTokens: 3e5, requests: 7 }, "gemini-2.5-pro", undefined, 0.385],
  ["nor an unknown number of them", { inputTokens: 3e5 }, "gemini-2.5-pro", undefined, 0.385],
])("%s", async (_name, usage, model, pricing, expected) => {
  expect(await cost(usage, model, pricing)).toBeCloseTo(expected, 9);
});

test("an unknown cost is never 0", async () => {
  for (const model of [undefined, "", "house-model", "constructor", "nobody/nothing", "whisper-1", "llama3.2"]) {
    expect(await cost({}, model, {})).toBeUndefined();
  }
  expect(await cost({ model: "house-model" }, "gpt-4o")).toBeUndefined();
});

test("any one request costs what the table's own calculator says", async () => {
  const count = fc.nat(2e5);
  const optional = { cacheReadTokens: count, cacheWriteTokens: count };
  const usage = fc.record({ inputTokens: count, outputTokens: count, ...optional }, { noNullPrototype: true });
  const model = fc.constantFrom("gpt-4o", "claude-sonnet-4-5", "gemini-2.5-pro", "gpt-5.4", "perplexity/sonar");
  const property = fc.asyncProperty(usage, model, async (usage, model) => {
    const { inputTokens, outputTokens, cacheReadTokens: read, cacheWriteTokens: written } = usage;
    const counts = { input_tokens: inputTokens + read + written, cache_read_tokens: read, cache_write_tokens: written };
    const [name, providerId] = model.split("/").reverse();
    const expected = calcPrice({ ...counts, output_tokens: outputTokens }, name, { providerId }).total_price;
    expect(await cost({ ...usage, requests: 1 }, model)).toBeCloseTo(expected, 9);
  });
  await fc.assert(property, { seed: 3, numRuns: 2000 });
});

test.each([
  [
    { prompt_tokens: 10, completion_tokens: 2, prompt_cache_hit_tokens: 4 },
    { inputTokens: 6, cacheReadTokens: 4 },
  ],
  [{ prompt_tokens: 10, completion_tokens: 2, total_tokens: 50 }, { outputTokens: 40 }],
  [{ prompt_tokens: 10, completion_tokens: 2, cost: 0.5, prompt_tokens_details: null }, { costUSD: 0.5 }],
])("a compatible server's usage %j", (wire, expected) => {
  expect(openAIUsage(wire)).toMatchObject(expected);
});

test.each([
  [{ "retry-after": "1.5" }, 1500],
  [{ "retry-after": "2", "retry-after-ms": "20" }, 20],
  [{ "retry-after": "Thu, 01 Jan 1970 00:00:30 GMT" }, 30_000],
  [{ "retry-after": "-1" }, undefined],
  [{ "retry-after": "soon" }, undefined],
  [{}, undefined],
])("the wait that %j asks for", (headers, expected) => {
  expect(retryAfterMs(new Headers(headers), "", 0)).toBe(expected);
});

test("a limit for each minute is not an exhausted quota", () => {
  const gemini = (quotaId) => JSON.stringify({ message: "You exceeded your current quota", quotaId });
  expect(isQuotaExhausted(429, gemini("GenerateRequestsPerMinutePerProjectPerModel"))).toBe(false);
  expect(isQuotaExhausted(429, gemini("GenerateRequestsPerDayPerProjectPerModel"))).toBe(true);
});
