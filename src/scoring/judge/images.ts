// Finds pictures in what the judge is given. As base64 text they would cost much, and show it nothing.
import type { Image, Subject } from "../../model/asked.ts";
import { toJson } from "../../text/json.ts";
import { isContainer } from "../difference.ts";

/** How each format that models take starts, in base64. A RIFF file is WebP only if it says so. */
const OPENINGS: [mimeType: string, opening: RegExp][] = [
  ["image/png", /^iVBORw0KGgo/],
  ["image/jpeg", /^\/9j\//],
  ["image/gif", /^R0lGOD[dl]h/],
  ["image/webp", /^UklGR.{7}V0VCU/],
];
const CANDIDATE =
  /(?:data:[\w/+.-]+;base64,|(?<![\w+/]))((?:iVBORw0KGgo|\/9j\/|R0lGOD|UklGR)[A-Za-z\d+/]{32}[A-Za-z\d+/]*={0,2})/g;

export function imageType(dataBase64: string): string | undefined {
  return OPENINGS.find(([, opening]) => opening.test(dataBase64.slice(0, 20)))?.[0];
}

/** Bytes become base64 where they are a picture, and text where they are not. */
function withoutBytes(value: unknown, ancestors: unknown[]): unknown {
  if (value instanceof ArrayBuffer) return withoutBytes(new Uint8Array(value), ancestors);
  if (value instanceof Uint8Array)
    return imageType(value.subarray(0, 15).toBase64()) ? value.toBase64() : new TextDecoder().decode(value);
  if (!isContainer(value) || "toJSON" in value || ancestors.includes(value)) return value;
  const within = [...ancestors, value];
  const entries = Object.entries(value).map(([key, item]) => [key, withoutBytes(item, within)] as const);
  if (entries.every(([key, item]) => item === value[key])) return value;
  return Array.isArray(value) ? entries.map(([, item]) => item) : Object.fromEntries(entries);
}

export function asText(value: unknown): string {
  const plain = withoutBytes(value, []);
  return typeof plain === "string" ? plain : toJson(plain);
}

/** The subject with each picture taken out of its text, and a numbered mark left in its place. */
export function withImages(subject: Subject): Subject {
  const images: Image[] = [];
  const lift = (text: string): string =>
    text.replace(CANDIDATE, (whole, dataBase64: string) => {
      const mimeType = imageType(dataBase64);
      if (!mimeType) return whole;
      const known = images.findIndex((image) => image.dataBase64 === dataBase64);
      return `[image ${known < 0 ? images.push({ mimeType, dataBase64 }) : known + 1}]`;
    });
  const parts = subject.parts.map(({ tag, text }) => ({ tag, text: lift(text) }));
  return images.length === 0
    ? subject
    : { ...subject, parts, images, received: subject.received && lift(subject.received) };
}
