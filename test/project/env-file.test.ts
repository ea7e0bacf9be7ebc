import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { UserError } from "../../src/model/errors.ts";
import { readEnv } from "../../src/project/env-file.ts";
import { echo, project } from "../support/project.ts";

test.each([
  ["A=1\r\n\r\n  # note\rexport B = two words # why\n", { A: "1", B: "two words" }],
  ["A=\nB= # none\nC: 3\n\u00a0D=\u00a04\u00a0", { A: "", B: "", C: "3", D: "4" }],
  [`A="x # y" # z\nB='{"a": 1}'\nC=it's\nD="1\\n2"`, { A: "x # y", B: '{"a": 1}', C: "it's", D: "1\n2" }],
  [
    'KEY="BEGIN\nab+c\nabc=\nEND"\nB="x\nabc=="\nC="x\nabc="',
    { KEY: "BEGIN\nab+c\nabc=\nEND", B: "x\nabc==", C: "x\nabc=" },
  ],
])("%j is read", (text, variables) => expect(readEnv(text)).toEqual(variables));

test.each([
  ["A=1\nhunter2\n", 2, "not of the form NAME=value"],
  ["A=1\nset B=hunter2\n", 2, "not of the form NAME=value"],
  ['A="x\ny"\nB="hunter2\nC=3\n', 3, "not closed"],
  ['A="hunter2\nB="two"\n', 1, "not closed"],
  ['A="hunter2\nB=two"\n', 1, "not closed"],
  ["A='hunter2\n# it's a note\n", 1, "not closed"],
  ['A="{"key":"hunter2"}"', 1, "text after the closing quote"],
  ["\nA=hunter2#3", 2, "could be part of the value"],
  ["A=#hunter2", 1, "could be part of the value"],
  ["A=“hunter2”", 1, "curly quote"],
  ['A="x\nhunter2\ufffd"', 2, "not UTF-8"],
])("%j is refused with its line, and without its text", (text, line, cause) => {
  const error = faultOf(text);
  expect(error).toMatchObject({ message: expect.stringContaining(cause), at: { file: ".env", line } });
  expect(error.message + error.fix).not.toContain("hunter2");
});

function faultOf(text) {
  try {
    readEnv(text);
  } catch (error) {
    return error;
  }
}

test("any text is refused, or leaves the line after it alone", async () => {
  const pieces = fc.constantFrom("A=", "B", "=", '"', "'", "`", "\\", "#", " ", "\n", ": ", "export ", "$");
  const check = (parts) => {
    const text = `${parts.join("")}\nLAST="kept"`;
    const error = faultOf(text);
    if (error) expect(error).toBeInstanceOf(UserError);
    else expect(readEnv(text).LAST).toBe("kept");
  };
  await fc.assert(fc.property(fc.array(pieces), check), { seed: 1, numRuns: 5000 });
});

test("exp names the line, and runs nothing", async () => {
  const app = project({ ...echo, "evals/a.eval.ts": "", ".env": "A=1\nsk-pasted-by-itself\n" });
  const { code, stdout, stderr } = await app.run(["exp"]);
  expect([code, stdout]).toEqual([2, ""]);
  expect(stderr).toContain(".env:2: This line is not of the form NAME=value.");
  expect(stderr).not.toContain("sk-pasted");
});
