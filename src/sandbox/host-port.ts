import { readFileSync } from "node:fs";
import * as net from "node:net";
import { basename, posix } from "node:path";
import { PassThrough } from "node:stream";
import { UserError } from "../model/errors.ts";
import type { Machine } from "./driver.ts";
import { boundedOutput } from "./output.ts";
import type { Sandbox } from "./sandbox.ts";
import { machineOf } from "./surface.ts";
import { shareFromHost } from "./tools.ts";

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\]|0\.0\.0\.0)$/;
const portsByMachine = new WeakMap<Machine, Map<string, Promise<number>>>();

/** Undefined for a URL that is not on this machine's loopback. */
export function loopbackAddress(url: string): { hostname: string; port: number } | undefined {
  const target = URL.parse(url);
  if (!target || !LOOPBACK.test(target.hostname)) return undefined;
  const port = Number(target.port || (/^(https|wss):/.test(target.protocol) ? 443 : 80));
  return { hostname: target.hostname.replace(/[[\]]/g, ""), port };
}

/**
 * Turns a URL on the host's loopback into one that works inside. Connections travel over a command's input and
 * output, so nothing listens on a network and the sandbox needs none. Other URLs are given back as they are.
 */
export async function reachHost(sandbox: Sandbox, url: string): Promise<string> {
  const machine = machineOf(sandbox);
  const address = loopbackAddress(url);
  if (!address || machine.hostNetwork) return url;
  const { hostname: host, port } = address;
  const ports = portsByMachine.getOrInsertComputed(machine, () => new Map());
  const inside = await ports.getOrInsertComputed(`${host}:${port}`, () => startRelay(sandbox, host, port));
  return url.replace(
    /(?<=\/\/(?:[^/?#]*@)?)[^/?#@]+(?=[/?#]|$)/,
    `${host === "localhost" ? host : "127.0.0.1"}:${inside}`,
  );
}

/**
 * One end of the relay. Each line is a connection's number and then `open`, `end`, `close` or `=` and base64 data.
 * It also runs inside the sandbox, from its own source text, so it uses only globals and its arguments.
 */
function relayEnd(
  write: (line: string) => void,
  onOpen: (id: string) => void,
): { adopt(id: string, socket: net.Socket): void; receive(chunk: Uint8Array): void; close(): void } {
  const sockets = new Map<string, net.Socket>();
  let partial = "";
  return {
    adopt(id, socket) {
      sockets.set(id, socket);
      socket.on("data", (data) => write(`${id} =${data.toString("base64")}\n`));
      socket.on("end", () => write(`${id} end\n`));
      socket.on("error", () => write(`${id} close\n`));
      socket.on("close", () => sockets.delete(id));
    },
    receive(chunk) {
      const lines = (partial + Buffer.from(chunk).toString("latin1")).split("\n");
      partial = lines.pop() ?? "";
      for (const [id = "", body = ""] of lines.map((line) => line.split(" "))) {
        const socket = sockets.get(id);
        if (body === "open") onOpen(id);
        else if (body === "end") socket?.end();
        else if (body === "close") socket?.destroy();
        else socket?.write(Buffer.from(body.slice(1), "base64"));
      }
    },
    close() {
      for (const socket of sockets.values()) socket.destroy();
    },
  };
}

const RELAY_SOURCE = `const write = (line) => process.stdout.write(line);
const end = (${relayEnd})(write);
let count = 0;
const server = net.createServer({ allowHalfOpen: true, noDelay: true }, (socket) => {
  write(++count + " open\\n");
  end.adopt(String(count), socket);
});
server.listen(0, "127.0.0.1", () => write("port:" + server.address().port + " open\\n"));
process.stdin.on("data", end.receive).on("end", () => process.exit());`;

async function startRelay(sandbox: Sandbox, host: string, port: number): Promise<number> {
  const machine = machineOf(sandbox);
  const start = (runtime: string[]): Promise<number> =>
    new Promise((resolve, reject) => {
      const stdin = new PassThrough();
      const stderr = boundedOutput(2000);
      const end = relayEnd(
        (line) => stdin.writable && stdin.write(line),
        (id) => {
          if (id.startsWith("port:")) resolve(Number(id.slice("port:".length)));
          else end.adopt(id, net.connect({ host, port, allowHalfOpen: true, noDelay: true }));
        },
      );
      // Under another name, no `pkill node` ends it.
      const argv = [
        "sh",
        "-c",
        'exec "$@"',
        "sh",
        ...runtime,
        "-e",
        'process.title="relay";new Function("net",process.env.RELAY)(require("net"))',
      ];
      const env = { BUN_BE_BUN: "1", NODE_OPTIONS: "", RELAY: RELAY_SOURCE };
      machine
        .exec({ argv, env, root: false, stdin, onStdout: end.receive, onStderr: stderr.add })
        .then(() => reject(new Error(stderr.text().trim())), reject)
        .finally(() => {
          end.close();
          stdin.end();
        });
    });

  if (machine.runtime) return start([machine.runtime]);
  return start(["node"])
    .catch(async () => start(await ownRuntime(sandbox)))
    .catch((error) => {
      throw new UserError(`The sandbox cannot reach ${host}:${port} on this machine: ${error.message}`, {
        code: "missing-prerequisite",
        fix: "Use an image that has node.",
      });
    });
}

/** This very program with its own loader and libraries, which runs in any Linux image of the same architecture. */
async function ownRuntime(sandbox: Sandbox): Promise<string[]> {
  if (process.platform !== "linux") throw new Error("the image has no node.");
  const libraries = [...new Set(readFileSync("/proc/self/maps", "utf8").match(/\/\S+\/(ld-|lib)\S*\.so\S*$/gm))];
  const [program = "", ...shared] = await Promise.all(
    [process.execPath, ...libraries].map((path) => shareFromHost(sandbox, path)),
  );
  const loader = shared.find((path) => basename(path).startsWith("ld-"));
  return loader ? [loader, "--library-path", shared.map(posix.dirname).join(":"), program] : [program];
}
