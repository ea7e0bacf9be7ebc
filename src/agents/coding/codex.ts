import * as z from "zod";
import type { AgentEvent } from "../../model/events.ts";
import type { Usage } from "../../model/turn.ts";
import { splitCached } from "../../providers/formats/openai-usage.ts";
import { nonZeroUsage } from "../../providers/formats/wire.ts";
import { NETWORK_VARIABLES } from "../../sandbox/network/variables.ts";
import { fromCodexThreadEvents } from "../streams/codex.ts";
import { readFrames } from "../streams/drive.ts";
import { byName, type Cli, type Send } from "./cli.ts";
import { providerApi } from "./credentials.ts";
import { mergeConfig } from "./existing-config.ts";
import { npmProgram } from "./npm.ts";
import { namedSkills, readJsonLines, totalUsage, unseen, usedSubagent, withGaps } from "./reading.ts";

const count = z.number().nonnegative();
const UsageRecord = z.object({
  payload: z.object({
    session_id: z.string(),
    response_id: z.string(),
    model: z.string().optional(),
    usage: z.object({
      input_tokens: count,
      output_tokens: count,
      cached_input_tokens: count.optional(),
      cache_write_input_tokens: count.optional(),
    }),
  }),
});

const CONFIG_FILE = ".codex/config.toml";

export const cli: Cli = {
  title: "Codex",
  testedVersion: "0.177.4",
  skillsFolder: ".agents/skills",
  instructionsFile: ".codex/AGENTS.md",
  configFile: { path: CONFIG_FILE, parse: Bun.TOML.parse },
  mcpTransports: ["stdio", "http"],
  takesReasoningEffort: true,

  keySource: () => ({
    pairs: [
      ["CODEX_API_KEY", "CODEX_BASE_URL"],
      ["OPENAI_API_KEY", "OPENAI_BASE_URL"],
    ],
    ownKeys: /^CODEX_API_KEY$/,
    otherSignIn: /^CODEX_ACCESS_TOKEN$/,
    api: providerApi("openai"),
  }),

  async install(context) {
    const { os, cpu } = context.platform;
    const main = "@openai/codex";
    const target = `${cpu === "x64" ? "x86_64" : "aarch64"}-${os === "linux" ? "unknown-linux-musl" : "apple-darwin"}`;
    const spec = (version: string): string => `npm:${main}@${version}-${os}-${cpu}`;
    return [
      await npmProgram({ main, name: `${main}-${os}-${cpu}`, spec, program: `vendor/${target}/bin/codex` }, context),
    ];
  },

  launch({ ctx, prompt, apiKey, baseUrl, home, mcpServers, options, existingConfig }) {
    const config = {
      model: ctx.model,
      model_reasoning_effort: ctx.reasoningEffort,
      check_for_update_on_startup: false,
      analytics: { enabled: false },
      // The first two fetch catalogues at start-up. The last would turn an outage into a timeout.
      features: { apps: false, plugins: false, unbounded_connection_retries: false },
      mcp_servers: byName(mcpServers, (server) => ({
        ...("url" in server
          ? { url: server.url, http_headers: server.headers }
          : { ...server, env_vars: NETWORK_VARIABLES }),
        required: true,
      })),
      ...(baseUrl && {
        model_provider: "niceeval",
        model_providers: {
          niceeval: {
            name: "niceeval",
            base_url: baseUrl,
            env_key: apiKey ? "CODEX_API_KEY" : undefined,
            requires_openai_auth: !apiKey,
            wire_api: "responses",
          },
        },
      }),
      otel: ctx.telemetry && {
        trace_exporter: { "otlp-http": { endpoint: ctx.telemetry.endpoint, protocol: "binary" } },
      },
    };
    const unattended = ["--json", "--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox"];
    return {
      args: [
        "exec",
        ...(options.args ?? []),
        ...(ctx.session.id ? ["resume", ctx.session.id] : []),
        ...unattended,
        "-",
      ],
      env: { CODEX_API_KEY: apiKey },
      files: { [`${home}/${CONFIG_FILE}`]: Bun.TOML.stringify(mergeConfig(existingConfig, config)) ?? "" },
      stdin: prompt,
    };
  },

  reducer: fromCodexThreadEvents,

  async read(frames, send) {
    const turn = await readFrames(frames, fromCodexThreadEvents(), send.ctx);
    const requests = await recordedUsage(send);
    const counts = requests.flatMap((request) => nonZeroUsage(request) ?? []);
    const usage = await totalUsage(send, counts);
    const mentioned = new Set(send.prompt.match(/\$[\w-]+/g));
    turn.events = [...namedSkills(send, (name) => mentioned.has(`$${name}`)), ...withSkills(turn.events)];
    turn.usage = usage ?? turn.usage;
    if (usage && counts.length < requests.length) withGaps(turn, "usage");
    // A subagent's calls are not in the stream.
    if (usedSubagent(turn)) withGaps(turn, "events", "actions", ...(usage ? [] : (["usage"] as const)));
    return turn;
  },
};

/** Unlike the stream, the session's files name the model, and count subagents and turns that failed. */
async function recordedUsage(send: Send): Promise<Usage[]> {
  const script = `find "$1" -name '*.jsonl' -exec grep -hF '"type":"token_usage_record"' {} +`;
  const records = (await readJsonLines(send, script, `${send.home}/.codex/sessions`))
    .flatMap((line) => UsageRecord.safeParse(line).data?.payload ?? [])
    .filter(({ session_id }) => session_id === send.ctx.session.id);
  return unseen(send, records, ({ response_id }) => response_id).map(({ usage, model }) => ({
    ...splitCached(usage.input_tokens, usage.cached_input_tokens, usage.cache_write_input_tokens),
    outputTokens: usage.output_tokens,
    requests: 1,
    model,
  }));
}

/** Codex has no tool for skills: it loads one by printing its SKILL.md. */
function withSkills(events: AgentEvent[]): AgentEvent[] {
  const commands = new Map<string, string>();
  return events.flatMap((event) => {
    if (event.type === "action.called" && event.tool === "shell") {
      commands.set(event.callId, String(Object(event.input).command));
    }
    if (event.type !== "action.result" || !commands.get(event.callId)?.includes("SKILL.md")) return event;
    const names = String(event.output).matchAll(/^[\d\s]{0,10}name:[ \t]*["']?([\w-]+)["']?[ \t]*$/gm);
    return [event, ...[...names].map(([, skill = ""]) => ({ type: "skill.loaded" as const, skill }))];
  });
}
