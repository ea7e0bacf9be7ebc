import { describe, expect, test } from "bun:test";
import { truncateSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import Papa from "papaparse";
import * as z from "zod";
import { loadCsv, loadJson, loadJsonl, loadText, loadYaml } from "../../src/api/loaders.ts";
import { UserError } from "../../src/model/errors.ts";
import { project } from "../support/project.ts";

const folder = project();
function load(loader, content, schema?) {
  folder.write({ cases: content });
  return loader(join(folder.root, "cases"), schema);
}

async function expectFault(loading, line, cause) {
  const error = await loading.then((value) => ({ loaded: value })).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(UserError);
  expect(error.message).toContain(`cases:${line}: `);
  expect(error.message).toContain(cause);
}

describe("loadCsv", () => {
  const clean = 'id,question\na,"Où, et quand?"\nb,"{""two"":\n""lines""}"\n';
  const rows = [
    { id: "a", question: "Où, et quand?" },
    { id: "b", question: '{"two":\n"lines"}' },
  ];
  const semicolons = clean.replace(/^(\w+),/gm, "$1;");

  test.each(
    Object.entries({
      "nothing odd": clean,
      "a byte-order mark": `\uFEFF${clean}`,
      CRLF: clean.replaceAll("\n", "\r\n"),
      "CR alone": clean.replaceAll("\n", "\r"),
      "mixed line ends": clean.replace("\n", "\r\n"),
      semicolons,
      tabs: clean.replace(/^(\w+),/gm, "$1\t"),
      "Excel's sep line": `sep=;\n${semicolons}`,
      "blank rows": `\n${clean.replace("\nb", "\n\n,\n  \nb")}\n,\n`,
      "a title": `Refund cases\n\n${clean}`,
      "a padded title": `Refund cases;\n${semicolons}`,
      "a title with a comma": `Cases, March\n${semicolons}`,
      "a delimiter after each row": 'id,question,\na,"Où, et quand?",\nb,"{""two"":\n""lines""}",\n',
      "spaces around a header": clean.replace("id,", " id ,"),
    }),
  )("a file with %s loads as the clean one does", async (_, text) => {
    expect(await load(loadCsv, text)).toEqual(rows);
  });

  test.each([
    [
      "id;price\na;1,5\nb;2,5\n",
      [
        { id: "a", price: "1,5" },
        { id: "b", price: "2,5" },
      ],
    ],
    ["sql\nSELECT 1;\nSELECT 2; SELECT 3\n", [{ sql: "SELECT 1;" }, { sql: "SELECT 2; SELECT 3" }]],
    [
      ",question\n0,Why\n1,How\n",
      [
        { "": "0", question: "Why" },
        { "": "1", question: "How" },
      ],
    ],
    ["id, question\na, Why\n", [{ id: "a", question: "Why" }]],
    ["id,zip\na,007\n", [{ id: "a", zip: "007" }]],
  ])("%j keeps every row", async (text, expected) => {
    expect(await load(loadCsv, text)).toEqual(expected);
  });

  test.each([
    ['id,q\na,"two\nlines"\nb,x,y\n', 4, "3 cells, and the header has 2"],
    ["id,q\r\n\r\na\r\n", 3, "1 cell,"],
    ["id,q,note\na,b,\nc,Hello, you,\n", 3, "4 cells"],
    ["id;price\na;1,5\nb;2,5;x\nc;3,5\n", 3, "3 cells"],
    ['id,q\na,b\nc,"open\nd,e\n', 3, "closing quote"],
    ['id,q\na,"Hi" she said\nb,"x"\n', 2, "closing quote"],
    ["id,id\na,b\n", 1, 'two columns are named "id"'],
    ["id,,q\na,b,c\n", 2, "no header"],
    ["id,q\na,b\nid,q\nc,d\n", 3, "header is repeated"],
    ["question\nHello, you\nWell, then\n", 2, "header below a title"],
    ["question\nplain\nHello, you\n", 3, "2 cells"],
    ["My cases\n\nquestion\nWhy\n", 1, "a title or the header"],
    ["a,b;c\n1,2;3\n", 1, '"," or by ";"'],
    [Buffer.from("id,q\na,caf\xe9\n", "latin1"), 2, "not UTF-8"],
    [Buffer.from("id,q\na,b\n", "utf16le"), 1, "not UTF-8"],
    ["version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12\n", 1, "Git LFS"],
    ["\n", 1, "empty"],
  ])("%j is refused with its line", (text, line, cause) => expectFault(load(loadCsv, text), line, cause));

  test("a column that the schema lacks is explained by the header that was read", async () => {
    const fixFor = (text) => load(loadCsv, text, z.object({ question: z.string() })).catch(({ fix }) => fix);
    expect(await fixFor("My cases\nquestion\nWhy\n")).toContain('"My cases" was read as the header. If it is a title');
    expect(await fixFor("id,Question\n1,Why\n")).toContain('The header has: "id", "Question"');
  });

  test("any table that a CSV writer saves comes back whole", async () => {
    const cell = fc.string({ unit: fc.constantFrom(...'ab ,;\t|"\né中') });
    const table = fc.array(fc.record({ id: fc.nat().map(String), q: cell, a: cell }), { minLength: 1 });
    const options = fc.record({ delimiter: fc.constantFrom(",", ";", "\t"), newline: fc.constantFrom("\n", "\r\n") });
    const survives = async (data, how) => expect(await load(loadCsv, Papa.unparse(data, how))).toEqual(data);
    await fc.assert(fc.asyncProperty(table, options, survives), { seed: 1, numRuns: 500 });
  });
});

describe("JSON and YAML", () => {
  test("a byte-order mark, CRLF and blank lines change nothing", async () => {
    expect(await load(loadJson, '\uFEFF{\r\n"a": null}\r\n')).toEqual({ a: null });
    expect(await load(loadJsonl, '\uFEFF{"a":"\\u003a"}\r\n\r\n\uFEFFnull')).toEqual([{ a: ":" }, null]);
    expect(await load(loadYaml, "\uFEFFa: |\r\n  x\r\n  y\r\n")).toEqual({ a: "x\ny\n" });
    expect(await load(loadText, "\uFEFFx\r\ny")).toBe("x\ny");
  });

  test("digits that a number would lose are kept as text", async () => {
    const id = "12345678901234567891";
    expect(await load(loadJson, `[${id}, 1234567890123456, 1.50]`)).toEqual([id, 1234567890123456, 1.5]);
    expect(await load(loadYaml, `[${id}, 007, 70, no, 2024-01-01]`)).toEqual([id, "007", 70, "no", "2024-01-01"]);
  });

  test("YAML merges shared fields", async () => {
    expect(await load(loadYaml, "- &base { a: 1, b: 1 }\n- { <<: *base, b: 2 }")).toEqual([
      { a: 1, b: 1 },
      { a: 1, b: 2 },
    ]);
  });

  const laughs = Array.from({ length: 12 }, (_, n) => `l${n + 1}: &l${n + 1} [${Array(9).fill(`*l${n}`)}]`).join("\n");
  test.each([
    ["a trailing comma", loadJson, "[\n1,\n]", 3, "invalid JSON"],
    ["a repeated key", loadJson, '{"a": 1,\n"a": 2}', 2, '"a" is given twice'],
    ["JSONL as JSON", loadJson, "{}\n{}\n", 2, "end of file expected"],
    ["endless nesting", loadJson, "[".repeat(1e6), 1, "nested too deeply"],
    ["a line cut short", loadJsonl, '{"a":1}\n\n{"a":', 3, "invalid JSON"],
    ["two values on a line", loadJsonl, "{}\n{}{}\n", 2, "invalid JSON"],
    ["a repeated YAML key", loadYaml, "a: 1\nb: 2\na: 3\n", 3, "duplicated"],
    ["a tab", loadYaml, "a:\n\tb: 1\n", 2, "tab"],
    ["two documents", loadYaml, "a: 1\n---\nb: 2\n", 2, "several YAML documents"],
    ["an alias of itself", loadYaml, "&a [*a]", 1, "aliases"],
    ["aliases of aliases", loadYaml, `l0: &l0 [x]\n${laughs}`, 2, "aliases"],
  ])("%s is refused with its line", (_, loader, text, line, cause) => expectFault(load(loader, text), line, cause));
});

describe("a schema", () => {
  const Row = z.object({ id: z.string(), n: z.coerce.number() });

  test("converts each row, whether it describes a row or the list", async () => {
    for (const schema of [Row, z.array(Row)]) {
      expect(await load(loadCsv, "id,n\na,1\n", schema)).toEqual([{ id: "a", n: 1 }]);
      await expectFault(load(loadCsv, "id,n\na,1\n\nb,x\n", schema), 4, "n: expected number");
      await expectFault(load(loadJsonl, '{"id":"a","n":1}\n\n{"n":1}\n', schema), 3, "id: expected string");
    }
  });

  test("points at the line that does not fit", async () => {
    const schema = z.object({ cases: z.array(Row) });
    const json = '{"cases": [\n{"id": "a", "n": 1},\n{"id": "b",\n"n": "x"}]}';
    await expectFault(load(loadJson, json, schema), 4, "cases[1].n: expected number");
    const yaml = "other: [cases]\ncases:\n- id: a\n  n: 1\n- id: b\n  n: x\n";
    await expectFault(load(loadYaml, yaml, schema), 6, "cases[1].n: expected number");
    await expectFault(load(loadYaml, "cases:\n- id: a\n  n: 1\n- n: 2\n", schema), 4, "cases[1].id");
  });
});

test("a missing file, a folder and a file past the limit are each refused", async () => {
  await expect(loadText(join(folder.root, "absent"))).rejects.toThrow("There is no file");
  await expect(loadText(folder.root)).rejects.toThrow("is not a file");
  folder.write({ huge: "" });
  truncateSync(join(folder.root, "huge"), 512 * 2 ** 20 + 1);
  await expect(loadCsv(join(folder.root, "huge"))).rejects.toThrow("513 MiB, and the limit is 512 MiB");
});

test.each([loadCsv, loadJson, loadJsonl, loadYaml])(
  "%p gives a value or names a line, for any text",
  async (loader) => {
    const unit = fc.constantFrom(..."a1 ,;\t\"'\n\r{}[]:-&*!|>#?%\\\uFEFF", "<<", "---", "null", "__proto__", "sep=");
    const schemas = fc.constantFrom(undefined, z.array(z.object({ a: z.array(z.number()) })));
    const explains = (text, schema) =>
      load(loader, text, schema).then(
        () => true,
        (error) => error instanceof UserError && /cases:\d+: /.test(error.message),
      );
    await fc.assert(fc.asyncProperty(fc.string({ unit, maxLength: 30 }), schemas, explains), {
      seed: 1,
      numRuns: 1500,
    });
  },
);
