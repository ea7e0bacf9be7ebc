// The rules about addresses, as pure functions. Nothing here opens a connection.
import { expect, test } from "bun:test";
import { Duplex } from "node:stream";
import * as fc from "fast-check";
import { defineSandbox, dockerSandbox, e2bSandbox, localSandbox } from "../../src/api/sandbox.ts";
import { mergeSandboxes } from "../../src/sandbox/merge.ts";
import { channels } from "../../src/sandbox/network/channels.ts";
import { companyProxy } from "../../src/sandbox/network/outbound.ts";
import { allows, kindOfAddress, mayAllow } from "../../src/sandbox/network/policy.ts";
import { serveProxy } from "../../src/sandbox/network/proxy.ts";
import { refusals } from "../../src/sandbox/network/refusals.ts";
import { ruleOf } from "../../src/sandbox/network/setting.ts";

const seeded = { seed: 16, numRuns: 300 };
const OWN = ["93.184.216.1/32", "2a00:1:2:3::9/64"];

test.each([
  ["public", "1.1.1.1 172.32.0.1 100.128.0.1 93.184.216.2 2606:4700::1 ::ffff:1.1.1.1 64:ff9b::101:101"],
  ["private", "10.0.0.1 172.31.255.255 192.168.1.1 100.64.0.1 198.18.0.1 224.0.0.1 255.255.255.255 192.0.0.192"],
  ["private", "fc00::1 fd12::1 ff02::1 2002:a00:1:: 2001:db8::1 ::a00:1 ::ffff:10.0.0.1 64:ff9b:1::1 ::ffff:0:a00:1"],
  [
    "local",
    "127.0.0.1 127.9.9.9 0.0.0.0 :: ::1 169.254.169.254 168.63.129.16 100.100.100.200 fd00:ec2::254 fe80::1%eth0",
  ],
  ["local", "::ffff:7f00:1 0:0:0:0:0:ffff:169.254.169.254 64:ff9b::a9fe:a9fe 64:ff9b:: 93.184.216.1 2a00:1:2:3::77"],
])("these addresses are %s: %s", (kind, addresses) => {
  for (const address of addresses.split(" ")) expect([address, kindOfAddress(address, OWN)]).toEqual([address, kind]);
});

test("an IPv4 address is judged the same however IPv6 wraps it", async () => {
  await fc.assert(
    fc.property(fc.ipV4(), fc.constantFrom("::ffff:", "64:ff9b::"), (address, prefix) => {
      expect(kindOfAddress(prefix + address, OWN)).toBe(kindOfAddress(address, OWN));
    }),
    seeded,
  );
});

test.each([
  ["public", "a.com:443", "1.1.1.1", true],
  ["public", "a.com:443", "10.0.0.1", false],
  ["public", "a.com:443", undefined, true],
  ["public", "metadata.google.internal:80", undefined, false],
  ["A.com", "a.com:22", "10.0.0.1", true],
  ["a.com", "b.a.com:443", "1.1.1.1", false],
  ["a.com:443", "a.com:80", "1.1.1.1", false],
  ["*.a.com", "b.c.a.com:443", "10.0.0.1", true],
  ["*.a.com", "b.a.com:80", "169.254.169.254", false],
  ["*.a.com", "evila.com:443", "1.1.1.1", false],
  ["*.a.com", "a.com:443", "1.1.1.1", false],
  ["10.0.0.0/8", "db:5432", "10.1.2.3", true],
  ["10.0.0.0/8", "db:5432", undefined, false],
  ["::/0", "db:5432", "10.1.2.3", false],
  ["[fd00::1]:80", "db:80", "fd00:0::1", true],
  ["localhost:5432", "a.com:5432", "127.0.0.1", false],
  ["bücher.de", "xn--bcher-kva.de:443", "1.1.1.1", true],
])("with %s, %s at %s is allowed: %p", (entry, target, address, expected) => {
  const [host, port] = target.split(":");
  expect(allows(ruleOf(entry), { host, port: Number(port) }, address, OWN)).toBe(expected);
});

test("a name that no entry could allow is not looked up, since a lookup can carry data out", () => {
  const destination = { host: "secret.evil.test", port: 443 };
  expect(["a.com", "*.a.com", "localhost:443"].map((entry) => mayAllow(ruleOf(entry), destination))).not.toContain(
    true,
  );
});

test.each([
  "",
  "*",
  "https://a.com",
  "a.com/path",
  "a.com:0",
  "a.com:70000",
  "localhost",
  "5432",
  "10.0.0.0/33",
  "a b",
  "*.1.1.1.1",
])("%j is refused as an entry", (entry) =>
  expect(() => localSandbox({ network: { allow: [entry] } })).toThrow(/network\.allow\[0\]: .* is not of the form/),
);

test("any text is an entry that can be judged, or none", async () => {
  await fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom(..."af019.:/[]*-_%x") }), (entry) => {
      const rule = ruleOf(entry);
      return !rule || typeof allows(rule, { host: "a.com", port: 1 }, "1.1.1.1", []) === "boolean";
    }),
    { ...seeded, numRuns: 3000 },
  );
});

