import { UserError } from "../../model/errors.ts";
import { outsideCauseIn } from "../../providers/fault-text.ts";
import { clip, mask } from "../../secrets/mask.ts";

const CANNOT_START = /exec format error|error while loading shared|GLIBC_|no suitable shell|cannot be used with root/i;
const OWN_LIMIT =
  /max(imum)?[ _a-z]{0,20}(turns|steps)|loop detected|context[ _]?(window|length|overflow)|prompt is too long|output token|OutputLength|usage policy|stopped before it had finished/i;

/** Whether the agent ran into a limit of its own. That is a result, where any other fault says nothing about it. */
export function hitOwnLimit(message: string): boolean {
  return OWN_LIMIT.test(message) && !outsideCauseIn(message);
}

/**
 * Says why a CLI died. Where the cause lies outside the agent, as a bad key or an outage does, the error's code says
 * so, and the attempt counts as unknown. `reported` is the CLI's own account of the
 * fault, where its output had one.
 *
 * @example
 * if (result.exitCode !== 0) throw shared.diagnoseFailure("aider", result);
 */
export function diagnoseFailure(
  title: string,
  result: { exitCode?: number; stdout?: string; stderr?: string },
  reported?: string,
): Error {
  const reason = reported || lastLines(result.stderr) || lastLines(result.stdout) || "It printed nothing.";
  const ending = reported || !result.exitCode ? "stopped" : `exited with code ${result.exitCode}`;
  const message = `${title} ${ending}: ${clip(reason, 2000)}`;
  if (/MCP servers? .*failed to (start|init)/i.test(reason)) {
    const fix = "Run the server's command inside the sandbox, or check its URL, to see why.";
    return new UserError(message, { code: "missing-prerequisite", fix });
  }
  const outside = outsideCauseIn(reason);
  if (outside) return new UserError(message, outside);
  if (CANNOT_START.test(reason) || result.exitCode === 126 || result.exitCode === 127) {
    const fix = "Use an image that this CLI runs on, such as node:24-slim, and an executable built for it.";
    return new UserError(message, { code: "missing-prerequisite", fix });
  }
  const fix =
    result.exitCode === 137
      ? "It was killed, most likely for want of memory. Give the sandbox more."
      : "Check the experiment's model. To look around, run again with --keep-sandbox and use: niceeval sandbox enter";
  return new UserError(message, { fix });
}

export function serverFailed(title: string, server: string): Error {
  return diagnoseFailure(title, {}, `the MCP server ${server} failed to start.`);
}

function lastLines(output = ""): string {
  const lines = Bun.stripANSI(mask(output)).split("\n");
  return lines
    .filter((line) => line.trim() && !/^\s+at /.test(line))
    .slice(-10)
    .join("\n");
}
