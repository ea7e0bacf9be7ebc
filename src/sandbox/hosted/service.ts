import { setTimeout } from "node:timers/promises";
import { messageOf, UserError } from "../../model/errors.ts";
import { formatDuration } from "../../text/format.ts";
import type { CreateRequest, Machine } from "../driver.ts";
import { expectSuccess, runScript } from "../script.ts";

/** Gives a hosted machine an empty workspace in its user's home folder. */
export async function withWorkspace(machine: Omit<Machine, "workdir">): Promise<Machine> {
  const script = 'mkdir -p "$HOME/workspace" && cd "$HOME/workspace" && pwd -P';
  const result = await runScript({ workdir: "/", exec: machine.exec }, script);
  const lines = expectSuccess(result, "make the workspace").stdout.toString().trim().split("\n");
  // A login shell's profile may have spoken first.
  return { ...machine, workdir: lines.at(-1) ?? "" };
}

/** How long a service may keep saying that it is busy. */
const BUSY_LIMIT_MS = 5 * 60_000;

/** What a service said when it made no sandbox. */
export interface Refusal {
  status: number | undefined;
  retryAfterMs?: number;
}

/** Asks until the service makes a sandbox, waiting for as long as it says while it is busy. */
export async function createWithRetries<T>(
  service: string,
  { signal, progress }: CreateRequest,
  create: () => Promise<T>,
  refusalOf: (error: unknown) => Refusal,
): Promise<T> {
  const deadline = Date.now() + BUSY_LIMIT_MS;
  for (let tries = 0; ; tries++) {
    try {
      return await create();
    } catch (error) {
      const { status, retryAfterMs = 0 } = refusalOf(error);
      // The jitter keeps attempts that were refused together from asking together again.
      const waitMs = Math.max(retryAfterMs, Math.min(500 * 2 ** tries, 15_000)) + Math.random() * 500;
      if (!isBusy(status) || Date.now() + waitMs > deadline) throw refused(service, error, status);
      progress(`${service} is busy. Asking again in ${formatDuration(waitMs)}`);
      await setTimeout(waitMs, undefined, { signal }).catch(() => signal.throwIfAborted());
    }
  }
}

const isBusy = (status: number | undefined): boolean => status === 429 || status === 503;

function refused(service: string, error: unknown, status = 0): UserError {
  if (status === 429 || status >= 500) {
    return new UserError(`${service} was too busy to create a sandbox: ${messageOf(error)}`, {
      code: "sandbox-busy",
      fix: "Run it again later, or with a lower --max-concurrency.",
      cause: error,
    });
  }
  const badKey = status === 401 || status === 403;
  return new UserError(`${service} did not create a sandbox: ${messageOf(error)}`, {
    code: badKey ? "auth" : "missing-prerequisite",
    fix: badKey
      ? "Check its credentials."
      : "Check the image or template, and your plan's limits on number and `timeoutMs`.",
    cause: error,
  });
}
