import { quote } from "../text/shell-quote.ts";

/** A word as a person would type it in a shell: quoted only where it must be. */
export function shellWord(word: string): string {
  return /^[\p{L}\p{N}_@%+=:,./-]+$/u.test(word) ? word : quote(word);
}
