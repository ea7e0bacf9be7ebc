// An exported page holds its documents in gzipped chunks. The last chunk says which of them has each document.
import type { Address, Answer } from "../../src/viewer/documents.ts";

interface Contents {
  /** The view to open at. */
  start: string;
  chunkByAddress: Record<string, number>;
}

const chunks = [...document.querySelectorAll("script[type='application/gzip']")];
const unpacked = new Map<number, Promise<unknown>>();

export const isExported = chunks.length > 0;

async function unpack<T>(index: number): Promise<T> {
  if (!unpacked.has(index)) {
    const bytes = Uint8Array.from(atob(chunks[index]?.textContent ?? ""), (character) => character.charCodeAt(0));
    unpacked.set(index, new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json());
  }
  return unpacked.get(index) as Promise<T>;
}

const contents = (): Promise<Contents> => unpack(chunks.length - 1);

export async function embeddedStart(): Promise<string | undefined> {
  return (await contents().catch(() => undefined))?.start;
}

export async function embedded(address: Address): Promise<Answer | undefined> {
  const key = JSON.stringify(address);
  try {
    const index = (await contents()).chunkByAddress[key];
    if (index !== undefined) return (await unpack<Record<string, Answer>>(index))[key];
    return { error: { message: "This is not part of the exported page.", fix: "In the project, run: niceeval view" } };
  } catch {
    return { error: { message: "This file is damaged.", fix: "Write it again with: niceeval view --out FILE" } };
  }
}
