import { Readable } from "node:stream";
import { APIError, Sandbox, type Session } from "@vercel/sandbox";
import { retryAfterMs } from "../../providers/faults.ts";
import type { Driver, ExecRequest } from "../driver.ts";
import { createWithRetries, withWorkspace } from "./service.ts";

export interface VercelSettings {
  image(environment: string | undefined): string | undefined;
  timeoutMs: number;
  vcpus: number | undefined;
  apiUrl: string | undefined;
  credentials: { token: string; teamId: string; projectId: string } | undefined;
}

const statusOf = (error: unknown): number => (error instanceof APIError ? error.response.status : 0);

export function vercelDriver({ image, timeoutMs, vcpus, apiUrl, credentials }: VercelSettings): Driver {
  // Bun would give up on a command that says nothing for five minutes.
  const send = (url: string, init: RequestInit): Promise<Response> =>
    fetch(apiUrl ? url.replace(new URL(url).origin, apiUrl.replace(/\/$/, "")) : url, {
      ...init,
      timeout: false,
    } as RequestInit);
  const access = { ...credentials, fetch: send as typeof fetch };
  return {
    address: { driver: "project" },
    async create(request) {
      const { id, environment, network } = request;
      const create = (): Promise<Sandbox> =>
        Sandbox.create({
          ...access,
          name: id,
          image: image(environment),
          timeout: timeoutMs,
          resources: vcpus ? { vcpus } : undefined,
          networkPolicy: network === "public" ? "allow-all" : "deny-all",
          persistent: false,
          tags: { niceeval: id },
        });
      const sandbox = await createWithRetries("Vercel", request, create, (error) => ({
        status: statusOf(error),
        retryAfterMs: error instanceof APIError ? retryAfterMs(error.response.headers) : undefined,
      }));
      // Through the sandbox itself, a session that had ended would be replaced by an empty one without a word.
      const session = sandbox.currentSession();
      return withWorkspace({
        reach: network === "public" ? undefined : "none",
        exec: (command) => exec(session, command),
        files: {
          upload: (path, content) => session.writeFiles([{ path, content }]),
          download: async (path) =>
            (await session.readFileToBuffer({ path })) ?? Promise.reject(new Error(`${path} is gone.`)),
        },
      });
    },
    async destroy(name) {
      try {
        await (await Sandbox.get({ ...access, name, resume: false })).delete();
      } catch (error) {
        if (statusOf(error) !== 404) throw error;
      }
    },
  };
}

/** Detached, because otherwise the SDK keeps all of the output in memory. */
async function exec(session: Session, { argv, env, root, stdin, onStdout, onStderr }: ExecRequest): Promise<number> {
  const [cmd = "", ...args] = argv;
  const command = await session.runCommand({
    cmd,
    args,
    env,
    sudo: root,
    detached: true,
    stdin: stdin && Readable.from(stdin),
  });
  const read = async (): Promise<void> => {
    for await (const { stream, data } of command.logs())
      (stream === "stdout" ? onStdout : onStderr)(Buffer.from(data as string));
  };
  const [{ exitCode }] = await Promise.all([command.wait(), read()]);
  return exitCode;
}
