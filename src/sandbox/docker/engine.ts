import type { Duplex } from "node:stream";
import Docker from "dockerode";
import { messageOf, UserError } from "../../model/errors.ts";
import type { Output } from "../driver.ts";
import { projectFolder } from "../folders.ts";
import type { Endpoint } from "./endpoint.ts";

export interface Engine {
  docker: Docker;
  /** Podman speaks Docker's API, but has a builder and networks of its own. */
  isPodman: boolean;
  /** It is reached through a socket file, so it can probably mount this machine's folders. */
  isLocal: boolean;
}

const engines = new Map<string, Promise<Engine>>();

/** The engine there, once it has answered. */
export function engineAt(endpoint: Endpoint): Promise<Engine> {
  const { host } = endpoint;
  return engines.getOrInsertComputed(host, async () => {
    try {
      const docker = clientFor(endpoint);
      const version = docker.version as (options: object) => Promise<Docker.DockerVersion>;
      const { Components } = await version.call(docker, { abortSignal: AbortSignal.timeout(20_000) });
      return { docker, isPodman: /podman/i.test(Components?.[0]?.Name ?? ""), isLocal: /^(unix:|$)/.test(host) };
    } catch (error) {
      throw new UserError(`No Docker engine answers at ${host || "the default socket"}: ${messageOf(error)}`, {
        code: "missing-prerequisite",
        fix: "Start Docker, or point DOCKER_HOST at an engine that you may use. On Linux, localSandbox() needs none.",
      });
    }
  });
}

/** dockerode reads the variables itself, with their TLS and SSH settings, and has no other way to take an address. */
function clientFor({ host, certificates }: Endpoint): Docker {
  const wanted = { DOCKER_HOST: host, ...(certificates && { DOCKER_CERT_PATH: certificates }) };
  const before = Object.keys(wanted).map((name) => [name, process.env[name]] as const);
  Object.assign(process.env, wanted);
  try {
    return new Docker();
  } finally {
    for (const [name, value] of before) {
      if (value === undefined) delete process.env[name];
      else process.env[name] = value;
    }
  }
}

/**
 * Makes a request whose connection becomes a two-way stream. It has no body: an engine that reads none would pass it to
 * the container as input, which is what dockerode's own `attach` brings about.
 */
export function hijack(
  docker: Docker,
  request: { path: string; options?: object; headers?: Record<string, string> },
): Promise<Duplex> {
  const upgrade = { ...request, method: "POST", hijack: true, isStream: true, file: Buffer.alloc(0) };
  return new Promise((resolve, reject) => {
    docker.modem.dial({ ...upgrade, statusCodes: { 404: "not found", 500: "server error" } }, (error, stream) =>
      error ? reject(error) : resolve(stream as Duplex),
    );
  });
}

export function attach(docker: Docker, { id }: Docker.Container): Promise<Duplex> {
  return hijack(docker, { path: `/containers/${id}/attach?`, options: { stream: 1, stdin: 1, stdout: 1, stderr: 1 } });
}

/** Left to itself, dockerode repeats the body in the address, where an engine's log would keep its variables. */
export function createContainer(
  docker: Docker,
  { name, ...body }: Docker.ContainerCreateOptions,
): Promise<Docker.Container> {
  return docker.createContainer({ _query: name ? { name } : {}, _body: body } as Docker.ContainerCreateOptions);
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
    const { ExitCode, Running } = await command.inspect();
    if (!Running && ExitCode !== null) return ExitCode;
    await Bun.sleep(wait);
  }
}

/** One that is gone already is no error. */
export async function removeContainer(container: Docker.Container): Promise<void> {
  await container.remove({ force: true, v: true }).catch(async (error) => {
    if (statusOf(error) === 404) return;
    // It may be stopping or removing itself.
    for (let tries = 0; tries < 300; tries++, await Bun.sleep(Math.min(5 * tries, 100))) {
      const status = await container.remove({ force: true, v: true }).then(() => 404, statusOf);
      if (status === 404) return;
      if (statusOf(error) !== 409 && tries > 20) break;
    }
    throw error;
  });
}

export const labelsOf = (id: string): Record<string, string> => ({
  "niceeval.sandbox": id,
  "niceeval.project": projectFolder,
});