test("a provider refuses a setting that it cannot keep to", () => {
  const custom = defineSandbox({ name: "mine", create: () => ({}) });
  expect(() => localSandbox({ network: ["a.com"] })).toThrow('expected false, "host" or { allow');
  expect(() => localSandbox({ isolation: "none", network: { allow: ["public"] } })).toThrow("or limit it");
  expect(() => e2bSandbox({ network: "host" })).toThrow("another machine");
  expect(() => dockerSandbox({ network: "host", compose: { file: "compose.yaml" } })).toThrow("both");
  expect(() => mergeSandboxes(localSandbox({ network: false }), custom)).toThrow("network of its own making");
  expect(() => mergeSandboxes(localSandbox({ isolation: "none" }), localSandbox({ network: false }))).toThrow(
    "limit it",
  );
});

test.each([
  ["", "a.com", true],
  ["*", "a.com", false],
  ["b.com, .a.com", "x.a.com", false],
  ["a.com", "xa.com", true],
  ["a.com:80", "a.com", true],
  ["10.0.0.0/8", "10.1.1.1", false],
  ["public", "a.com", true],
])("with NO_PROXY=%s, %s goes through the company's proxy: %p", (NO_PROXY, host, expected) => {
  const proxy = companyProxy({ host, port: 443 }, true, { HTTPS_PROXY: "proxy:3128", NO_PROXY });
  expect(proxy?.href).toBe(expected ? "http://proxy:3128/" : undefined);
});

test("a scan of ports is recorded in a bounded list", () => {
  const refused = refusals();
  for (let port = 1; port <= 5000; port++) refused.add({ host: "a.com", port }, "");
  const taken = refused.take();
  expect([taken.length, taken.at(-1).message, refused.take()]).toEqual([51, "4950 more connections were refused.", []]);
});

/** What the proxy answers to these bytes when it may connect to nothing, and where it would have connected. */
async function refusing(chunks) {
  const [asked, written] = [[], []];
  const client = new Duplex({ read() {}, write: (chunk, _, done) => done(null, written.push(chunk)) });
  for (const chunk of [...chunks, null]) client.push(chunk);
  await serveProxy(client, async ({ host, port }) => ({ refused: `${asked.push(`${host} ${port}`)}` }));
  await new Promise((done) => client.on("finish", done));
  return { asked, status: Buffer.concat(written).toString().slice(9, 12) };
}

test.each([
  ["CONNECT A.com.:443", "a.com 443"],
  ["CONNECT [::FFFF:10.0.0.1]:22", "::ffff:a00:1 22"],
  ["GET http://0x7f.1/", "127.0.0.1 80"],
  ["GET http://allowed.com@2130706433:81/", "127.0.0.1 81"],
  ["GET https://a.com", "a.com 443"],
])("the proxy judges %s as %s, whatever its Host says", async (line, destination) => {
  const head = `${line} HTTP/1.1\r\nHost: allowed.com\r\n\r\n`;
  expect(await refusing([...head])).toEqual({ asked: [destination], status: "403" });
});

test("the proxy answers any bytes, and gives up on an endless head", async () => {
  const words = ["GET ", "CONNECT ", "http://", "a", ":", "1", "[", "/", "%", "\0", " HTTP/1.1", "\r\n", "\n", "é"];
  await fc.assert(
    fc.asyncProperty(fc.array(fc.constantFrom(...words), { size: "medium" }), async (chunks) => {
      const { asked, status } = await refusing([...chunks, " HTTP/1.1\r\n\r\n"]);
      expect(status).toBe(asked.length > 0 ? "403" : "400");
    }),
    seeded,
  );
  const endless = ["GET http://a/ HTTP/1.1\r\nX: ", "x".repeat(70_000), "\r\n\r\n"];
  expect(await refusing(endless)).toEqual({ asked: [], status: "400" });
});

/** Two ends whose lines arrive later, cut into pieces of `size`. */
function joined(size) {
  const to = (index) => (line) =>
    setImmediate(() => {
      for (let at = 0; at < line.length; at += size) ends[index].receive(Buffer.from(line.slice(at, at + size)));
    });
  const ends = [1, 0].map((index) => channels(Duplex, to(index), () => {}));
  return ends.map((end) => end.open("a"));
}

test("a relayed stream arrives whole however it is cut", async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(fc.uint8Array()), fc.integer({ min: 1, max: 30 }), async (chunks, size) => {
      const [one, other] = joined(size);
      for (const chunk of chunks) one.write(chunk);
      one.end();
      expect(Buffer.concat(await other.toArray())).toEqual(Buffer.concat(chunks));
    }),
    { ...seeded, numRuns: 100 },
  );
});

test("a relayed stream waits for a reader that is slow", async () => {
  const [one, other] = joined(2 ** 20);
  one.end(Buffer.alloc(8 * 2 ** 20));
  for (let turn = 0; turn < 50; turn++) await new Promise(setImmediate);
  expect(other.readableLength).toBe(2 ** 20);
  expect(Buffer.concat(await other.toArray())).toHaveLength(8 * 2 ** 20);
});
