import { resolve } from "node:path";
import { parseArgs } from "node:util";

export const USAGE = `./scripts/bench/run [row or group…] [--binary PATH] [--beside PATH] [--quick] [--peers NAME,…|none] [--keep DIR]

  --binary PATH  measure this binary instead of building one
  --beside PATH  also give each run on an empty store to this other binary, such as the last release
  --quick        one run of each contender and smaller large sizes: checks the rows, but gives rough figures
  --peers LIST   of braintrust, vitest-evals, evalite and promptfoo (default: all)
  --keep DIR     leave the generated projects in DIR, with each measured command in DIR/commands.txt`;

export function refuse(message: string): never {
  console.error(`${message}\n\n${USAGE}`);
  process.exit(2);
}

function parse() {
  try {
    return parseArgs({
      allowPositionals: true,
      options: {
        binary: { type: "string" },
        beside: { type: "string" },
        quick: { type: "boolean" },
        peers: { type: "string" },
        keep: { type: "string" },
        help: { type: "boolean" },
      },
    });
  } catch (error) {
    refuse((error as Error).message);
  }
}

export const { values: options, positionals: selectors } = parse();

/** A path as the person who typed it meant it. */
export const given = (path: string): string => resolve(process.env.BENCH_CALLED_FROM ?? "", path);
