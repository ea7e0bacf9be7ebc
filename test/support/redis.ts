import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export const redisServer = Bun.which("redis-server") ?? Bun.which("valkey-server");
export const PASSWORD = "s3cr@t";

export function freePort() {
  using listener = Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data() {} } });
  return listener.port;
}

/** A real server on loopback, with a password. `settings` may be a function of its port. */
export async function startRedis(settings = []) {
  const folder = mkdtempSync(join(tmpdir(), "niceeval-redis-"));
  const port = freePort();
  let child;
  async function start() {
    const own = typeof settings === "function" ? settings(port) : settings;
    child = Bun.spawn([
      redisServer,
      "--bind",
      "127.0.0.1",
      "--port",
      `${port}`,
      "--dir",
      folder,
      "--save",
      "",
      "--requirepass",
      PASSWORD,
      ...own,
    ]);
    const [log, rest] = child.stdout.tee();
    rest.pipeTo(new WritableStream());
    for await (const text of log.pipeThrough(new TextDecoderStream()).values({ preventCancel: true }))
      if (text.includes("Ready to accept")) return;
    throw new Error("The server did not start.");
  }
  async function kill() {
    child.kill("SIGKILL");
    await child.exited;
  }
  await start();
  return {
    url: `redis://:${encodeURIComponent(PASSWORD)}@127.0.0.1:${port}`,
    start,
    kill,
    async [Symbol.asyncDispose]() {
      await kill();
      rmSync(folder, { recursive: true });
    },
  };
}
