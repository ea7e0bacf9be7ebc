// On Linux a socket stays in the network namespace that it was made in. So a child can join a sandbox's namespace, make a
// socket there and hand it back, with no privilege and no program inside the sandbox.
import { dlopen, ptr } from "bun:ffi";
import { closeSync, fstatSync } from "node:fs";
import { type ChildCall, callInChild } from "./child-calls.ts";

const libc = dlopen("libc.so.6", {
  ioctl: { args: ["i32", "u64"], returns: "i32" },
  socketpair: { args: ["i32", "i32", "i32", "ptr"], returns: "i32" },
  recvmsg: { args: ["i32", "ptr", "i32"], returns: "i32" },
}).symbols;

const [AF_UNIX, AF_INET, SOCK_DGRAM, SOCK_NONBLOCK, SOCK_CLOEXEC] = [1, 2, 2, 0x800, 0x80000];
const [SOL_SOCKET, SCM_RIGHTS, MSG_CMSG_CLOEXEC] = [1, 1, 0x40000000];
/** These ask for the user namespace that owns a namespace, and for the network namespace that a socket is in. */
const [NS_GET_USERNS, SIOCGSKNS] = [0xb701, 0x894c];

/** A child sends its sockets on the second of these, and this process receives them on the first. */
const pair = Int32Array.of(-1, -1);
libc.socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair);
const [receiving = -1, sending = -1] = pair;

/** The most sockets that one child makes. */
const MAX_SOCKETS = 2;
const HEADER_BYTES = 16;
// `message` holds the address of `control`, and a small typed array stays in place only if it has an `ArrayBuffer`.
/** A `struct cmsghdr`: its length in two halves, its level and its type, and then the descriptors that it carries. */
const control = new Int32Array(new ArrayBuffer(HEADER_BYTES + 4 * MAX_SOCKETS));
/** A `struct msghdr` with no address and no data, only `control`. */
const message = BigUint64Array.of(0n, 0n, 0n, 0n, BigInt(ptr(control)), 0n, 0n);
const CONTROL_LENGTH = 5;

export type SocketKind = [type: number, protocol: number];

/**
 * Makes one or two non-blocking IPv4 sockets in the network namespace that is open as `namespace`. It gives none if this
 * process may not join that.
 */
export function socketsIn(namespace: number, kinds: SocketKind[]): number[] {
  const owner = libc.ioctl(namespace, NS_GET_USERNS);
  // A new socket gets the lowest free number, so the child closes its first descriptors and the sockets take their places.
  control.set([HEADER_BYTES + 4 * kinds.length, 0, SOL_SOCKET, SCM_RIGHTS, ...kinds.keys()]);
  message[CONTROL_LENGTH] = BigInt(control.byteLength);
  callInChild([
    // This fails where the owner is the child's own user namespace, and is not needed then.
    ["setns", owner],
    ["setns", namespace],
    ...kinds.flatMap(([type, protocol], place): ChildCall[] => [
      ["close", place],
      ["socket", AF_INET, type | SOCK_NONBLOCK, protocol],
    ]),
    ["sendmsg", sending, ptr(message)],
  ]);
  if (owner >= 0) closeSync(owner);

  // The kernel writes the length again, and delivers fewer sockets if this process is out of descriptors.
  control[0] = HEADER_BYTES;
  libc.recvmsg(receiving, message, MSG_CMSG_CLOEXEC);
  const sockets = [...control.subarray(HEADER_BYTES / 4, control[0] / 4)];
  // A child that could not join has made its sockets in the host's own network.
  if (sockets.length === kinds.length && isIn(namespace, sockets[0] as number)) return sockets;
  for (const socket of sockets) closeSync(socket);
  return [];
}

function isIn(namespace: number, socket: number): boolean {
  const actual = libc.ioctl(socket, SIOCGSKNS);
  if (actual < 0) return false;
  const isSame = fstatSync(actual).ino === fstatSync(namespace).ino;
  closeSync(actual);
  return isSame;
}
