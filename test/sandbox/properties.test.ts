import { expect, test } from "bun:test";
import { PassThrough } from "node:stream";
import { applyPatch } from "diff";
import * as fc from "fast-check";
import { ignoreRules } from "../../src/sandbox/diff/ignore.ts";
import { changedFile } from "../../src/sandbox/diff/patch.ts";
import { demultiplex } from "../../src/sandbox/docker/engine.ts";
import { boundedOutput, untilTrailer } from "../../src/sandbox/output.ts";

const seeded = { seed: 6, numRuns: 300 };
const cuts = fc.array(fc.integer({ min: 1, max: 12 }), { minLength: 1 });

function* pieces(bytes, sizes) {
  for (let at = 0, n = 0; at < bytes.length; ) {
    const size = sizes[n++ % sizes.length];
    yield bytes.subarray(at, at + size);
    at += size;
  }
}

test("output keeps its head and tail however it is cut", async () => {
  await fc.assert(
    fc.property(fc.string({ maxLength: 60, size: "max" }), cuts, (text, sizes) => {
      const output = boundedOutput(16);
      for (const piece of pieces(Buffer.from(text), sizes)) output.add(piece);
      const cut = `${text.slice(0, 8)}\n[truncated: ${text.length - 16} bytes left out]\n${text.slice(-8)}`;
      expect(output.text()).toBe(text.length > 16 ? cut : text);
    }),
    seeded,
  );
});

test("a trailer is found however it is cut, and nothing like one is lost", async () => {
  const text = fc.array(fc.constantFrom("a", "\x1e", "\x1eto", "\x1eto\x1e", "k.")).map((parts) => parts.join(""));
  await fc.assert(
    fc.property(text, fc.nat(999), cuts, (before, code, sizes) => {
      fc.pre(!before.includes("\x1etok."));
      let seen = "";
      const codes = [];
      const feed = untilTrailer(
        "tok.",
        (chunk) => (seen += chunk),
        (found) => codes.push(found),
      );
      for (const piece of pieces(Buffer.from(`${before}\x1etok.${String(code).padStart(3, "0")}later`), sizes))
        feed(piece);
      expect([seen, codes]).toEqual([before, [code]]);
    }),
    seeded,
  );
});

const messages = fc.array(fc.tuple(fc.constantFrom(1, 2), fc.string()));

test("frames from Docker survive any cuts", async () => {
  await fc.assert(
    fc.asyncProperty(messages, cuts, async (sent, sizes) => {
      const stream = new PassThrough();
      const streams = ["", "", ""];
      const ended = demultiplex(stream, () => ({
        onStdout: (chunk) => (streams[1] += chunk),
        onStderr: (chunk) => (streams[2] += chunk),
      }));
      const framed = sent.flatMap(([kind, text]) => [
        Buffer.from([kind, 0, 0, 0, 0, 0, 0, text.length]),
        Buffer.from(text),
      ]);
      for (const piece of pieces(Buffer.concat(framed), sizes)) stream.write(piece);
      stream.end();
      await ended;
      expect(streams).toEqual([0, 1, 2].map((kind) => sent.map(([of, text]) => (of === kind ? text : "")).join("")));
    }),
    seeded,
  );
});

test("a patch turns the old text into the new", async () => {
  const text = fc.array(fc.constantFrom("a", "b\n", "\n", "+c\n", "--- d\n", "é")).map((parts) => parts.join(""));
  const version = (content) => ({ stamp: "", content: { mode: "100644", read: () => Buffer.from(content) } });
  await fc.assert(
    fc.property(fc.option(text), text, (old, now) => {
      const before = old === null ? undefined : version(old);
      const { patch } = changedFile("f", [{ path: "f", before, after: version(now) }]).asStored();
      expect(applyPatch(old ?? "", patch)).toBe(now);
    }),
    seeded,
  );
});

test.each([
  [{}, "a/.git/config", true],
  [{}, ".gitignore", false],
  [{}, "src/node_modules_old/x", false],
  [{ ignore: ["/dist"] }, "dist/a", true],
  [{ ignore: ["/dist"] }, "src/dist/a", false],
  [{ ignore: ["src/*.gen.ts"] }, "src/a.gen.ts", true],
  [{ ignore: ["*.{log,tmp}"] }, "a/.b.tmp", true],
  [{ include: ["node_modules"] }, "a/node_modules/b", false],
  [{ include: ["**/node_modules/**"] }, "node_modules/b", false],
  [{ include: ["node_modules/a"] }, "node_modules/b", true],
  [{ include: ["*.js"] }, "node_modules/a.js", true],
  [{ include: ["__niceeval__"] }, "__niceeval__/results.json", true],
])("with %j, %s is ignored: %p", (options, path, ignored) => {
  expect(ignoreRules(options).ignores(path)).toBe(ignored);
});

test("any pattern gives an answer", async () => {
  const patterns = fc.array(fc.string({ unit: fc.constantFrom(..."ab/*{},[]!\\.?'") }), { maxLength: 3 });
  await fc.assert(
    fc.property(
      patterns,
      patterns,
      (ignore, include) => typeof ignoreRules({ ignore, include }).ignores("a/b.a") === "boolean",
    ),
    seeded,
  );
});
