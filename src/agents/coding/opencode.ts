import * as z from "zod";
import { UserError } from "../../model/errors.ts";
import { readFrames } from "../streams/drive.ts";
import { byName, type Cli, flag, type Send } from "./cli.ts";
import { providerApi } from "./credentials.ts";
import { npmProgram } from "./npm.ts";
import { fromOpenCodeEvents } from "./opencode-frames.ts";
import { readJsonLines, unseen, withGaps } from "./reading.ts";

const ChildSession = z.object({
  messages: z.array(z.object({ parts: z.array(z.looseObject({ id: z.string(), type: z.string() })) })),
});

/** OpenCode speaks Chat Completions to a provider that it does not know. */
const COMPATIBLE = "niceeval";

function split(model: string | undefined): { provider: string; id: string | undefined } {
  const [, provider = COMPATIBLE, id = model] = /^([^/]+)\/(.+)$/.exec(model ?? "") ?? [];
  return { provider, id };
}

/** Providers that are known to need a key. */
const KEYED = ["anthropic", "openai", "google", "openrouter"];

function variablesOf(provider: string): [key: string, baseUrl: string] {
  if (provider === "google") return ["GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"];
  const prefix = provider.toUpperCase().replace(/\W/g, "_");
  return [`${prefix}_API_KEY`, `${prefix}_BASE_URL`];
}

export const cli: Cli = {
  title: "OpenCode",
  testedVersion: "1.19.5",
  skillsFolder: ".config/opencode/skills",
  instructionsFile: ".config/opencode/AGENTS.md",
  mcpTransports: ["stdio", "http", "sse"],
  takesReasoningEffort: true,

  keySource(model) {
    const { provider } = split(model);
    const pairs = (model ? [provider] : KEYED).map(variablesOf);
    const ownKeys = new RegExp(`^(${pairs[0]?.[0]}|GOOGLE_GENERATIVE_AI_API_KEY)$`);
    return { pairs, ownKeys, api: providerApi(provider), optional: !model || !KEYED.includes(provider) };
  },

  async install(context) {
    const { os, cpu, musl } = context.platform;
    const name = `opencode-${os}-${cpu}${musl ? "-musl" : ""}`;
    return [await npmProgram({ main: "opencode-ai", name, program: "bin/opencode" }, context)];
  },

  async launch(send) {
    const { ctx, prompt, apiKey, baseUrl, mcpServers, options } = send;
    const { provider, id } = split(ctx.model);
    // Left to choose, OpenCode would send the workspace to a free model of its own.
    if (!id || (provider === COMPATIBLE && !baseUrl)) {
      throw new UserError("OpenCode needs to be told a provider and a model.", {
        code: "missing-prerequisite",
        fix: 'Give the experiment a model such as "anthropic/claude-sonnet-4-5".',
      });
    }
    const own = { options: { apiKey, baseURL: versioned(baseUrl, provider) }, models: { [id]: {} } };
    if (ctx.reasoningEffort) own.models[id] = await modelWithEffort(send, provider, id, own, ctx.reasoningEffort);
    const config = {
      provider: { [provider]: own },
      mcp: byName(mcpServers, (server) =>
        "url" in server
          ? { type: "remote", url: server.url, headers: server.headers }
          : { type: "local", command: [server.command, ...(server.args ?? [])], environment: server.env },
      ),
      share: "disabled",
      experimental: { openTelemetry: ctx.telemetry !== undefined },
    };
    return {
      args: [
        // Without a title it pays a model for one, and does not report the cost.
        ...["run", "--format=json", "--auto", "--thinking", "--title=niceeval", `--dir=${ctx.sandbox.workdir}`],
        ...(mcpServers.length > 0 ? ["--print-logs", "--log-level=WARN"] : []),
        ...flag("model", `${provider}/${id}`),
        ...flag("variant", ctx.reasoningEffort),
        ...flag("session", ctx.session.id),
        ...(options.args ?? []),
      ],
      // An export that is under way when it exits is lost, so it is left to export seldom, and on its way out.
      env: { ...OFFLINE, OTEL_BSP_SCHEDULE_DELAY: "5000", OPENCODE_CONFIG_CONTENT: JSON.stringify(config) },
      stdin: prompt,
    };
  },

  deadServer: (stderr, { mcpServers }) =>
    mcpServers.find(({ name }) => stderr.includes(`message="server unavailable" key=${name} `))?.name,

  reducer: ({ mcpServers }) => fromOpenCodeEvents(mcpServers),

  async read(frames, send) {
    let whole = true;
    const all: unknown[] = [];
    for (const frame of frames) {
      const { tool, state } = Object(Object(frame).part);
      const children = tool === "task" ? await subagentFrames(state?.metadata?.sessionId, send) : [];
      whole &&= children !== undefined;
      all.push(frame, ...(children ?? []));
    }
    const turn = await readFrames(all, fromOpenCodeEvents(send.mcpServers), send.ctx);
    return whole ? turn : withGaps(turn, "events", "actions", "usage");
  },
};

