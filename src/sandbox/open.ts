import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { sandboxApiOf } from "./api.ts";
import { projectFolder } from "./folders.ts";
import { startInstance } from "./instance.ts";
import type { SandboxProvider } from "./provider.ts";
import type { Sandbox } from "./sandbox.ts";

export interface OpenSandbox extends Sandbox, AsyncDisposable {
  stop(): Promise<void>;
}

/** A sandbox outside any attempt. The provider's hooks do not run. */
export async function openSandbox(
  provider: SandboxProvider,
  { environment, signal = new AbortController().signal }: { environment?: string; signal?: AbortSignal } = {},
): Promise<OpenSandbox> {
  const instance = await startInstance(provider, { environment, signal, progress() {}, keepable: false });
  const { sandbox } = sandboxApiOf(instance, {
    signal: () => signal,
    checks: () => false,
    resolve: (path) => (path instanceof URL ? fileURLToPath(path) : resolve(projectFolder, path)),
  });
  return Object.assign(sandbox, { stop: instance.remove, [Symbol.asyncDispose]: instance.remove });
}
