import * as z from "zod";
import { countField, parse, strict, timeoutField } from "../../model/parse.ts";
import type { Price } from "../../model/usage.ts";
import { type JudgeSettings, judgeSettingsSchema } from "../../scoring/judge/settings.ts";
import { inputsField } from "./fields.ts";
import { type Reporter, reporterSchema } from "./reporters.ts";

export interface Config {
  name?: string;
  judge?: JudgeSettings;
  reporters?: readonly Reporter[];
  /** Attempts at once, across experiments. Default 16, or 4 for sandboxed ones. */
  maxConcurrency?: number;
  /** For one attempt. Default 10 minutes. */
  timeoutMs?: number;
  /** Starts the OTLP receiver for every agent. By default it takes a free loopback port, and waits 6 s for late spans. */
  telemetry?: { host?: string; port?: number; flushMs?: number };
  /** Prices by model. They beat the bundled table. */
  pricing?: Record<string, Price>;
  /** Globs of the application's source, added to every experiment's `inputs`. */
  inputs?: readonly string[];
}

/**
 * Settings for the whole project. Default-export it from `niceeval.config.ts`.
 *
 * @example
 * export default defineConfig({ maxConcurrency: 8, judge: { model: "gpt-5-mini" } });
 */
export function defineConfig(config: Config): Config {
  const amount = z.number().nonnegative();
  const price = strict({
    inputPerMTok: amount,
    outputPerMTok: amount,
    cacheReadPerMTok: amount.optional(),
    cacheWritePerMTok: amount.optional(),
  });
  const schema = strict({
    name: z.string().optional(),
    judge: judgeSettingsSchema.optional(),
    reporters: z.array(reporterSchema).optional(),
    maxConcurrency: countField,
    timeoutMs: timeoutField,
    telemetry: strict({
      host: z.string().optional(),
      port: z.int().min(0).max(65535).optional(),
      flushMs: amount.optional(),
    }).optional(),
    pricing: z.record(z.string(), price).optional(),
    inputs: inputsField,
  });
  parse(schema, config, "defineConfig");
  return config;
}
