// Labels as they are stored, and as people bring them in from a spreadsheet.
import { expect, test } from "bun:test";
import { rmSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import Papa from "papaparse";
import { addLabels, readLabels } from "../../src/labels/files.ts";
import { readLabelTable } from "../../src/labels/from-csv.ts";
import { UserError } from "../../src/model/errors.ts";
import { holds, identifier, pick, readOrRefuse, words } from "../support/fuzz.ts";
import { project } from "../support/project.ts";

const { root, read, write } = project();
const locator = fc.stringMatching(/^@[0-9a-hj-km-np-tv-z]{8}$/);
const opinion = fc.constantFrom("pass", "fail");

const labelsBy = (by) =>
  fc.array(
    fc.record({ locator, opinion, note: words, by, said: words }).map(({ said, ...given }) => ({
      ...given,
      experimentId: "local",
      evalId: "a",
      at: "2026-01-01T00:00:00.000Z",
      questions: [],
      turns: [{ input: { text: said }, events: [{ type: "message", role: "assistant", text: said }] }],
    })),
    { minLength: 1, maxLength: 4 },
  );
const ofOnePerson = labelsBy(fc.constant("first"));
const FILE = "labels/first.jsonl";

function store(labels) {
  rmSync(join(root, "labels"), { recursive: true, force: true });
  return addLabels(root, labels);
}

test("labels come back as they were given, from files inside labels/, whoever gave them", () =>
  holds(
    fc.property(labelsBy(fc.oneof(words, fc.constantFrom("../..", ".", "名前"))), (labels) => {
      for (const file of store(labels)) expect(file).toMatch(/^labels\/[^/.]+\.jsonl$/);
      const back = readLabels(root);
      expect(back).toHaveLength(labels.length);
      for (const label of labels) expect(back).toContainEqual(label);
    }),
    30,
  ));

const EDITS = [
  (text) => text.replaceAll("\n", "\r\n"),
  (text) => `\ufeff${text}`,
  (text) => text.trimEnd(),
  (text) => text.replaceAll("\n", " \n\n"),
  (text) => `<<<<<<< HEAD\n${text.replace("\n", "\n||||||| base\n=======\n")}>>>>>>> other\n`,
];

test("a file that an editor or a merge has been through keeps its labels, and takes more", () =>
  holds(
    fc.property(ofOnePerson, ofOnePerson, fc.constantFrom(...EDITS), (earlier, later, edit) => {
      store(earlier);
      write({ [FILE]: edit(read(FILE)) });
      addLabels(root, later);
      expect(readLabels(root)).toEqual([...earlier, ...later]);
    }),
    30,
  ));

test("damage to a line never drops a label in silence, and the error names that line", () =>
  holds(
    fc.property(
      ofOnePerson,
      fc.nat(),
      fc.nat(),
      fc.nat(20),
      fc.string({ maxLength: 3 }),
      (labels, row, at, cut, noise) => {
        store(labels);
        const lines = read(FILE).trimEnd().split("\n");
        const index = row % lines.length;
        // A file in which no line names a locator is taken for the project's own data.
        const first = lines.length > 1 ? 0 : '{"locator"'.length;
        const start = first + (at % (lines[index].length - first));
        lines[index] = lines[index].slice(0, start) + noise + lines[index].slice(start + cut);
        write({ [FILE]: lines.join("\n") });
        const { value, refusal } = readOrRefuse(() => readLabels(root));
        if (refusal) expect(refusal.at).toEqual({ file: FILE, line: index + 1 });
        else expect(value).toHaveLength(labels.length);
      },
    ),
    50,
  ));

const SPELLINGS = { pass: ["pass", "Passed", " YES ", "TRUE", "1"], fail: ["fail", "FAILED", "no ", "False", "0"] };
const rows = fc.array(fc.record({ locator, label: opinion, note: words, spelling: fc.nat() }), { minLength: 1 });

/** The ways in which spreadsheets save a sheet. */
const dialects = fc.record({
  delimiter: fc.constantFrom(",", ";", "\t"),
  newline: fc.constantFrom("\n", "\r\n"),
  quotes: fc.boolean(),
  escapeFormulae: fc.boolean(),
  columns: fc.shuffledSubarray(["Locator", "conversation", "label", "NOTE"], { minLength: 4 }),
  start: fc.constantFrom("", "\ufeff"),
});

function readSheet(given, { start, ...dialect }) {
  const cells = given.map(({ locator, label, note }) => ({ Locator: locator, conversation: note, label, NOTE: note }));
  write({ "sheet.csv": start + Papa.unparse(cells, dialect) });
  return readLabelTable(join(root, "sheet.csv"));
}

test("a sheet gives its labels, however it was saved and however they are spelt", () =>
  holds(
    fc.asyncProperty(rows, dialects, async (given, dialect) => {
      const spelt = given.map((row) => ({ ...row, label: pick(SPELLINGS[row.label], row.spelling) }));
      const gist = ({ locator, label, note }) => [locator, label, note.replaceAll("\r\n", "\n")];
      expect((await readSheet(spelt, dialect)).map(gist)).toEqual(given.map(gist));
    }),
  ));

test("any other word for an opinion stops the sheet", () =>
  holds(
    fc.asyncProperty(rows, dialects, fc.nat(), identifier, async (given, dialect, at, word) => {
      const label = pick([`${word}?`, `not pass`, "pass/fail", "0.5", "2", "passable", `no ${word}`], at);
      const error = await readSheet(given.with(at % given.length, { ...given[0], label }), dialect).catch(
        (thrown) => thrown,
      );
      expect(error).toBeInstanceOf(UserError);
      expect(error.message).toContain("expected pass or fail");
    }),
    50,
  ));

test("a sheet that lacks a column or contradicts itself, and labels in UTF-16, are refused", async () => {
  const made = project({
    "unnamed.csv": "id,label\n@7h2kq9xd,pass\n",
    "both.csv": "locator,label\n@7h2kq9xd,pass\n@7h2kq9xd,fail\n",
  });
  await expect(readLabelTable(join(made.root, "unnamed.csv"))).rejects.toThrow("no column named locator");
  await expect(readLabelTable(join(made.root, "both.csv"))).rejects.toThrow("as both pass and fail");
  await Bun.write(join(made.root, FILE), Buffer.from('\ufeff{"locator":"@7h2kq9xd"}\n', "utf16le"));
  expect(() => readLabels(made.root)).toThrow("is in UTF-16");
});
