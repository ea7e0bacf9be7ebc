import * as z from "zod";
import { readFrames } from "../streams/drive.ts";
import { byName, type Cli, flag, type Send } from "./cli.ts";
import { providerApi } from "./credentials.ts";
import { mergeConfig } from "./existing-config.ts";
import { fromGeminiEvents } from "./gemini-frames.ts";
import { npmProgram } from "./npm.ts";
import { missingProgram } from "./platform.ts";
import { readJsonLines, totalUsage, usedSubagent, withGaps } from "./reading.ts";

const ToolResponse = z.object({
  functionResponse: z.object({ id: z.string(), response: z.object({ output: z.string() }) }),
});

/** Without `GEMINI_CLI_NO_RELAUNCH`, it starts another Node.js with a larger heap. */
const UNATTENDED = { GEMINI_CLI_TRUST_WORKSPACE: "true", GEMINI_CLI_NO_RELAUNCH: "1" };

const SETTINGS_FILE = ".gemini/settings.json";

export const cli: Cli = {
  title: "Gemini CLI",
  testedVersion: "0.72.0",
  skillsFolder: ".gemini/skills",
  instructionsFile: ".gemini/GEMINI.md",
  configFile: { path: SETTINGS_FILE, parse: Bun.JSONC.parse },
  mcpTransports: ["stdio", "http", "sse"],
  takesReasoningEffort: false,

  keySource: () => ({
    pairs: [["GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"]],
    ownKeys: /^GEMINI_API_KEY$/,
    otherSignIn: /^GOOGLE_GENAI_USE_VERTEXAI$/,
    api: providerApi("gemini"),
  }),

  async install(context) {
    // An older one dies of a syntax error that does not name the cause.
    const { stdout } = await context.sandbox.runShell("node --version", { check: false });
    if (!(Number.parseInt(stdout.slice(1), 10) >= 20)) throw missingProgram("Node.js 20 or later", "Gemini CLI");
    const name = "@google/gemini-cli";
    return ["node", await npmProgram({ main: name, name, program: "bundle/gemini.js" }, context)];
  },

  launch({ ctx, prompt, apiKey, baseUrl, home, mcpServers, options, existingConfig }) {
    const settings = {
      general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
      privacy: { usageStatisticsEnabled: false },
      security: { auth: { selectedType: options.env?.GOOGLE_GENAI_USE_VERTEXAI ? "vertex-ai" : "gemini-api-key" } },
      mcpServers: byName(mcpServers, (server) =>
        "url" in server ? { url: server.url, type: server.transport ?? "http", headers: server.headers } : server,
      ),
      telemetry: ctx.telemetry && {
        enabled: true,
        logPrompts: false,
        otlpProtocol: "http",
        otlpEndpoint: new URL(ctx.telemetry.endpoint).origin,
      },
    };
    return {
      args: [
        "--yolo",
        "--output-format=stream-json",
        ...flag("model", ctx.model),
        ...flag("resume", ctx.session.id),
        ...(options.args ?? []),
      ],
      env: { ...UNATTENDED, GEMINI_API_KEY: apiKey, GOOGLE_GEMINI_BASE_URL: baseUrl },
      files: { [`${home}/${SETTINGS_FILE}`]: JSON.stringify(mergeConfig(existingConfig, settings)) },
      stdin: prompt,
    };
  },

  async deadServer(stderr, { ctx, command, mcpServers, env: own }) {
    // It gives this hint for lesser troubles too.
    if (!stderr.includes("MCP issues detected")) return undefined;
    const env = { ...UNATTENDED, ...own };
    const list = await ctx.sandbox.runCommand("env", [...command, "mcp", "list"], { env, check: false });
    return mcpServers.find(({ name }) => (list.stdout + list.stderr).includes(`✗ ${name}:`))?.name;
  },

  reducer: ({ mcpServers }) => fromGeminiEvents(new Map(), mcpServers),

  async read(frames, send) {
    const reducer = fromGeminiEvents(await toolOutputs(send), send.mcpServers);
    const turn = await readFrames(frames, reducer, send.ctx);
    turn.usage = await totalUsage(send, reducer.byModel);
    // A subagent's calls are not in the stream, though its usage is.
    return usedSubagent(turn) ? withGaps(turn, "events", "actions") : turn;
  },
};

/** What the model was told of each call, from the chats that the CLI keeps. */
async function toolOutputs(send: Send): Promise<Map<string, string>> {
  const script = `grep -hF '"type":"user","content":[{"functionResponse"' "$1"/*/chats/*.jsonl`;
  const messages = await readJsonLines(send, script, `${send.home}/.gemini/tmp`);
  return new Map(
    messages
      .flatMap(({ content }) => content)
      .flatMap((part) => ToolResponse.safeParse(part).data?.functionResponse ?? [])
      .map(({ id, response }) => [id, response.output.replace(/^<untrusted_context>\n|\n<\/untrusted_context>$/g, "")]),
  );
}
