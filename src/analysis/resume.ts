import type { RunInfo } from "./results.ts";
import { shellWord } from "./shell-word.ts";

/** The command that finishes a run which was cut short, with the flags that it had. */
export function resumeCommand({ state, command, experimentId }: RunInfo): string | undefined {
  if (state === "completed" || state === "running") return undefined;
  return `niceeval ${command ?? `exp ${shellWord(experimentId)}`} --resume`;
}
