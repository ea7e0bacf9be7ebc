import { createServer, type ServerHttp2Stream } from "node:http2";
import { relative, resolve } from "node:path";
import type Docker from "dockerode";
import { hostProxyVariables } from "../network/variables.ts";
import { type Entry, pack } from "../transfer.ts";
import { type Engine, hijack } from "./engine.ts";
import type { BuildSource } from "./image.ts";
import { follow } from "./progress.ts";

/** Builds `entries` as the image `name`: with BuildKit, or on Podman with its own builder, which reads the same syntax. */
export async function build(
  { docker, isPodman }: Engine,
  { context, file, args, target }: BuildSource,
  entries: readonly Entry[],
  name: string,
  abortSignal: AbortSignal,
  onStep: (step: string) => void,
): Promise<void> {
  using session = isPodman ? undefined : await openSession(docker);
  // On an engine that was started with no bridge, BuildKit would fail every RUN.
  const hasBridge = isPodman || (await docker.listNetworks({ filters: { name: ["^bridge$"] } })).length > 0;
  const options = {
    t: name,
    dockerfile: relative(context, resolve(context, file)),
    buildargs: { ...hostProxyVariables(), ...args },
    forcerm: true,
    ...(!hasBridge && { networkmode: "none" }),
    ...(target && { target }),
    ...(session && { version: 2, session: session.id }),
    abortSignal,
  };
  // The version is a number because for the text "2" dockerode opens a session itself, from files that no binary has.
  const stream = await docker.buildImage(await pack(entries), options as unknown as Docker.ImageBuildOptions);
  await follow(stream, abortSignal, onStep);
}

/** A gRPC message that says `SERVING`. */
const HEALTHY = Buffer.from([0, 0, 0, 0, 2, 8, 1]);
const [OK, UNIMPLEMENTED] = ["0", "12"];

/**
 * BuildKit calls its client back over gRPC, and pulls no base image without one. This one answers that it is alive and has
 * nothing else to offer, so images are pulled with no login.
 */
async function openSession(docker: Docker): Promise<Disposable & { id: string }> {
  const id = crypto.randomUUID();
  const headers = { Upgrade: "h2c", "X-Docker-Expose-Session-Uuid": id, "X-Docker-Expose-Session-Name": "niceeval" };
  const socket = await hijack(docker, { path: "/session", headers });
  const server = createServer().on("sessionError", () => {});
  server.on("stream", (call: ServerHttp2Stream, headers) => {
    const isHealth = headers[":path"] === "/grpc.health.v1.Health/Check";
    call.on("error", () => {}).resume();
    call.on("wantTrailers", () => call.sendTrailers({ "grpc-status": isHealth ? OK : UNIMPLEMENTED }));
    call.respond({ ":status": 200, "content-type": "application/grpc" }, { waitForTrailers: true });
    call.end(isHealth ? HEALTHY : undefined);
  });
  server.emit(
    "connection",
    socket.on("error", () => {}),
  );
  return { id, [Symbol.dispose]: () => void socket.destroy() };
}
