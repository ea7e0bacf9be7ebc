// The host listens on a sandbox's loopback itself, with sockets that were made in the sandbox's network namespace.
import { dlopen, ptr } from "bun:ffi";
import { closeSync, openSync, readFileSync } from "node:fs";
import { createServer, Socket } from "node:net";
import type { Loopback } from "./loopback.ts";
import { type SocketKind, socketsIn } from "./namespace-socket.ts";

const libc = dlopen("libc.so.6", {
  bind: { args: ["i32", "ptr", "i32"], returns: "i32" },
  connect: { args: ["i32", "ptr", "i32"], returns: "i32" },
  listen: { args: ["i32", "i32"], returns: "i32" },
  read: { args: ["i32", "ptr", "u64"], returns: "i32" },
  setsockopt: { args: ["i32", "i32", "i32", "ptr", "i32"], returns: "i32" },
}).symbols;

const [SOCK_STREAM, SOCK_RAW, IPPROTO_TCP] = [1, 3, 6];
const TCP: SocketKind = [SOCK_STREAM, 0];
const TCP_PACKETS: SocketKind = [SOCK_RAW, IPPROTO_TCP];
const [SOL_SOCKET, SO_REUSEADDR, SO_ATTACH_FILTER] = [1, 2, 26];

/** A `struct sockaddr_in`. */
const socketAddress = (address: string, port: number): Buffer =>
  Buffer.from([2, 0, port >> 8, port & 255, ...address.split(".").map(Number), ...Array(8).fill(0)]);

/** A packet filter that keeps only the reset with which the kernel refuses a connection: flag RST, and sequence 0. */
const REFUSALS_ONLY = BigUint64Array.from(
  [
    [0xb1, 0, 0, 0], // X = the length of the IP header
    [0x50, 0, 0, 13], // A = the TCP flags
    [0x45, 0, 3, 4], // without RST, drop
    [0x40, 0, 0, 4], // A = the sequence number
    [0x15, 0, 1, 0], // unless it is 0, drop
    [0x06, 0, 0, 64], // keep
    [0x06, 0, 0, 0], // drop
  ],
  ([code = 0, ifSo = 0, ifNot = 0, value = 0]) => BigInt(value * 2 ** 32 + ifNot * 2 ** 24 + ifSo * 2 ** 16 + code),
);

/** The TCP ports that something listens on in the network of a process. */
function listeningPorts(pid: number | "self"): Set<number> {
  const tables = ["tcp", "tcp6"].map((name) => {
    try {
      return readFileSync(`/proc/${pid}/net/${name}`, "latin1");
    } catch {
      // The process has ended, or there is no IPv6.
      return "";
    }
  });
  return new Set(
    [...tables.join().matchAll(/:(\w{4}) 0+:0000 0A /g)].map(([, port = ""]) => Number.parseInt(port, 16)),
  );
}

/** The loopback of the network that process `pid` is in. Undefined if this process may not enter it. */
export function namespaceLoopback(pid: number): Loopback | undefined {
  let net: number;
  try {
    net = openSync(`/proc/${pid}/ns/net`, "r");
  } catch {
    return undefined;
  }
  // Most sandboxes need only one more socket, for their proxy, so the same child makes it.
  const [resets, ...unused] = socketsIn(net, [TCP_PACKETS, TCP]);
  if (resets === undefined) return void closeSync(net);
  const filter = BigUint64Array.of(BigInt(REFUSALS_ONLY.length), BigInt(ptr(REFUSALS_ONLY)));
  libc.setsockopt(resets, SOL_SOCKET, SO_ATTACH_FILTER, filter, filter.byteLength);
  let closed = false;

  function newSocket(): number {
    const fd = closed ? undefined : (unused.pop() ?? socketsIn(net, [TCP])[0]);
    if (fd === undefined) throw new Error("no socket could be made in the sandbox's network");
    return fd;
  }

  return {
    async listen(address, port, onConnection) {
      const fd = newSocket();
      libc.setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, Int32Array.of(1), 4);
      if (libc.bind(fd, socketAddress(address, port), 16) !== 0 || libc.listen(fd, 512) !== 0) {
        closeSync(fd);
        throw new Error(`port ${port} is in use inside`);
      }
      const server = createServer({ allowHalfOpen: true, noDelay: true }, onConnection).unref();
      await new Promise((listening, failed) => server.on("error", failed).listen({ fd }, () => listening(null)));
      return { port: port || (server.address() as { port: number }).port, close: () => void server.close() };
    },
    connect(address, port) {
      const fd = newSocket();
      libc.connect(fd, socketAddress(address, port), 16);
      return new Socket({ fd, allowHalfOpen: true });
    },
    takeRefusedHostPorts() {
      const ports = new Set<number>();
      const packet = Buffer.alloc(64);
      for (let count = 0; count < 10_000 && !closed && libc.read(resets, packet, packet.length) > 0; count++) {
        // The TCP header follows the IP header, and opens with the port that refused.
        ports.add(packet.readUInt16BE((packet.readUInt8(0) & 15) * 4));
      }
      return ports.size > 0 ? [...ports.intersection(listeningPorts("self")).difference(listeningPorts(pid))] : [];
    },
    close() {
      if (!closed) for (const fd of [net, resets, ...unused]) closeSync(fd);
      closed = true;
    },
  };
}
