import { parseArgs } from "node:util";

export const USAGE = `./scripts/bench/run [row or group…] [--binary PATH] [--quick] [--peers NAME,…|none] [--keep DIR]

  --binary PATH  measure this binary instead of building one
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
