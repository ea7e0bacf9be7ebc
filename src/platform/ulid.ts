import { ALPHABET } from "../model/locator.ts";

/** 128 bits, given as hex, written as a ULID. The first 48 are its time. */
export function ulidOf(hex: string): string {
  const digits = BigInt(`0x${hex}`).toString(32).padStart(26, "0");
  return digits.replace(/./g, (digit) => ALPHABET.charAt(Number.parseInt(digit, 32))).toUpperCase();
}

/** A version 7 UUID has a ULID's time in front, and Bun makes one without loading `node:crypto`, which takes 5 ms. */
export function newId(): string {
  return ulidOf(Bun.randomUUIDv7("hex").replaceAll("-", ""));
}
