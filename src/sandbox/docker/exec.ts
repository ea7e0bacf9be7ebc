// The two ways to run something in a container.

import type { Duplex } from "node:stream";
import type Docker from "dockerode";
import { UserError } from "../../model/errors.ts";
import type { ExecRequest, Machine, Output } from "../driver.ts";
import { oneAtATime } from "../one-at-a-time.ts";
import { printTrailers, untilTrailer } from "../output.ts";
import { demultiplex, exitCodeOf } from "./engine.ts";

/** Scripts take turns in the one shell, and each ends at its trailers. */
export function scriptRunner(shell: Duplex): NonNullable<Machine["runAsRoot"]> {
  let current: Output | undefined;
  const enqueue = oneAtATime();
  const ended = demultiplex(shell, () => current).then(() => {
    throw new UserError("The container has stopped.", { code: "sandbox" });
  });
  ended.catch(() => {});
  return (script, { onStdout, onStderr }) =>
    enqueue(async () => {
      const token = crypto.randomUUID();
      const [out, err] = [Promise.withResolvers<number>(), Promise.withResolvers<number>()];
      current = {
        onStdout: untilTrailer(token, onStdout, out.resolve),
        onStderr: untilTrailer(token, onStderr, err.resolve),
      };
      shell.write(Buffer.concat([script, Buffer.from(`code=$?; ${printTrailers(token)}\n`)]));
      return Promise.race([err.promise.then(() => out.promise), ended]);
    });
}

export const envList = (env: Record<string, string> = {}): string[] =>
  Object.entries(env).map(([name, value]) => `${name}=${value}`);

/** An empty `user` is the container's own. */
export async function exec(
  container: Docker.Container,
  user: string,
  request: Omit<ExecRequest, "root">,
  workingDir = "/",
): Promise<number> {
  const command = await container.exec({
    Cmd: request.argv,
    Env: envList(request.env),
    User: user,
    WorkingDir: workingDir,
    AttachStdin: request.stdin !== undefined,
    AttachStdout: true,
    AttachStderr: true,
  });
  await pipeStreams(await command.start({ hijack: true, stdin: true }), request);
  return exitCodeOf(command);
}

/** Gives a process its input and passes its output on, until that ends. */
export async function pipeStreams(stream: Duplex, request: Output & Pick<ExecRequest, "stdin">): Promise<void> {
  const { stdin } = request;
  const ended = demultiplex(stream, () => request);
  try {
    await (stdin ? Promise.race([feed(stream, stdin).then(() => ended), ended]) : ended);
  } finally {
    stream.destroy();
  }
}

async function feed(stream: Duplex, stdin: AsyncIterable<Uint8Array>): Promise<void> {
  for await (const chunk of stdin) {
    if (stream.destroyed) return;
    await new Promise((written) => stream.write(chunk, written));
  }
  stream.end();
}
