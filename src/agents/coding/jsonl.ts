import { UserError } from "../../model/errors.ts";

const MAX_TRANSCRIPT = 256 * 2 ** 20;

export interface Jsonl {
  frames: Record<string, unknown>[];
  /** One of them was cut short. */
  damaged: boolean;
}

/** The JSON objects among the lines of a program's output. */
export function readJsonl(text: string): Jsonl {
  const frames: Record<string, unknown>[] = [];
  let damaged = false;
  for (const line of text.split("\n")) {
    if (!line.trimStart().startsWith("{")) continue;
    try {
      frames.push(JSON.parse(line));
    } catch {
      damaged = true;
    }
  }
  return { frames, damaged };
}

/** Reads a command's output as it comes, since its result keeps only the head and the tail of a long one. */
export function followJsonl(onFrame?: (frame: unknown) => void): { onStdout(text: string): void; end(): Jsonl } {
  const all: Jsonl = { frames: [], damaged: false };
  let partLine = "";
  let size = 0;
  function onStdout(text: string): void {
    size += text.length;
    if (size > MAX_TRANSCRIPT) {
      throw new UserError("The agent's transcript is over 256 MiB, the most that is read in one turn.", {
        code: "too-large",
        outside: "stopped",
        fix: "Split the task into smaller evals, or keep the agent's tools from printing so much.",
      });
    }
    const end = text.lastIndexOf("\n") + 1;
    const { frames, damaged } = readJsonl(end > 0 ? partLine + text.slice(0, end) : "");
    partLine = end > 0 ? text.slice(end) : partLine + text;
    all.damaged ||= damaged;
    for (const frame of frames) {
      all.frames.push(frame);
      onFrame?.(frame);
    }
  }
  return {
    onStdout,
    end() {
      onStdout("\n");
      return all;
    },
  };
}
