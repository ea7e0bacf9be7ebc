// Codex and Gemini CLI are configured through a file in the home folder. The image or a setup hook may have written that
// file already, so niceeval's settings are laid over it and do not replace it.
import { messageOf, UserError } from "../../model/errors.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { Cli } from "./cli.ts";

export async function readExistingConfig({ title, configFile }: Cli, sandbox: Sandbox, home: string): Promise<unknown> {
  if (!configFile) return undefined;
  const path = `${home}/${configFile.path}`;
  const { stdout } = await sandbox.runCommand("sh", ["-c", '[ ! -e "$1" ] || cat "$1"', "sh", path], { check: true });
  try {
    return stdout.trim() ? configFile.parse(stdout) : undefined;
  } catch (error) {
    throw new UserError(`${title}'s ${path} in the sandbox cannot be read: ${messageOf(error)}`, {
      code: "missing-prerequisite",
      fix: "Correct that file, in the image or in the setup hook that writes it.",
    });
  }
}

const isTable = (value: unknown): value is Record<string, unknown> => Object(value).constructor === Object && !!value;

/** Tables are merged key by key. For any other value, `ours` wins unless it is undefined. */
export function mergeConfig(existing: unknown, ours: unknown): unknown {
  if (!isTable(existing) || !isTable(ours)) return ours ?? existing;
  const keys = Object.keys({ ...existing, ...ours });
  return Object.fromEntries(keys.map((key) => [key, mergeConfig(existing[key], ours[key])]));
}
