import { expect, test } from "bun:test";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { $ } from "bun";
import * as fc from "fast-check";
import { readCompose } from "../../src/sandbox/docker/compose-file.ts";
import { interpolate, splitWords } from "../../src/sandbox/docker/compose-values.ts";
import { docker } from "../support/docker.ts";
import { project, until } from "../support/project.ts";
import services from "./fixtures/services.yaml" with { type: "text" };
import { image, sandboxEval, sandboxProject, shellExperiment } from "./support.ts";
import { world } from "./world.ts";

const it = test.skipIf(!docker.available).concurrent;
const withServices = (more = "") =>
  image("test-busybox:1", `compose: { file: "task/compose.yaml", variables: { WORD: "given" } }, ${more}`);
const noting = (script) =>
  sandboxEval(`async test(t) { await t.send(${JSON.stringify(script)}); note(t.reply.trim()); t.succeeded(); }`);

async function remains(p) {
  const filter = ["--filter", `label=niceeval.project=${p.root}`, "-q"];
  const others = await Promise.all(["network", "volume"].map((kind) => p.engine.cli(kind, "ls", ...filter)));
  return [...(await p.leftovers()), ...others.filter(Boolean)];
}

it("services run beside each sandbox, in order, whatever the network says", async () => {
  const script = `echo $WORD $OTHER $(cat /data/seeded) $(wget -qO- http://web/) $(http_proxy= wget -qO- http://www/note) \\
    $(echo changed >/tmp/new; cp /tmp/new /site/index.html; wget -qO- http://web/) $(nc -w 1 hidden 80 </dev/null 2>/dev/null || echo apart)`;
  const p = await sandboxProject({
    "experiments/e.ts": shellExperiment(withServices('network: false, user: "root"'), "attempts: 2"),
    "task/compose.yaml": services,
    "task/site/index.html": "first",
    "task/note": "mounted",
    "task/web/Dockerfile": "FROM test-busybox:1\nCMD sleep 1; cp /note /site; exec httpd -f -h /site\n",
    "evals/a.eval.ts": noting(script),
  });
  expect((await p.exp()).problems).toEqual([]);
  expect(p.notes()).toEqual(Array(2).fill("given usual given first mounted changed apart"));
  expect([p.read("task/site/index.html"), await remains(p)]).toEqual(["first", []]);
});

it("a service that does not come up errors its task with its log, and a crash leaves none", async () => {
  const one = (fields) => `services:\n  db: { image: "test-busybox:1", ${fields} }`;
  const p = await sandboxProject({
    "experiments/e.ts": shellExperiment(withServices()),
    "task/compose.yaml": one(`command: "sh -c 'echo the cause; exit 4'", healthcheck: { test: [CMD, "false"] }`),
    "evals/a.eval.ts": sandboxEval('test: () => process.kill(process.pid, "SIGKILL")'),
  });
  expect((await p.exp()).problems).toEqual(["a: The service db did not come up: it exited with code 4.\nthe cause"]);
  p.write({ "task/compose.yaml": one('command: sleep 1000, volumes: ["/data", "named:/named"]') });
  expect([(await p.exp()).receipt.errored, await remains(p)]).toEqual([1, []]);
});

test
  .skipIf(!docker.available || !world.available)
  .concurrent("services get the sandbox's network, and no way to the host", async () => {
    const { run } = await world.start();
    const { engine } = await docker.start();
    const fetches =
      "for host in public office; do wget -qO- http://$$host.test/ || echo no; done >/index.html; exec httpd -f -h /";
    const p = await sandboxProject({
      "experiments/e.ts": shellExperiment(withServices()),
      "task/compose.yaml": `services:\n  web: { image: "test-busybox:1", command: [sh, -c, "${fetches}"], healthcheck: { test: "wget -qO- http://localhost/" } }`,
      "evals/a.eval.ts": sandboxEval(`async test(t) {
      await t.send("wget -qO- http://web/; ip -4 -o address show eth0");
      note(t.reply.trim());
      while (!(await Bun.file("looked").exists())) await Bun.sleep(20);
      t.succeeded();
    }`),
    });
    const done = run(p, ["exp"]);
    await Promise.race([done, until(() => p.notes().length, 120_000)]);
    const onHost = await $`nsenter --target ${engine.pid} --net ip -4 -o address`.text();
    p.write({ looked: "" });
    const [first, second, address] = p.notes();
    expect([first, second], await done).toEqual(["far", "no"]);
    expect(onHost).not.toContain(address.match(/inet (\d+\.){3}/)[0]);
  });

