// An exported page holds its documents in gzipped chunks. The last chunk says which of them has each document.
import type { Address, Answer } from "../../src/viewer/documents.ts";
import type { Contents, Packed } from "../../src/viewer/packer.ts";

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

async function find<T>(address: (string | number)[]): Promise<T | undefined> {
  const key = JSON.stringify(address);
  const { addresses } = await contents();
  const chunk = addresses.findIndex((keys) => keys.includes(key));
  return chunk < 0 ? undefined : (await unpack<T[]>(chunk))[addresses[chunk]?.indexOf(key) ?? -1];
}

export async function embedded(address: Address): Promise<Answer> {
  try {
    const answer = await find<Packed>(address);
    for (const file of answer?.data?.files ?? []) {
      if (typeof file.text === "number") file.text = (await find<string>(["text", file.text])) ?? null;
    }
    if (answer) return answer as Answer;
    return { error: { message: "This is not part of the exported page.", fix: "In the project, run: niceeval view" } };
  } catch {
    return { error: { message: "This file is damaged.", fix: "Write it again with: niceeval view --out FILE" } };
  }
}
