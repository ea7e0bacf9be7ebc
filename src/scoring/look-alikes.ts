// Differences that a reader cannot see, such as a trailing newline or a narrow space in place of an ordinary one.

const INVISIBLE = /\p{Default_Ignorable_Code_Point}|(?!\s)\p{Control}/gu;
/** More than this is not searched, since it is done a character at a time. */
const MAX_SEARCHED = 200_000;
const AROUND = 20;

export const withoutInvisible = (text: string): string => text.replace(INVISIBLE, "");

function plain(text: string): string {
  return withoutInvisible(text.normalize("NFKC"))
    .replace(/[‘’ʼ]/g, "'")
    .replace(/[“”]/g, '"')
    .replace(/[\p{Dash_Punctuation}−]/gu, "-")
    .replace(/\s+/g, " ");
}

/** In quotes, with the code of each character that looks like another or like nothing. */
function spelledOut(text: string): string {
  const code = (character: string): string =>
    (character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0");
  return JSON.stringify(text).replace(/[^ -~]/gu, (character) =>
    plain(character) === character ? character : `<U+${code(character)}>`,
  );
}

/** Where two unequal texts part, if they look the same. */
export function hiddenDifference(expected: string, actual: string): string | undefined {
  if (plain(expected).trim() !== plain(actual).trim()) return undefined;
  let at = 0;
  while (at < expected.length && expected[at] === actual[at]) at++;
  const near = (text: string): string => spelledOut(text.slice(Math.max(0, at - AROUND), at + AROUND).toWellFormed());
  return `expected ${near(expected)}, got ${near(actual)}`;
}

/** How the text differs from `needle` where it seems to hold it. */
export function hiddenNearMatch(text: string, needle: string): string | undefined {
  const sought = plain(needle).trim();
  if (!sought || text.length > MAX_SEARCHED || !plain(text).includes(sought)) return undefined;
  let seen = "";
  const starts: number[] = [];
  for (const { 0: piece, index } of text.matchAll(/\s+|./gsu)) {
    for (seen += plain(piece); starts.length < seen.length; ) starts.push(index);
  }
  const at = seen.indexOf(sought);
  return at < 0 ? undefined : hiddenDifference(needle, text.slice(starts[at], starts[at + sought.length]));
}