const OFFLINE = { OPENCODE_DISABLE_AUTOUPDATE: "1", OPENCODE_DISABLE_MODELS_FETCH: "1" };

const knownVariants = new Map<string, string[]>();

/** OpenCode ignores a variant that its catalogue does not list for the model, so one that is missing is defined. */
async function modelWithEffort(
  { ctx, command, options }: Send,
  provider: string,
  id: string,
  settings: object,
  effort: string,
): Promise<object> {
  const key = JSON.stringify([command, options.version, provider, id]);
  if (!knownVariants.has(key)) {
    const env = { ...OFFLINE, OPENCODE_CONFIG_CONTENT: JSON.stringify({ provider: { [provider]: settings } }) };
    // It exits before a pipe has taken all of a long list.
    const script = 'file=$(mktemp) && "$@" >"$file" && cat "$file"; rm -f "$file"';
    const { stdout } = await ctx.sandbox.runCommand(
      "sh",
      ["-c", script, "sh", ...command, "models", provider, "--verbose"],
      { env, check: false },
    );
    const [, json = "{}"] =
      new RegExp(`^${RegExp.escape(`${provider}/${id}`)}\\n(\\{.*?^\\})`, "ms").exec(stdout) ?? [];
    knownVariants.set(key, Object.keys(JSON.parse(json).variants ?? {}));
  }
  if (knownVariants.get(key)?.includes(effort)) return {};
  const variant = { anthropic: { effort }, google: { thinkingConfig: { thinkingLevel: effort } } }[provider];
  return { reasoning: true, variants: { [effort]: variant ?? { reasoningEffort: effort } } };
}

/** Anthropic's and Google's own clients take an origin, where OpenCode wants the API's version after it. */
function versioned(baseUrl: string | undefined, provider: string): string | undefined {
  const version = { anthropic: "/v1", google: "/v1beta" }[provider];
  return baseUrl && version && new URL(baseUrl).pathname === "/" ? new URL(version, baseUrl).href : baseUrl;
}

/** A subagent's calls and usage are not in the stream, but in a session of its own. */
async function subagentFrames(sessionId: unknown, send: Send): Promise<unknown[] | undefined> {
  if (typeof sessionId !== "string") return undefined;
  const variables = Object.entries(OFFLINE).map((entry) => entry.join("="));
  // It exits before a pipe has taken all of a long export, so that goes through a file.
  const script = `file=$1; shift; env "$@" >"$file" && tr -d '\\n' <"$file"; rm -f "$file"`;
  const file = `${send.home}/.export-${crypto.randomUUID()}`;
  const [exported] = await readJsonLines(send, script, file, ...variables, ...send.command, "export", sessionId);
  const parts = ChildSession.safeParse(exported).data?.messages.flatMap((message) => message.parts);
  const doings = parts?.filter(({ type }) => type === "tool" || type === "step-finish");
  // A subagent's answer that was cut off does not fail the turn of the agent that called it.
  return doings && unseen(send, doings, ({ id }) => id).map((part) => ({ part: { ...part, reason: undefined } }));
}
