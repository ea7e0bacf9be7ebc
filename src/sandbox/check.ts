import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { messageOf, UserError } from "../model/errors.ts";
import { aborted } from "../platform/deadline.ts";
import { clip } from "../secrets/mask.ts";
import { plural } from "../text/format.ts";
import { removeFolder } from "./folders.ts";
import type { SandboxProvider } from "./provider.ts";

const CHECK_LIMIT_MS = 120_000;
const AT_ONCE = 4;

/**
 * Runs the conformance suite, each check in a sandbox of its own. It gives the names of the checks, or throws an error
 * that lists those that failed.
 *
 * @example
 * export default defineEval({ test: async (t) => t.check(await checkSandbox(myProvider), isDefined()) });
 */
export async function checkSandbox(provider: SandboxProvider): Promise<string[]> {
  const [{ CHECKS }, { openSandbox }] = await Promise.all([import("./conformance.ts"), import("./open.ts")]);
  const failures: string[] = [];
  const queue = Object.entries(CHECKS);

  async function work(): Promise<void> {
    for (let next = queue.shift(); next; next = queue.shift()) {
      const [name, check] = next;
      const signal = AbortSignal.timeout(CHECK_LIMIT_MS);
      await using sandbox = await openSandbox(provider, { signal });
      const host = mkdtempSync(join(tmpdir(), "niceeval-check-"));
      await Promise.race([check(sandbox, host), aborted(signal).then(() => signal.throwIfAborted())]).catch((error) =>
        failures.push(`✗ ${name}: ${clip(messageOf(error), 600)}`),
      );
      await removeFolder(host);
    }
  }

  process.env.NICEEVAL_HOST_ONLY = "1";
  const outcomes = await Promise.allSettled(Array.from({ length: AT_ONCE }, work));
  delete process.env.NICEEVAL_HOST_ONLY;
  for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
  if (failures.length === 0) return Object.keys(CHECKS);
  throw new UserError(
    `The sandbox "${provider.name}" failed ${plural(failures.length, "check")}.\n${failures.join("\n")}`,
  );
}
