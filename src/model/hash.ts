/** The name of some content wherever it is stored or compared: 96 bits of SHA-256, as 16 URL-safe characters. */
export function contentHash(content: string | Uint8Array): string {
  return Bun.CryptoHasher.hash("sha256", content, "base64url").slice(0, 16);
}

/** What a result depends on: a name a person can read (`file evals/a.eval.ts`, `model`) and its value or hash. */
export type Ingredients = Record<string, string>;

export function nameOf(ingredients: Ingredients): string {
  return contentHash(JSON.stringify(Object.entries(ingredients).sort()));
}
