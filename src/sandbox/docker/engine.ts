import type { Duplex } from "node:stream";
import Docker from "dockerode";
import { messageOf, UserError } from "../../model/errors.ts";
import type { Output } from "../driver.ts";

const engines = new Map<string, Promise<Docker>>();

/** The engine at `host`, a value of `DOCKER_HOST` or empty for the usual socket, once it has answered. */
export function engineAt(host: string): Promise<Docker> {
  return engines.getOrInsertComputed(host, async () => {
    const current = process.env.DOCKER_HOST;
    try {
      // dockerode reads the variable itself, with its TLS and SSH settings, and has no other way to take one.
      process.env.DOCKER_HOST = host;
      let docker: Docker;
      try {
        docker = new Docker();
      } finally {
        if (current === undefined) delete process.env.DOCKER_HOST;
        else process.env.DOCKER_HOST = current;
      }
      await (docker.version as (options: object) => Promise<unknown>)({ abortSignal: AbortSignal.timeout(20_000) });
      return docker;
    } catch (error) {
      throw new UserError(`No Docker engine answers at ${host || "the default socket"}: ${messageOf(error)}`, {
        code: "missing-prerequisite",
        fix: "Start Docker, or point DOCKER_HOST at an engine that you may use. On Linux, localSandbox() needs none.",
      });
    }
  });
}

export function statusOf(error: unknown): number | undefined {
  return (error as { statusCode?: number }).statusCode;
}

/** Splits an attached stream into stdout and stderr, and resolves when it ends. */
export function demultiplex(stream: Duplex, output: () => Output | undefined): Promise<void> {
  let header = Buffer.alloc(0);
  let remaining = 0;
  let isStderr = false;
  stream.on("data", (chunk: Buffer) => {
    for (let at = 0; at < chunk.length; ) {
      const piece = chunk.subarray(at, at + (remaining || 8 - header.length));
      at += piece.length;
      if (remaining > 0) {
        remaining -= piece.length;
        output()?.[isStderr ? "onStderr" : "onStdout"](piece);
        continue;
      }
      header = Buffer.concat([header, piece]);
      if (header.length < 8) continue;
      isStderr = header[0] === 2;
      remaining = header.readUInt32BE(4);
      header = Buffer.alloc(0);
    }
  });
  return new Promise((resolve) => {
    for (const event of ["end", "close", "error"]) stream.on(event, () => resolve());
  });
}

export async function exitCodeOf(command: Docker.Exec): Promise<number> {
  // The streams can close a moment before the engine learns of the exit.
  for (let wait = 1; ; wait = Math.min(wait * 2, 500)) {
    const { ExitCode } = await command.inspect();
    if (ExitCode !== null) return ExitCode;
    await Bun.sleep(wait);
  }
}