test
  .skipIf(!docker.available || !world.available)
  .concurrent("a file that cuts the sandbox off is obeyed", async () => {
    const p = await sandboxProject({
      "experiments/e.ts": shellExperiment(withServices()),
      "task/compose.yaml": "services: { main: { network_mode: none, mem_limit: $UNSET } }",
      "evals/a.eval.ts": noting("wget -qO- http://public.test/ 2>&1"),
    });
    const said = await (await world.start()).run(p, ["exp"]);
    expect(p.notes(), said).toEqual([expect.stringContaining("403")]);
  });

function read(text, more = {}) {
  const { root } = project({ "task/compose.yaml": text, secret: "", ...more });
  symlinkSync("../secret", join(root, "task/link"));
  return readCompose({ file: join(root, "task/compose.yaml"), service: "main", variables: {} });
}

test.each([
  ["services: { main: { pid: host } }", "services.main: niceeval does not honour pid"],
  ["services: { main: { privileged: true } }", "power over the host"],
  ["services: { main: { cap_add: [SYS_ADMIN] } }", "power over the host"],
  ["services: { main: { network_mode: host } }", 'only "none"'],
  ['services: { main: { volumes: ["/var/run/docker.sock:/s"] } }', "outside the file's folder"],
  ['services: { main: { volumes: ["./link:/s"] } }', "outside the file's folder"],
  ["services: { main: { env_file: ../secret } }", "outside the file's folder"],
  ["services: {}\nvolumes: { a: { driver_opts: { device: / } } }", "does not honour driver_opts"],
  ["services: {}\nnetworks: { a: { external: true } }", "does not honour external"],
  ["services: { a: {} }", "no image and no build"],
  ["services: { main: { depends_on: [a] } }", "not a service"],
  ["services: { main: { depends_on: [a] }, a: { image: x, depends_on: [main] } }", "wait for each other"],
  ['services: { a: { image: "${NAME:?name it}" } }', "NAME is not set. name it"],
  ["services: [", "compose.yaml: "],
  ["", "compose.yaml: "],
  [
    `a0: &a0 [1]\n${Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`).join("\n")}`,
    "compose.yaml: ",
  ],
])("the Compose file %j is refused", (text, message) => expect(() => read(text)).toThrow(message));

test("a Compose file takes variables from its own folder, and none from the host", () => {
  const text = '\ufeffservices:\r\n  main: { env_file: more, environment: [PATH, "A=$FROM_FILE$HOME"] }\r\n';
  expect(read(text, { "task/.env": "FROM_FILE=1", "task/more": "B=2" }).main.env).toEqual({ A: "1", B: "2" });
});

test.each([
  ["$A ${A} $$A $ $1", "a a $A $ $1"],
  ["${EMPTY:-x} ${EMPTY-x} ${UNSET-x}", "x  x"],
  ["${A:+x} ${EMPTY:+x} ${EMPTY+x} ${UNSET+x}", "x  x "],
  ["${UNSET:-${ALSO:-$A}}! ${A:?no} ${constructor}", "a! a "],
])("%s becomes %j", (text, expected) => expect(interpolate(text, { A: "a", EMPTY: "" })).toBe(expected));

test("quoted words are split back into themselves", async () => {
  const quoted = (word, index) =>
    index % 2 ? `'${word.replaceAll("'", `'\\''`)}'` : `"${word.replace(/["\\]/g, "\\$&")}"`;
  await fc.assert(
    fc.property(fc.array(fc.string()), (words) => void expect(splitWords(words.map(quoted).join("  "))).toEqual(words)),
    { seed: 17, numRuns: 300 },
  );
  expect(splitWords("echo 'open")).toBeUndefined();
});
