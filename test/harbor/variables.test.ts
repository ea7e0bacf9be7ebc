import { expect, test } from "bun:test";
import { resolveVariables } from "../../src/harbor/variables.ts";

test("a task reads only the host's variables that it was given", () => {
  expect(resolveVariables({ A: `\${PATH}` }, ["PATH"])).toEqual({ A: process.env.PATH });
  expect(resolveVariables({ A: `\${PATH:-none}` }, [])).toEqual({ A: "none" });
  expect(() => resolveVariables({ A: `\${PATH}` }, [])).toThrow("PATH, which it has not been given");
});
