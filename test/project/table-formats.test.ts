import { describe, expect, test } from "bun:test";
import { join } from "node:path";
import { strFromU8, strToU8, unzipSync, zipSync } from "fflate";
import { parquetWriteBuffer } from "hyparquet-writer";
import writeWorkbook from "write-excel-file/node";
import * as z from "zod";
import { loadCsv, loadJsonl, loadParquet, loadXlsx } from "../../src/api/loaders.ts";
import { echo, project } from "../support/project.ts";

const folder = project();
let files = 0;
function load(loader, content, settings?) {
  const name = `cases-${files++}`;
  folder.write({ [name]: content });
  return loader(join(folder.root, name), settings);
}
const faultOf = (loading) => loading.then(JSON.stringify, ({ message, fix }) => `${message}\n${fix}`);

const workbook = (sheets) => writeWorkbook(Object.entries(sheets).map(([sheet, data]) => ({ sheet, data }))).toBuffer();
const parquet = (columns) =>
  new Uint8Array(parquetWriteBuffer({ columnData: Object.entries(columns).map(([name, data]) => ({ name, data })) }));

describe("a table with no header", () => {
  const columns = ["question", "answer"];

  test.each([
    ['"What is 1,000 + 1?",1001\nWhy,2\n', "What is 1,000 + 1?"],
    ["If a, then b; and c?\t1001\nWhy\t2\n", "If a, then b; and c?"],
    ['"Fine," she said.\t1001\nWhy\t2\n', '"Fine," she said.'],
  ])("%j keeps its first row", async (text, question) => {
    expect(await load(loadCsv, text, { columns })).toEqual([
      { question, answer: "1001" },
      { question: "Why", answer: "2" },
    ]);
  });

  test("a name that ends in .tsv settles a line that commas would split too", async () => {
    folder.write({ "one.tsv": '1\t"Fine," she said.' });
    const rows = await loadCsv(join(folder.root, "one.tsv"), { columns });
    expect(rows).toEqual([{ question: "1", answer: '"Fine," she said.' }]);
  });

  test("a schema that asks for another column is told of the option", async () => {
    expect(await faultOf(load(loadCsv, "Why,2\nHow,3\n", z.object({ question: z.string() })))).toContain("{ columns:");
  });

  test("columns that do not fit the file are refused", async () => {
    expect(await faultOf(load(loadCsv, "a,b,c\n", { columns }))).toContain("3 cells, and `columns` has 2");
    expect(await faultOf(load(loadCsv, "question,answer\na,b\n", { columns }))).toContain("this row is a header");
    expect(await faultOf(load(loadCsv, "a,b\n", { colums: columns }))).toContain('Did you mean "columns"');
  });
});

describe("quotes", () => {
  test("in a tab-separated file that does not quote, they are text", async () => {
    expect(await load(loadCsv, 'id\tq\n1\t"Fine," she said.\n2\t"Open\n')).toEqual([
      { id: "1", q: '"Fine," she said.' },
      { id: "2", q: '"Open' },
    ]);
  });

  test("they never merge whole rows unasked", async () => {
    const text = 'id\tq\n1\t"Open\n2\tshut"\n';
    expect(await faultOf(load(loadCsv, text))).toMatch(/:2: a quote opens here.*quotes: false/s);
    expect(await load(loadCsv, text, { quotes: false })).toHaveLength(2);
    expect(await load(loadCsv, text, { quotes: true })).toEqual([{ id: "1", q: "Open\n2\tshut" }]);
  });

  test("a quoted file with one slip is not read as if it had no quoting", async () => {
    expect(await faultOf(load(loadCsv, 'id\tq\n1\t"Say ""hi"""\n2\t"Open\n'))).toContain(":3: a quoted cell");
  });

  test("a space may follow the file's last quote", async () => {
    expect(await load(loadCsv, 'q,a\n"Say bye","b" ')).toEqual([{ q: "Say bye", a: "b" }]);
  });
});

