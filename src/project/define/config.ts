import * as z from "zod";
import { definitionCheck } from "../../model/definition.ts";
import { strict } from "../../model/parse.ts";
import type { Price } from "../../model/usage.ts";
import { count, field, globs, grace, judge, schemasOf, text, timeout, type Written } from "./fields.ts";
import { type Reporter, reporterSchema } from "./reporters.ts";

const amount = (): z.ZodNumber => z.number().nonnegative();
const price = (): z.ZodType<Price> =>
  strict({
    inputPerMTok: amount(),
    outputPerMTok: amount(),
    cacheReadPerMTok: amount().optional(),
    cacheWritePerMTok: amount().optional(),
  });

const FIELDS = {
  name: text,
  judge,
  reporters: field<readonly Reporter[]>(() => z.array(reporterSchema)),
  /** Attempts at once, across experiments. Default 16, or 4 for sandboxed ones. */
  maxConcurrency: count,
  /** For one attempt. Default 10 minutes. */
  timeoutMs: timeout,
  /** How long work that a test left pending is awaited. Default 10 s. */
  graceMs: grace,
  /** Starts the OTLP receiver for every agent. By default it takes a free loopback port, and waits 6 s for late spans. */
  telemetry: field(() =>
    strict({ host: z.string().optional(), port: z.int().min(0).max(65535).optional(), flushMs: amount().optional() }),
  ),
  /** Prices by model. They beat the bundled table. */
  pricing: field<Record<string, Price>>(() => z.record(z.string(), price())),
  /** Added to every experiment's `inputs`. */
  inputs: globs,
};

export interface Config extends Written<typeof FIELDS> {}

/**
 * Settings for the whole project. Default-export it from `niceeval.config.ts`.
 *
 * @example
 * export default defineConfig({ maxConcurrency: 8, judge: { model: "gpt-5-mini" } });
 */
export function defineConfig(config: Config): Config {
  definitionCheck(schemasOf(FIELDS))(config, "defineConfig");
  return config;
}
