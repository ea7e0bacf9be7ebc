import * as z from "zod";
import { UserError } from "../../model/errors.ts";
import { contentHash, type Ingredients } from "../../model/hash.ts";
import { countField, keyEnvField, strict, timeoutField } from "../../model/parse.ts";
import { registerHeaderSecrets, registerSecret } from "../../secrets/mask.ts";

/** Taken before the executor watches which variables are read, since the judge has its own part of a fingerprint. */
const environment = process.env;

/**
 * Which model judges, and how to reach it. Each field is taken from the call, else the eval, the experiment, the config.
 *
 * @example
 * defineConfig({ judge: { model: "qwen3", baseUrl: "http://127.0.0.1:11434/v1" } });
 */
export interface JudgeSettings {
  /** Defaults to `NICEEVAL_JUDGE_MODEL`. There is no built-in model. */
  model?: string;
  /** An OpenAI-compatible API, up to and without `/chat/completions`. Defaults to `NICEEVAL_JUDGE_BASE`. */
  baseUrl?: string;
  /** The name of the variable that holds the key. Defaults to `NICEEVAL_JUDGE_KEY`. */
  apiKeyEnv?: string;
  headers?: Record<string, string>;
  /** For one request. Defaults to 2 minutes. */
  timeoutMs?: number;
  /** Sent only when it is set, since some models refuse it. */
  temperature?: number;
  /** Sent as `reasoning_effort`, such as `low`. */
  reasoningEffort?: string;
  /** More fields for each chat request. They replace niceeval's own, and `null` takes one away. */
  body?: Record<string, unknown>;
  /** For `judge.similarity`, at the same `baseUrl`. Defaults to `NICEEVAL_EMBEDDING_MODEL`. */
  embeddingModel?: string;
  /** The most requests at once to this server, across attempts. By default only its 429s set a limit. */
  maxConcurrency?: number;
}

export const judgeFields = () => ({
  model: z.string().min(1).optional(),
  baseUrl: z.string().refine(isHttpUrl, "expected a URL that starts with http:// or https://").optional(),
  apiKeyEnv: keyEnvField,
  headers: z.record(z.string(), z.string()).optional(),
  timeoutMs: timeoutField,
  temperature: z.number().nonnegative().optional(),
  reasoningEffort: z.string().min(1).optional(),
  body: z
    .record(z.string(), z.unknown())
    .refine(
      (body) => !["model", "messages", "stream"].some((key) => key in body),
      "it cannot set model, messages or stream",
    )
    .optional(),
  embeddingModel: z.string().min(1).optional(),
  maxConcurrency: countField,
});

export const judgeSettingsSchema = (): z.ZodType<JudgeSettings> => strict(judgeFields());

/** Most specific first. */
export type JudgeLayers = readonly (JudgeSettings | undefined)[];

/** All that a request to the judge needs. */
export interface JudgeEndpoint {
  model: string;
  url: URL;
  headers: Record<string, string>;
  /** The variable whose key is sent, if any. */
  keyEnv: string | undefined;
  timeoutMs: number;
  temperature: number | undefined;
  reasoningEffort: string | undefined;
  body: Record<string, unknown> | undefined;
  maxConcurrency: number | undefined;
}

const OPENAI = "https://api.openai.com/v1";

