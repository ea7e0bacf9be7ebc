// A session's requests repeat all that came before, so each large part is kept once, with the first request that has it.
import * as z from "zod";
import { contentHash } from "./hash.ts";

/** The numbers of consecutive parts, as the first and one past the last. */
const Range = z.tuple([z.int().min(0), z.int().min(0)]);
type Range = z.infer<typeof Range>;

const Field = z.union([z.object({ list: z.array(Range) }), z.object({ part: z.int().min(0) })]);

/** Far more than any session has. It bounds what a damaged or forged file can make a reader walk through. */
const MOST_PARTS = 1_000_000;

export const PackedRequest = z
  .object({
    /** The number of the first of `parts`. An attempt's parts are numbered from 0. */
    from: z.int().min(0).max(MOST_PARTS),
    /** What no earlier request of the attempt had: a field of the body, or an item where the field is a list. */
    parts: z.array(z.unknown()),
    fields: z.record(z.string(), Field),
  })
  .refine(({ fields }) => {
    const ranges = Object.values(fields).flatMap((field) => ("list" in field ? field.list : []));
    return ranges.reduce((sum, [first, end]) => sum + Math.abs(end - first), 0) <= MOST_PARTS;
  }, "it lists too many parts");
export type PackedRequest = z.infer<typeof PackedRequest>;

export type RequestBody = Record<string, unknown>;

/** Packs the request bodies of one attempt, which must be journalled in the same order. */
export function requestPacker(): (body: RequestBody) => PackedRequest {
  const numbers = new Map<string, number>();
  return (body) => {
    const packed: PackedRequest = { from: numbers.size, parts: [], fields: {} };
    function numberOf(part: unknown): number {
      return numbers.getOrInsertComputed(contentHash(JSON.stringify(part) ?? ""), () => {
        packed.parts.push(part);
        return numbers.size;
      });
    }
    const fields = Object.entries(body).map(([name, value]) => [
      name,
      Array.isArray(value) ? { list: rangesOf(value.map(numberOf)) } : { part: numberOf(value) },
    ]);
    packed.fields = Object.fromEntries(fields);
    return packed;
  };
}

function rangesOf(numbers: number[]): Range[] {
  const ranges: Range[] = [];
  for (const number of numbers) {
    const last = ranges.at(-1);
    if (last?.[1] === number) last[1]++;
    else ranges.push([number, number + 1]);
  }
  return ranges;
}

/** Gives back the bodies of one attempt's requests, taken in order. Equal parts are the same object in all of them. */
export function requestUnpacker(): (packed: PackedRequest) => RequestBody {
  const known: unknown[] = [];
  return ({ from, parts, fields }) => {
    // A request whose event is missing leaves a gap, which must not shift the parts after it.
    for (const [index, part] of parts.entries()) known[from + index] = part;
    return Object.fromEntries(
      Object.entries(fields).map(([name, field]) => [
        name,
        "part" in field ? known[field.part] : field.list.flatMap(([first, end]) => known.slice(first, end)),
      ]),
    );
  };
}
