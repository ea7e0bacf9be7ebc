import type { ToolCall } from "../../model/tool-calls.ts";

/** An adapter need not give canonical names, so the usual names of a shell tool count too. */
export function isShellCall({ tool, name }: ToolCall): boolean {
  return tool === undefined ? /^(shell|bash|sh)$/i.test(name) : tool === "shell";
}

export function commandOf({ input }: ToolCall): string {
  const fields = input as { command?: unknown; cmd?: unknown } | null | undefined;
  const command = fields?.command ?? fields?.cmd ?? input ?? "";
  return Array.isArray(command) ? command.join(" ") : typeof command === "string" ? command : JSON.stringify(command);
}

/** Some adapters call a command completed whatever its exit code. */
export function hasFailed({ status, output }: ToolCall): boolean {
  const { exitCode, exit_code } = (output ?? {}) as { exitCode?: unknown; exit_code?: unknown };
  const code = exitCode ?? exit_code;
  return status === "failed" || (status === "completed" && typeof code === "number" && code !== 0);
}
