// The executor's side of the pipe. Writes are synchronous: whatever is merely queued is lost if a test then spins.
import { writeSync } from "node:fs";
import type { FromExecutor } from "../model/protocol.ts";
import { MESSAGE_FD } from "../model/protocol.ts";

const MAX_HELD = 64 * 1024;
let held = "";

export function flush(): void {
  const bytes = Buffer.from(held);
  held = "";
  for (let offset = 0; offset < bytes.length; ) {
    try {
      offset += writeSync(MESSAGE_FD, bytes, offset);
    } catch (error) {
      // Anything else means that the supervisor is gone.
      if ((error as NodeJS.ErrnoException).code !== "EAGAIN") process.kill(process.pid, "SIGKILL");
      Bun.sleepSync(0.1);
    }
  }
}

/** Holds a line back to go with others. Only for what is cheap to make again. */
export function hold(line: string): void {
  held += `${line}\n`;
  if (held.length > MAX_HELD) flush();
}

export function tell(message: FromExecutor): void {
  hold(JSON.stringify(message));
  flush();
}