/** Throws a `UserError` when no request could be made. An `offline` run makes none, so it needs no key. */
export function resolveJudge(layers: JudgeLayers, offline = false): JudgeEndpoint {
  const model = modelOf(layers);
  if (!model) {
    throw missing(
      "No judge model is set.",
      'Set NICEEVAL_JUDGE_MODEL, or add judge: { model: "…" } to niceeval.config.ts.',
    );
  }
  const { base, from, ownKeyEnv } = baseOf(layers);
  if (!isHttpUrl(base)) throw missing(`${from} is not a URL.`, `Set ${from} to one such as ${OPENAI}.`);
  const url = new URL(base);
  url.pathname = url.pathname.replace(/\/*(chat\/completions\/?)?$/, "/chat/completions");

  // Credentials that were written beside one server's address are not inherited by another.
  const forThisServer = layers.filter((layer) => !layer?.baseUrl || new URL(layer.baseUrl).origin === url.origin);
  const named = first(forThisServer, "apiKeyEnv");
  const keyEnv = named ?? ["NICEEVAL_JUDGE_KEY", ownKeyEnv].find((name) => name && env(name));
  const key = keyEnv && env(keyEnv);
  const headers = first(forThisServer, "headers");
  if (!key && !offline && (named || (base === OPENAI && ownKeyEnv && !headers))) {
    throw missing(
      `The judge needs a key for ${url.origin}, and ${named ?? ownKeyEnv} is not set.`,
      `Set ${named ?? ownKeyEnv} in the environment or in .env, or give the judge another baseUrl.`,
    );
  }
  if (keyEnv) registerSecret(keyEnv, key);
  registerHeaderSecrets({ ...Object.fromEntries(url.searchParams), ...headers });

  return {
    model,
    url,
    headers: { ...(key && { authorization: `Bearer ${key}` }), ...lowerCased(headers ?? {}) },
    keyEnv,
    timeoutMs: first(layers, "timeoutMs") ?? 120_000,
    temperature: first(layers, "temperature"),
    reasoningEffort: first(layers, "reasoningEffort"),
    body: first(forThisServer, "body"),
    maxConcurrency: first(layers, "maxConcurrency"),
  };
}

/** The judge's part of a fingerprint. */
export function judgeIngredients(layers: JudgeLayers): Ingredients {
  const model = modelOf(layers);
  const url = URL.parse(baseOf(layers).base);
  // Without its password and query, which may hold a key.
  const endpoint = url && `${url.origin}${url.pathname}`;
  const temperature = first(layers, "temperature");
  const [effort, body, embedder] = [first(layers, "reasoningEffort"), first(layers, "body"), embeddingModelOf(layers)];
  return {
    ...(effort && { "judge reasoning effort": effort }),
    ...(body && { "judge body": contentHash(JSON.stringify(body)) }),
    ...(embedder && { "judge embedding model": embedder }),
    ...(temperature !== undefined && { "judge temperature": String(temperature) }),
    ...(model && { "judge model": model }),
    ...(endpoint && endpoint !== OPENAI && { "judge endpoint": endpoint }),
  };
}

export function embeddingModelOf(layers: JudgeLayers): string | undefined {
  return first(layers, "embeddingModel") ?? env("NICEEVAL_EMBEDDING_MODEL");
}

function modelOf(layers: JudgeLayers): string | undefined {
  return first(layers, "model") ?? env("NICEEVAL_JUDGE_MODEL");
}

/** The endpoint, where it was set, and the variable of the key that belongs to it. */
function baseOf(layers: JudgeLayers): { base: string; from: string; ownKeyEnv?: string } {
  const candidates = [
    { base: first(layers, "baseUrl"), from: "judge.baseUrl" },
    { base: env("NICEEVAL_JUDGE_BASE"), from: "NICEEVAL_JUDGE_BASE" },
    { base: env("CODEX_BASE_URL"), from: "CODEX_BASE_URL", ownKeyEnv: "CODEX_API_KEY" },
  ];
  for (const { base, ...rest } of candidates) if (base) return { base, ...rest };
  return { base: env("OPENAI_BASE_URL") ?? OPENAI, from: "OPENAI_BASE_URL", ownKeyEnv: "OPENAI_API_KEY" };
}

function first<Field extends keyof JudgeSettings>(layers: JudgeLayers, field: Field): JudgeSettings[Field] {
  return layers.find((layer) => layer?.[field] !== undefined)?.[field];
}

/** CI sets a variable to the empty string when its secret is missing. */
function env(name: string): string | undefined {
  return environment[name]?.trim() || undefined;
}

function isHttpUrl(text: string): boolean {
  return /^https?:$/.test(URL.parse(text)?.protocol ?? "");
}

function lowerCased(headers: Record<string, string>): Record<string, string> {
  return Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));
}

function missing(message: string, fix: string): UserError {
  return new UserError(message, { fix, code: "missing-env" });
}
