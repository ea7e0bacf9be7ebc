import { AuthenticationError, CommandExitError, RateLimitError, Sandbox, ServiceBusyError } from "e2b";
import { quote } from "../../text/shell-quote.ts";
import type { Driver, ExecRequest } from "../driver.ts";
import { createWithRetries, withWorkspace } from "./service.ts";

export interface E2bSettings {
  template(environment: string | undefined): string;
  timeoutMs: number;
  apiKey: string;
}

function statusOf(error: unknown): number | undefined {
  if (error instanceof AuthenticationError) return 401;
  if (error instanceof RateLimitError) return 429;
  return error instanceof ServiceBusyError ? 503 : (error as { statusCode?: number }).statusCode;
}

export function e2bDriver({ template, timeoutMs, apiKey }: E2bSettings): Driver {
  return {
    address: { driver: "project" },
    async create(request) {
      const open = request.network === "public";
      const options = { apiKey, timeoutMs, allowInternetAccess: open, metadata: { niceeval: request.id } };
      // The SDK itself waits out a Retry-After that fits in its request's time, and its errors do not carry one.
      const create = (): Promise<Sandbox> => Sandbox.create(template(request.environment), options);
      const sandbox = await createWithRetries("E2B", request, create, (error) => ({ status: statusOf(error) }));
      const longTimeout = { requestTimeoutMs: timeoutMs };
      return withWorkspace({
        sandboxId: sandbox.sandboxId,
        reach: open ? undefined : "none",
        exec: (command) => exec(sandbox, command),
        files: {
          upload: async (path, bytes) => void (await sandbox.files.write(path, new Blob([bytes]), longTimeout)),
          download: (path) => sandbox.files.read(path, { ...longTimeout, format: "bytes" }),
        },
      });
    },
    async destroy(id) {
      // If its creation was cut short, only its label is known.
      const found = id.startsWith("niceeval-")
        ? await Sandbox.list({ apiKey, query: { metadata: { niceeval: id } } }).nextItems()
        : [{ sandboxId: id }];
      for (const { sandboxId } of found) await Sandbox.kill(sandboxId, { apiKey });
    },
  };
}

async function exec(sandbox: Sandbox, { argv, env, root, stdin, onStdout, onStderr }: ExecRequest): Promise<number> {
  const command = await sandbox.commands.run(`exec ${argv.map(quote).join(" ")}`, {
    background: true,
    envs: env,
    user: root ? "root" : undefined,
    stdin: stdin !== undefined,
    timeoutMs: 0,
    retainOutput: false,
    onStdout: (text) => onStdout(Buffer.from(text)),
    onStderr: (text) => onStderr(Buffer.from(text)),
  });
  const feed = async (input: AsyncIterable<Uint8Array>): Promise<void> => {
    for await (const chunk of input) await command.sendStdin(chunk);
    await command.closeStdin();
  };
  const ended = command.wait().then(
    () => 0,
    (error) => (error instanceof CommandExitError ? error.exitCode : Promise.reject(error)),
  );
  if (!stdin) return ended;
  // Writing fails when a command ends without reading its input, and then its exit is close behind.
  const fed = feed(stdin).catch((error) => Bun.sleep(2000).then(() => Promise.reject(error)));
  return Promise.race([ended, fed.then(() => ended)]);
}
