/** A secret's place in a text, from `start` up to `end`, and the name that takes its place. */
export interface Found {
  start: number;
  end: number;
  name: string;
}

export const PLACEHOLDER = /\[secret:([\w.-]+)\]/g;

/**
 * In order and apart. Secrets that overlap become one, under the name of the first, so that no part of either shows.
 * What touches a placeholder is left out, so that masking twice changes nothing.
 */
export function merged(text: string, found: Found[]): Found[] {
  if (found.length === 0) return found;
  const masked = text.includes("[secret:") ? [...text.matchAll(PLACEHOLDER)] : [];
  const apart: Found[] = [];
  let next = 0;
  for (const one of found.sort((a, b) => a.start - b.start || b.end - a.end)) {
    let placeholder = masked[next];
    while (placeholder && placeholder.index + placeholder[0].length <= one.start) placeholder = masked[++next];
    if (placeholder && placeholder.index < one.end) continue;
    const last = apart.at(-1);
    if (last && one.start < last.end) last.end = Math.max(last.end, one.end);
    else apart.push({ ...one });
  }
  return apart;
}

/** The pieces of a text with what was found in the whole replaced. A placeholder goes where its secret starts. */
export function replaced(pieces: readonly string[], found: readonly Found[]): string[] {
  let [offset, next] = [0, 0];
  return pieces.map((piece) => {
    let [result, from] = ["", 0];
    for (let one = found[next]; one && one.start < offset + piece.length; one = found[++next]) {
      if (one.start >= offset) result += `${piece.slice(from, one.start - offset)}[secret:${one.name}]`;
      from = one.end - offset;
      if (from > piece.length) break;
    }
    offset += piece.length;
    return result + piece.slice(from);
  });
}
