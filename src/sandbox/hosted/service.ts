import { messageOf, UserError } from "../../model/errors.ts";
import type { Machine } from "../driver.ts";
import { expectSuccess, runScript } from "../script.ts";

/** Gives a hosted machine an empty workspace in its user's home folder. */
export async function withWorkspace(machine: Omit<Machine, "workdir">): Promise<Machine> {
  const script = 'mkdir -p "$HOME/workspace" && cd "$HOME/workspace" && pwd -P';
  const result = await runScript({ workdir: "/", exec: machine.exec }, script);
  const lines = expectSuccess(result, "make the workspace").stdout.toString().trim().split("\n");
  // A login shell's profile may have spoken first.
  return { ...machine, workdir: lines.at(-1) ?? "" };
}

export function refusal(service: string, error: unknown, badKey: boolean): UserError {
  return new UserError(`${service} did not create a sandbox: ${messageOf(error)}`, {
    code: badKey ? "auth" : "missing-prerequisite",
    fix: badKey
      ? "Check its credentials."
      : "Check the image or template, and your plan's limits on number and `timeoutMs`.",
    cause: error,
  });
}
