// What no runner could beat: programs compiled as niceeval is, that do next to nothing.
import { existsSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { command, says } from "./command.ts";
import type { Contender } from "./measure.ts";
import { AT_ONCE, type Work } from "./peers.ts";
import { folderOf } from "./projects.ts";

const LOOP = `import { Database } from "bun:sqlite";
const [cases, url] = process.argv.slice(2);
const db = new Database("results.db");
db.run("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; CREATE TABLE results (text, reply, passed); BEGIN");
const insert = db.prepare("INSERT INTO results VALUES (?, ?, ?)");
let next = 0;
await Promise.all(Array.from({ length: ${AT_ONCE} }, async () => {
  while (next < Number(cases)) {
    const text = "case " + next++;
    const reply = url ? (await (await fetch(url, { method: "POST", body: JSON.stringify({ text }) })).json()).reply : text;
    insert.run(text, reply, reply.includes(text));
  }
}));
db.run("COMMIT");
console.log("passed", db.query("SELECT sum(passed) AS n FROM results").get().n);`;

async function compiled(name: string, source: string): Promise<string> {
  const outfile = join(tmpdir(), `${name}.bin`);
  if (existsSync(outfile)) return outfile;
  const entrypoints = [join(folderOf(name, { "main.ts": source }), "main.ts")];
  await Bun.build({ entrypoints, format: "esm", bytecode: true, compile: { outfile } });
  return outfile;
}

/** A loop that writes one SQLite row a case. */
export async function floor({ name, cases, files, url = "" }: Work): Promise<Contender> {
  const cwd = folderOf(`${name}.floor`);
  return command("the floor", {
    argv: [await compiled("floor", LOOP), `${cases * files}`, url],
    cwd,
    reset: () => rmSync(join(cwd, "results.db"), { force: true }),
    check: says(`passed ${cases * files}\n`),
  });
}

export const bareProgram = async (): Promise<Contender> =>
  command("a bare program", {
    argv: [await compiled("bare", 'console.log("bare");')],
    cwd: tmpdir(),
    check: says("bare"),
  });