describe("loadXlsx", () => {
  test("cells read as they do in CSV, below a title and beside a margin", async () => {
    const data = [
      ["Refund cases"],
      [],
      [null, "id", "total", "day", "paid", "note"],
      [null, "007", 0.1 + 0.2, { value: new Date("2026-02-01"), format: "yyyy-mm-dd" }, true, " two\nlines"],
    ];
    expect(await load(loadXlsx, await workbook({ Cases: data }))).toEqual([
      { id: "007", total: "0.3", day: "2026-02-01", paid: "TRUE", note: " two\nlines" },
    ]);
  });

  test("among several sheets, one must be named", async () => {
    const file = await workbook({ Notes: [["read me"]], Cases: [["q"], ["Why"]] });
    expect(await faultOf(load(loadXlsx, file))).toContain('several sheets. These hold data: "Notes", "Cases"');
    expect(await faultOf(load(loadXlsx, file, { sheet: "Case" }))).toContain('no sheet "Case"');
    for (const sheet of ["Cases", 2]) expect(await load(loadXlsx, file, { sheet })).toEqual([{ q: "Why" }]);
  });

  test("a row that misfits its schema is named", async () => {
    const file = await workbook({ Cases: [["q", "n"], ["a", 1], [], ["b", "many"]] });
    expect(await faultOf(load(loadXlsx, file, z.object({ n: z.coerce.number() })))).toContain(", row 4: n: ");
  });

  test.each(['<c r="B2" t="e"><f>NA()</f><v>#N/A</v></c>', '<c r="B2"><f>1+1</f><v /></c>'])(
    "%s is no empty cell",
    async (cell) => {
      const parts = unzipSync(
        await workbook({
          Cases: [
            ["q", "a"],
            ["Why", 1],
          ],
        }),
      );
      const path = "xl/worksheets/sheet1.xml";
      parts[path] = strToU8(strFromU8(parts[path]).replace(/<c r="B2".*?<\/c>/, cell));
      expect(await faultOf(load(loadXlsx, zipSync(parts)))).toContain("the formula in B2 has no value");
    },
  );
});

test("Parquet gives plain values, and loses no digit", async () => {
  const file = parquet({ id: [1n, 1234567890123456789n], q: ["Où", null], at: [new Date(0), null] });
  expect(await load(loadParquet, file)).toEqual([
    { id: 1, q: "Où", at: "1970-01-01T00:00:00.000Z" },
    { id: "1234567890123456789", q: null, at: null },
  ]);
});

test("a file that is cut short, or in another format, says so", async () => {
  const [sheet, table] = [await workbook({ Cases: [["q"], ["Why"]] }), parquet({ q: ["Why"] })];
  expect(await faultOf(load(loadCsv, sheet))).toContain("loadXlsx");
  expect(await faultOf(load(loadJsonl, table))).toContain("loadParquet");
  expect(await faultOf(load(loadXlsx, "q\nWhy\n"))).toContain("loadCsv");
  expect(await faultOf(load(loadXlsx, sheet.subarray(0, 200)))).toContain("cannot be read as a workbook");
  expect(await faultOf(load(loadParquet, table.subarray(0, 20)))).toContain("cannot be read as Parquet");
  expect(await faultOf(load(loadCsv, Bun.gzipSync("q\nWhy\n").subarray(0, 15)))).toContain("cannot be unpacked");
});

test("a small file that unpacks past the limit is refused", async () => {
  const member = Bun.gzipSync(new Uint8Array(2 ** 20));
  expect(await faultOf(load(loadCsv, Buffer.concat(Array(513).fill(member))))).toContain("512 MiB");
});

test("evals run from each format", async () => {
  const evalsFrom = (call) => `import { defineEvals } from "niceeval";
import { equals } from "niceeval/expect";
import * as loaders from "niceeval/loaders";
export default defineEvals(await loaders.${call}, { id: (row) => row.q }, (row) => ({
  async test(t) { await t.send(row.q); t.check(t.reply, equals("Why")); },
}));`;
  const { exp } = project({
    ...echo,
    "data/a.xlsx": await workbook({ Cases: [["q"], ["Why"]] }),
    "data/b.parquet": parquet({ q: ["Why"] }),
    "data/c.jsonl.gz": Bun.gzipSync('{"q":"Why"}\n'),
    "evals/a.eval.ts": evalsFrom('loadXlsx("data/a.xlsx")'),
    "evals/b.eval.ts": evalsFrom('loadParquet("data/b.parquet")'),
    "evals/c.eval.ts": evalsFrom('loadJsonl("data/c.jsonl.gz")'),
  });
  expect((await exp()).receipt).toMatchObject({ passed: 3, exitCode: 0 });
});

test("many loads of one large file come to share it, and cannot change it for each other", async () => {
  const rows = Array.from({ length: 1000 }, (_, id) => ({ id, text: "x".repeat(1000) }));
  folder.write({ "large.jsonl": rows.map((row) => JSON.stringify(row)).join("\n") });
  const loads = [];
  for (let count = 0; count < 40; count++)
    loads.push(await loadJsonl(join(folder.root, "large.jsonl"), z.object({ id: z.number(), text: z.string() })));
  loads[0].pop();
  expect(loads[1]).toEqual(rows);
  expect(new Set(loads).size).toBeLessThan(20);
  expect(loads.at(-1)).toEqual(rows);
  expect(() => loads.at(-1).pop()).toThrow();
  folder.write({ "large.jsonl": '{"id":1}' });
  expect(await loadJsonl(join(folder.root, "large.jsonl"))).toEqual([{ id: 1 }]);
});
