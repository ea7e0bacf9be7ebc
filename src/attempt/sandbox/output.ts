import type { CommandResult } from "../../sandbox/sandbox.ts";
import { mask } from "../../secrets/mask.ts";

/** A secret that the cut would go through is masked whole, if it is no longer than this. */
const MARGIN = 20_000;

/** The last `most` characters of each of a command's streams, where a program says what went wrong. */
export function outputOf({ stdout, stderr }: CommandResult, most = 20_000): string {
  const tail = (text: string): string => {
    const masked = mask(text.slice(-most - MARGIN).trim());
    return masked.length > most ? `…${masked.slice(-most).toWellFormed()}` : masked;
  };
  return [tail(stdout), tail(stderr)].filter(Boolean).join("\n");
}
