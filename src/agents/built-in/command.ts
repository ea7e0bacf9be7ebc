import * as z from "zod";
import { messageOf, UserError } from "../../model/errors.ts";
import { callable, parse, strict } from "../../model/parse.ts";
import type { Turn, TurnInput } from "../../model/turn.ts";
import { noteEnvironmentPassedOn } from "../../platform/inherited-environment.ts";
import { processGroup } from "../../platform/process-group.ts";
import { readText } from "../../providers/limit.ts";
import { mask } from "../../secrets/mask.ts";
import { toJson } from "../../text/json.ts";
import { type Agent, type AgentContext, defineAgent } from "../agent.ts";
import { type BuiltInOptions, builtInShape, digest } from "./options.ts";
import { parsedTurn, replyTurn } from "./reply.ts";

export interface CommandAgentOptions extends BuiltInOptions {
  /** A program on PATH, or a path from the project root. No shell is involved. */
  command: string;
  args?: string[] | ((input: TurnInput, ctx: AgentContext) => string[] | Promise<string[]>);
  /** Picks the reply out of what was printed, or makes a whole turn of it. */
  parse?(stdout: string, ctx: AgentContext): string | Turn | Promise<string | Turn>;
}

/** How long a process that the command left behind may keep its output open. */
const LINGER_MS = 1000;
const STDERR_TAIL = 4000;

const Options = z.lazy(() =>
  strict({
    ...builtInShape,
    command: z.string().min(1),
    args: z.union([callable, z.array(z.string())], "expected a list of strings, or a function").optional(),
    parse: callable.optional(),
  }),
);

/**
 * An agent that is a program in any language. Each send starts it with the text on stdin, and reads the reply from stdout.
 *
 * @example
 * export default commandAgent({ command: "python3", args: ["agent.py"] });
 */
export function commandAgent(options: CommandAgentOptions): Agent {
  parse(Options, options, "commandAgent");
  const { command, args = [], parse: parseOutput, name = "command", ...shared } = options;
  const cwd = process.cwd();

  async function send(input: TurnInput, ctx: AgentContext): Promise<Turn> {
    if (typeof args !== "function" && (input.data !== undefined || input.files?.length)) {
      throw new UserError("commandAgent writes only text to stdin, and this send has data or a file.", {
        fix: "Pass it on with a function: args: (input) => [JSON.stringify(input.data)]",
      });
    }
    ctx.session.capture(ctx.session.id ?? crypto.randomUUID());
    const argv = [command, ...(typeof args === "function" ? await args(input, ctx) : args)];
    const { stdout, stderr, ending } = await run(argv, cwd, input.text, ctx);
    // Masked first, since half a secret would no longer be recognised.
    const complaint = mask(stderr).trim().slice(-STDERR_TAIL).toWellFormed();
    const problem = ending ?? (parseOutput || stdout.trim() ? undefined : "printed no reply");
    if (problem) {
      throw new UserError(`${command} ${problem}${complaint ? `:\n${complaint}` : "."}`, {
        fix: "Run it by hand in the project root, with the message on stdin. It must print the reply and exit with 0.",
      });
    }
    if (complaint) ctx.log(complaint);
    return parseOutput
      ? parsedTurn(await parseOutput(stdout, ctx), stdout, options)
      : replyTurn(stdout.trimEnd(), options);
  }

  return { ...defineAgent({ ...shared, name, send }), ingredients: () => ({ command, args: digest(args) }) };
}

interface Output {
  stdout: string;
  stderr: string;
  /** How it ended, unless with 0. */
  ending: string | undefined;
}

async function run(argv: string[], cwd: string, text: string, ctx: AgentContext): Promise<Output> {
  ctx.signal.throwIfAborted();
  const child = start(argv, cwd, text, ctx);
  const group = processGroup(child);
  ctx.signal.addEventListener("abort", group.kill);
  const lingering = child.exited.then(() => setTimeout(group.kill, LINGER_MS));
  try {
    const [stdout, stderr] = await Promise.all([
      readText(child.stdout, `The output of ${argv[0]}`),
      readText(child.stderr, `The error output of ${argv[0]}`),
    ]);
    const code = await child.exited;
    ctx.signal.throwIfAborted();
    const ending = child.signalCode ? `was killed by ${child.signalCode}` : `exited with ${code}`;
    return { stdout, stderr, ending: code === 0 ? undefined : ending };
  } finally {
    group.kill();
    group.release();
    clearTimeout(await lingering);
    ctx.signal.removeEventListener("abort", group.kill);
  }
}

function start(
  argv: string[],
  cwd: string,
  text: string,
  ctx: AgentContext,
): Bun.Subprocess<Uint8Array, "pipe", "pipe"> {
  noteEnvironmentPassedOn();
  const env = {
    ...process.env,
    ...ctx.telemetry?.env,
    ...ctx.gateway?.env,
    NICEEVAL_SESSION_ID: ctx.session.id,
    NICEEVAL_MODEL: ctx.model,
    NICEEVAL_REASONING_EFFORT: ctx.reasoningEffort,
    NICEEVAL_FLAGS: toJson(ctx.flags),
  };
  try {
    // A process group of its own lets a timeout end all that it started.
    return Bun.spawn(argv, { cwd, env, stdin: Buffer.from(text), stdout: "pipe", stderr: "pipe", detached: true });
  } catch (cause) {
    throw new UserError(`Cannot start ${argv[0]}: ${messageOf(cause)}`, {
      code: "missing-prerequisite",
      fix: '`command` is one executable, on PATH or from the project root. Its arguments go in `args`: ["agent.py"].',
      cause,
    });
  }
}
