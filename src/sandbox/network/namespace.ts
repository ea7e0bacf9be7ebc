// On Linux a socket stays in the network namespace that it was made in. So the host can itself listen on a sandbox's
// loopback, with no process inside and no privilege, by making its sockets there.
import { cc, dlopen, type FFIFunction, type Library, ptr } from "bun:ffi";
import { closeSync, openSync, readFileSync, readSync, rmSync, writeFileSync } from "node:fs";
import { createServer, Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Loopback } from "./loopback.ts";

/**
 * Only a process with one thread may join the user namespace that owns the network, so no JavaScript can. This starts a
 * child that shares our memory and descriptors, makes one socket there and ends, all within the call. Bun's own C
 * compiler builds it in about 3 ms. libc's functions come as arguments, since linking needs files that few machines have.
 */
const SOURCE = `typedef int (*Function)();
struct Job { Function *libc; int net, type, protocol, socket; };
enum { CLONE, WAITPID, SIGMASK, SETNS, IOCTL, SOCKET, CLOSE };
enum { SHARE_AND_WAIT = 0x4500, ANY_CHILD = 0x40000000, SET_MASK = 2, NS_GET_USERNS = 0xb701, AF_INET = 2 };

static int inside(struct Job *job) {
  Function *libc = job->libc;
  if (libc[SETNS](job->net, 0) != 0) {
    int owner = libc[IOCTL](job->net, (long)NS_GET_USERNS);
    int failed = libc[SETNS](owner, 0) || libc[SETNS](job->net, 0);
    libc[CLOSE](owner);
    if (failed) return 0;
  }
  job->socket = libc[SOCKET](AF_INET, job->type, job->protocol);
  return 0;
}

int socket_in(Function *libc, int net, int type, int protocol) {
  char stack[32768];
  long all[16], before[16];
  struct Job job;
  job.libc = libc; job.net = net; job.type = type; job.protocol = protocol; job.socket = -1;
  for (int i = 0; i < 16; i++) all[i] = -1;
  libc[SIGMASK](SET_MASK, all, before);
  int child = libc[CLONE](inside, (long)(stack + sizeof stack) & ~15L, SHARE_AND_WAIT, &job);
  if (child > 0) libc[WAITPID](child, 0L, ANY_CHILD);
  libc[SIGMASK](SET_MASK, before, 0L);
  return job.socket;
}`;

const BORROWED = ["clone", "waitpid", "sigprocmask", "setns", "ioctl", "socket", "close"];
const CALLED = {
  bind: { args: ["i32", "ptr", "i32"], returns: "i32" },
  connect: { args: ["i32", "ptr", "i32"], returns: "i32" },
  listen: { args: ["i32", "i32"], returns: "i32" },
  setsockopt: { args: ["i32", "i32", "i32", "ptr", "i32"], returns: "i32" },
} as const;

const [STREAM, RAW, NONBLOCKING_AND_NOT_INHERITED, TCP] = [1, 3, 0x80800, 6];
const [SOCKET_LEVEL, REUSE_ADDRESS, ATTACH_FILTER] = [1, 2, 26];

interface Native {
  libc: Library<typeof CALLED>["symbols"];
  socketIn(net: number, type: number, protocol: number): number;
}
let native: Native | undefined;

function compile(): Native {
  const untyped: Record<string, FFIFunction> = Object.fromEntries(BORROWED.map((name) => [name, {}]));
  const borrowed = dlopen("libc.so.6", untyped).symbols as unknown as Record<string, { ptr: number }>;
  const table = BigUint64Array.from(BORROWED, (name) => BigInt(borrowed[name]?.ptr ?? 0));
  const source = join(tmpdir(), `${crypto.randomUUID()}.c`);
  writeFileSync(source, SOURCE, { flag: "wx", mode: 0o600 });
  using _ = { [Symbol.dispose]: () => rmSync(source) };
  const { symbols } = cc({
    source,
    flags: ["-nostdlib"],
    symbols: { socket_in: { args: ["ptr", "i32", "i32", "i32"], returns: "i32" } },
  });
  return {
    libc: dlopen("libc.so.6", CALLED).symbols,
    socketIn: (net, type, protocol) => symbols.socket_in(table, net, type | NONBLOCKING_AND_NOT_INHERITED, protocol),
  };
}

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
    native ??= compile();
    net = openSync(`/proc/${pid}/ns/net`, "r");
  } catch {
    return undefined;
  }
  const { libc, socketIn } = native;
  const resets = socketIn(net, RAW, TCP);
  if (resets < 0) return void closeSync(net);
  const filter = BigUint64Array.of(BigInt(REFUSALS_ONLY.length), BigInt(ptr(REFUSALS_ONLY)));
  libc.setsockopt(resets, SOCKET_LEVEL, ATTACH_FILTER, filter, filter.byteLength);
  let closed = false;

  function newSocket(): number {
    const fd = closed ? -1 : socketIn(net, STREAM, 0);
    if (fd < 0) throw new Error("no socket could be made in the sandbox's network");
    return fd;
  }

  return {
    async listen(address, port, onConnection) {
      const fd = newSocket();
      libc.setsockopt(fd, SOCKET_LEVEL, REUSE_ADDRESS, Int32Array.of(1), 4);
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
    takeKnocks() {
      const ports = new Set<number>();
      const packet = Buffer.alloc(64);
      try {
        for (let count = 0; count < 10_000 && !closed && readSync(resets, packet) > 0; count++)
          ports.add(packet.readUInt16BE((packet.readUInt8(0) & 15) * 4));
      } catch {
        // There are no more.
      }
      return ports.size > 0 ? [...ports.intersection(listeningPorts("self")).difference(listeningPorts(pid))] : [];
    },
    close() {
      if (!closed) for (const fd of [net, resets]) closeSync(fd);
      closed = true;
    },
  };
}
