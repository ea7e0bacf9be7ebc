// Packs an exported page's documents into gzipped chunks, which ui/shell/embedded.ts unpacks.

/** The last chunk. */
export interface Contents {
  /** The view to open at. */
  start: string;
  /** For each chunk, the addresses of its documents, as JSON and in order. */
  addresses: string[][];
}

/** An answer as it is packed. A file's text is packed once, as the document `["text", N]`, and N stands for it. */
export interface Packed {
  data?: { files?: { text: string | number | null }[] } | null;
}

export interface Packer {
  add(address: string[], answer: object): void;
  /** The chunks, as HTML. */
  finish(start: string): string[];
}

/** The page unpacks only the chunk that a view needs. */
const CHUNK_CHARACTERS = 2_000_000;

function chunkOf(json: string): string {
  return `<script type="application/gzip">${Bun.gzipSync(json, { library: "libdeflate" }).toBase64()}</script>\n`;
}

export function packer(): Packer {
  const chunks: string[] = [];
  const addresses: string[][] = [];
  const texts = new Map<string, number>();
  let pending = { keys: [] as string[], documents: [] as string[], characters: 0 };

  function flush(): void {
    chunks.push(chunkOf(`[${pending.documents.join()}]`));
    addresses.push(pending.keys);
    pending = { keys: [], documents: [], characters: 0 };
  }

  function put(address: (string | number)[], document: unknown): void {
    const json = JSON.stringify(document);
    if (pending.characters + json.length > CHUNK_CHARACTERS) flush();
    pending.keys.push(JSON.stringify(address));
    pending.documents.push(json);
    pending.characters += json.length;
  }

  function numberOf(text: string): number {
    return texts.getOrInsertComputed(text, () => {
      put(["text", texts.size], text);
      return texts.size;
    });
  }

  return {
    add(address, answer: Packed) {
      const files = answer.data?.files?.map((file) =>
        typeof file.text === "string" ? { ...file, text: numberOf(file.text) } : file,
      );
      put(address, files ? { data: { ...answer.data, files } } : answer);
    },
    finish(start) {
      flush();
      return [...chunks, chunkOf(JSON.stringify({ start, addresses } satisfies Contents))];
    },
  };
}
