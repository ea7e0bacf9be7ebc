import { UserError } from "../../model/errors.ts";
import type { AgentEvent } from "../../model/events.ts";
import type { Turn, TurnInput } from "../../model/turn.ts";
import type { CommandResult } from "../../sandbox/sandbox.ts";
import { toJson } from "../../text/json.ts";
import type { AgentContext } from "../agent.ts";
import type { Cli, Prepared, Send } from "./cli.ts";
import { diagnoseFailure, hitOwnLimit, serverFailed } from "./failure.ts";
import { followJsonl, type Jsonl } from "./jsonl.ts";
import { withGaps } from "./reading.ts";
import { writeFile } from "./shared.ts";

/** Runs the CLI once, and reads what it did. */
export async function runTurn(cli: Cli, prepared: Prepared, input: TurnInput, ctx: AgentContext): Promise<Turn> {
  if (ctx.reasoningEffort && !cli.takesReasoningEffort) {
    const message = `${cli.title} has no setting for reasoningEffort, so "${ctx.reasoningEffort}" had no effect.`;
    ctx.diagnostic({ code: "reasoning-effort-ignored", level: "warning", message });
  }
  const { credentials, baseUrl } = prepared;
  // A local server needs no key, but the CLIs do not start without one.
  const ownKey = credentials?.apiKey ?? (baseUrl && !credentials?.otherSignIn ? "none" : undefined);
  const apiKey = credentials ? ownKey : ctx.gateway?.token;
  const send: Send = { ...prepared, apiKey, ctx, prompt: await promptOf(input, prepared, ctx) };
  const { frames, damaged, result } = await run(cli, send);
  const turn = await cli.read(frames, send);
  ctx.unfinished = () => turn;
  const dead = send.mcpServers.length > 0 && (await cli.deadServer?.(result.stderr, send));
  if (dead) throw serverFailed(cli.title, dead);
  if (damaged) withGaps(turn, "events", "actions", "messages", "usage");
  if (turn.status === "completed" && result.exitCode === 0) return turn;

  // A turn that broke off has no account from the CLI, and its last error is only the news that it broke off.
  const brokeOff = turn.status === "completed" || turn.evidenceCoverage?.messages === "partial";
  const reported = brokeOff ? undefined : turn.events.findLast((event) => event.type === "error")?.message;
  if (reported && hitOwnLimit(reported)) return turn;
  throw diagnoseFailure(cli.title, { ...result, stdout: "" }, reported);
}

/** Attachments are saved outside the workspace, where they stay out of the diff, and named in the prompt. */
async function promptOf(
  { text, data, files = [] }: TurnInput,
  { folder }: Prepared,
  ctx: AgentContext,
): Promise<string> {
  const parts = [text, data === undefined ? "" : toJson(data)];
  for (const { filename, dataBase64 } of files) {
    const path = `${folder}/attachments/${crypto.randomUUID().slice(0, 8)}/${filename.replaceAll("/", "_")}`;
    await writeFile(ctx.sandbox, path, Uint8Array.fromBase64(dataBase64));
    parts.push(`Attached file: ${path}`);
  }
  const prompt = parts.filter(Boolean).join("\n\n");
  if (prompt.trim()) return prompt;
  throw new UserError("A coding agent cannot be sent an empty message.", { fix: "Give t.send some text." });
}

async function run(cli: Cli, send: Send): Promise<Jsonl & { result: CommandResult }> {
  const { sandbox, telemetry, progress } = send.ctx;
  const { args, env, files, stdin } = await cli.launch(send);
  if (files) await sandbox.writeFiles(files);

  const events: AgentEvent[] = [];
  const reducer = cli.reducer(send);
  send.ctx.unfinished = () => ({ events });

  // What this throws kills the CLI.
  const { onStdout, end } = followJsonl((frame) => {
    const fault = cli.fatalError?.(frame, send);
    if (fault) throw fault;
    for (const event of reducer.add(frame)) {
      events.push(event);
      if (event.type === "action.called") progress({ message: `${cli.title}: ${event.name}` });
    }
  });

  progress({ message: `${cli.title} is working` });
  const [program = "", ...leading] = send.command;
  const options = { env: { ...telemetry?.env, ...env, ...send.env }, check: false, stdin, onStdout };
  const result = await sandbox.runCommand(program, [...leading, ...args], options);
  return { ...end(), result };
}
