// Runs a few of libc's functions in a child process that starts and ends within one call, in about 0.1 ms.
//
// Linux lets only a process with a single thread join a user namespace, so no JavaScript runtime can do that itself, and
// starting a program for it would cost every sandbox milliseconds. The child here runs no JavaScript: `makecontext`
// prepares each call with its arguments and names the call that follows it, and `clone` starts the first.
import { dlopen, ptr } from "bun:ffi";

const CALLABLE = { setns: {}, close: {}, socket: {}, sendmsg: {}, _exit: {}, setcontext: {} } as const;

/** A function's name, and its arguments as numbers or addresses. */
export type ChildCall = [name: keyof typeof CALLABLE, first?: number, second?: number, third?: number];

const addresses = dlopen("libc.so.6", CALLABLE).symbols as unknown as Record<ChildCall[0], { ptr: number }>;
const libc = dlopen("libc.so.6", {
  getcontext: { args: ["u64"], returns: "i32" },
  makecontext: { args: ["u64", "u64", "i32", "i64", "i64", "i64"], returns: "void" },
  sigprocmask: { args: ["i32", "ptr", "ptr"], returns: "i32" },
  clone: { args: ["u64", "u64", "i32", "u64"], returns: "i32" },
  waitpid: { args: ["i32", "ptr", "i32"], returns: "i32" },
}).symbols;

const [SIG_SETMASK, CLONE_VM, CLONE_VFORK, WAIT_FOR_ANY_KIND] = [2, 0x100, 0x4000, 0x40000000];

/** Each call has a block of memory, with its `ucontext_t` in the first half and its stack in the second. */
const BLOCK_BYTES = 32 * 1024;
const MAX_CALLS = 8;
/** Where a `ucontext_t` holds `uc_link`, `uc_stack.ss_sp` and `uc_stack.ss_size`, on both x86-64 and ARM64. */
const [NEXT_CONTEXT, STACK_START, STACK_SIZE] = [8, 16, 32];

/** The block after the last is the stack that the child starts on. */
const memory = Buffer.from(new ArrayBuffer((MAX_CALLS + 1) * BLOCK_BYTES));
const blockAt = (index: number): number => ptr(memory) + index * BLOCK_BYTES;

const allSignals = Buffer.alloc(128, 0xff);
const usualSignals = Buffer.alloc(128);

/** The child shares this process's memory, so none of this process's signal handlers may run in it. */
function withSignalsBlocked(work: () => number): number {
  libc.sigprocmask(SIG_SETMASK, allSignals, usualSignals);
  const result = work();
  libc.sigprocmask(SIG_SETMASK, usualSignals, null);
  return result;
}

// A context remembers which signals were blocked when it was made.
for (let index = 0; index < MAX_CALLS; index++) withSignalsBlocked(() => libc.getcontext(blockAt(index)));

/** Makes each call in turn, whether or not the one before it failed. The child has its own copy of our descriptors. */
export function callInChild(calls: readonly ChildCall[]): void {
  if (calls.length >= MAX_CALLS) throw new RangeError("Too many calls for one child.");
  const all: ChildCall[] = [...calls, ["_exit"]];
  for (const [index, [name, first = 0, second = 0, third = 0]] of all.entries()) {
    const set = (field: number, value: number): number =>
      memory.writeBigUInt64LE(BigInt(value), index * BLOCK_BYTES + field);
    set(NEXT_CONTEXT, blockAt(index + 1));
    set(STACK_START, blockAt(index) + BLOCK_BYTES / 2);
    set(STACK_SIZE, BLOCK_BYTES / 2);
    libc.makecontext(blockAt(index), addresses[name].ptr, 3, first, second, third);
  }
  const child = withSignalsBlocked(() =>
    libc.clone(addresses.setcontext.ptr, blockAt(MAX_CALLS + 1), CLONE_VM | CLONE_VFORK, blockAt(0)),
  );
  if (child > 0) libc.waitpid(child, null, WAIT_FOR_ANY_KIND);
}
