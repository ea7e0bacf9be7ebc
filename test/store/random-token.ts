/** Made here, so that this file holds nothing that a scanner would take for a real token. */
export const random = (length, seed = "") =>
  Bun.CryptoHasher.hash("sha512", `${length}${seed}`, "base64").replace(/\W/g, "x").repeat(2).slice(0, length);
