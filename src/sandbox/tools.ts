import { machineOf } from "./api.ts";
import type { Sandbox } from "./sandbox.ts";
import { shareWith } from "./share.ts";

/** Makes a host file or folder available inside, read-only where it is mounted, and gives its path there. */
export function shareFromHost(sandbox: Sandbox, hostPath: string): Promise<string> {
  return shareWith(machineOf(sandbox), hostPath);
}
