import * as z from "zod";
import { fromClaudeSdkMessages } from "../streams/claude-sdk.ts";
import { readFrames } from "../streams/drive.ts";
import { byName, type Cli, flag } from "./cli.ts";
import { providerApi } from "./credentials.ts";
import { diagnoseFailure, serverFailed } from "./failure.ts";
import { npmProgram } from "./npm.ts";
import { namedSkills } from "./reading.ts";

const Init = z.object({ mcp_servers: z.array(z.object({ name: z.string(), status: z.string() })) });

export const cli: Cli = {
  title: "Claude Code",
  testedVersion: "2.1.358",
  skillsFolder: ".claude/skills",
  instructionsFile: ".claude/CLAUDE.md",
  mcpTransports: ["stdio", "http", "sse"],
  takesReasoningEffort: true,

  keySource: () => ({
    pairs: [
      ["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL"],
      ["ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"],
    ],
    ownKeys: /^ANTHROPIC_(API_KEY|AUTH_TOKEN)$/,
    otherSignIn: /^CLAUDE_CODE_(OAUTH_TOKEN|USE_(BEDROCK|VERTEX|FOUNDRY))$/,
    api: providerApi("anthropic"),
  }),

  async install(context) {
    const { os, cpu, musl } = context.platform;
    const main = "@anthropic-ai/claude-code";
    return [await npmProgram({ main, name: `${main}-${os}-${cpu}${musl ? "-musl" : ""}`, program: "claude" }, context)];
  },

  launch({ ctx, prompt, apiKey, baseUrl, credentials, folder, plugins, mcpServers, options, files }) {
    const servers = byName(mcpServers, (server) =>
      "url" in server ? { type: server.transport ?? "http", url: server.url, headers: server.headers } : server,
    );
    const configuration = Object.entries({
      "mcp-config": mcpServers.length > 0 && { mcpServers: servers },
      settings: files.settings,
    }).filter(([, content]) => content);
    return {
      args: [
        ...["--print", "--output-format=stream-json", "--verbose", "--dangerously-skip-permissions"],
        ...flag("resume", ctx.session.id),
        ...flag("model", ctx.model),
        ...flag("effort", ctx.reasoningEffort),
        ...flag("max-turns", options.maxTurns),
        ...plugins.flatMap((plugin) => flag("plugin-dir", plugin)),
        ...configuration.flatMap(([name]) => flag(name, `${folder}/${name}.json`)),
        ...(options.args ?? []),
      ],
      env: {
        [credentials?.keyEnv ?? "ANTHROPIC_API_KEY"]: apiKey,
        // Without it, it refuses to skip its permission prompts as root.
        IS_SANDBOX: "1",
        ANTHROPIC_BASE_URL: baseUrl,
        DISABLE_AUTOUPDATER: "1",
        DISABLE_TELEMETRY: "1",
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
        ...(ctx.telemetry && { CLAUDE_CODE_ENABLE_TELEMETRY: "1", CLAUDE_CODE_ENHANCED_TELEMETRY_BETA: "1" }),
      },
      files: Object.fromEntries(configuration.map(([name, json]) => [`${folder}/${name}.json`, JSON.stringify(json)])),
      stdin: prompt,
    };
  },

  fatalError(frame, { mcpServers }) {
    const { subtype, attempt, error_status } = Object(frame);
    // The first retry can mend an expired token.
    if (subtype === "api_retry" && error_status === 401 && attempt > 1) {
      return diagnoseFailure(cli.title, {}, "the key was refused (status 401).");
    }
    const started = subtype === "init" ? Init.safeParse(frame).data?.mcp_servers : undefined;
    const dead = started?.find(
      ({ name, status }) => status === "failed" && mcpServers.some((own) => own.name === name),
    );
    return dead && serverFailed(cli.title, dead.name);
  },

  reducer: fromClaudeSdkMessages,

  async read(frames, send) {
    const turn = await readFrames(frames, fromClaudeSdkMessages(), send.ctx);
    turn.events.unshift(...namedSkills(send, (name) => send.prompt.split(/\s/, 1)[0] === `/${name}`));
    return turn;
  },
};
