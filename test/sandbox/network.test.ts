import { expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { $ } from "bun";
import { docker } from "../support/docker.ts";
import { vercelStandIn } from "./stand-ins.ts";
import { image, providers, sandboxEval, sandboxProject, shellExperiment } from "./support.ts";
import { OWN, PRIVATE, PUBLIC, world } from "./world.ts";

const it = test.skipIf(!world.available).concurrent;
const local = (options = "") => `s.localSandbox({ ${options} })`;
const places = [
  { name: "local", provider: local, missing: false },
  { name: "Docker", provider: (options = "") => image("test-busybox:1", options), missing: !docker.available },
];

/** Prints `target=machine` for each, or `target=no`. */
const visit = (...targets) =>
  `for target in ${targets.join(" ")}; do echo "$target=$(timeout 20 wget -qO- http://$target/ 2>/dev/null || echo no)"; done`;
const noting = (script, fields = "") =>
  sandboxEval(
    `${fields} async test(t) { await t.send(${JSON.stringify(script)}); note(t.reply.trim()); t.succeeded(); }`,
  );

/** Runs one eval in the world, and gives what it noted and the messages of its attempt. */
async function attempt(provider, source, env = {}) {
  const { run } = await world.start();
  const p = await sandboxProject({ "experiments/e.ts": shellExperiment(provider), "evals/a.eval.ts": source });
  const said = await run(p, ["exp"], env);
  expect(p.notes(), said).not.toEqual([]);
  const { diagnostics } = await p.attempt("a");
  return { notes: p.notes(), refused: diagnostics.map(({ message }) => message), p };
}

for (const { name, provider, missing } of places) {
  const here = test.skipIf(missing || !world.available).concurrent;

  here(`a miss says when a program went round the proxy, on ${name}`, async () => {
    const failing = (script) =>
      sandboxEval(`async test(t) { await t.send("${script}"); note("sent"); t.check(1, m.equals(2)); }`);
    const direct = await attempt(provider(), failing(`env -u http_proxy timeout 5 wget -qO- http://${PUBLIC}/`));
    expect(direct.refused).toEqual([expect.stringContaining("to use the network without its proxy")]);
    expect((await attempt(provider(), failing("true"))).refused).toEqual([]);
  });

  here(`by default only public addresses are reached, on ${name}`, async () => {
    const closed = ["office.test", PRIVATE, "own.test", OWN, "sneaky.test", "localhost:5432"];
    const direct = `http_proxy= timeout 5 wget -qO- http://${PUBLIC}/ || echo no route`;
    const { notes, refused } = await attempt(
      provider(),
      noting(`${visit("public.test", PUBLIC, ...closed)}; ${direct}`),
    );
    expect(notes).toEqual(["public.test=far", `${PUBLIC}=far`, ...closed.map((one) => `${one}=no`), "no route"]);
    expect(refused).toContain(
      'The sandbox was refused a connection to office.test:80. To allow it: network: { allow: ["public", "office.test:80"] }',
    );
    // Only where niceeval can enter the sandbox's network does it see a try at the loopback.
    expect(refused).toHaveLength(name === "local" ? 6 : 5);
  });

  here(`TLS works with the host's own authority, and only for the right name, on ${name}`, async () => {
    const { ca } = await world.start();
    const script = `for host in public other; do ${name === "local" ? "curl -sf" : "wget -qO-"} https://$host.test/ || echo no; done`;
    expect((await attempt(provider(), noting(script), { SSL_CERT_FILE: ca })).notes).toEqual(["far", "no"]);
  });

  here(`a list allows only what it names, on ${name}`, async () => {
    const network = `network: { allow: ["office.test:80", "*.wild.test", "localhost:5432", "${PUBLIC}:5432"] }`;
    const expected = {
      "office.test": "far",
      "office.test:5432": "no",
      "a.wild.test": "far",
      "b.wild.test": "far",
      "c.wild.test": "no",
      "localhost:5432": "host",
      "localhost:80": "no",
      "public.test:5432": "far",
      "public.test": "no",
    };
    const { notes } = await attempt(provider(network), noting(visit(...Object.keys(expected))));
    expect(notes).toEqual(Object.entries(expected).map((pair) => pair.join("=")));
  });

  here(`the experiment's false binds an eval that asks for more, on ${name}`, async () => {
    const fields = `sandbox: ${provider('network: { allow: ["public.test"] }')},`;
    const { notes, refused } = await attempt(provider("network: false"), noting(visit("public.test"), fields));
    expect(notes).toEqual(["public.test=no"]);
    expect(refused).toEqual([expect.stringContaining(`allow: ["public.test:80"] } in the experiment's sandbox`)]);
  });

  here(`large bodies pass both ways, many at once, after all that can be killed was, on ${name}`, async () => {
    const { www } = await world.start();
    writeFileSync(join(www, "large"), Buffer.alloc(20_000_000, "0123456789"));
    const script = `for p in /proc/[0-9]*; do grep -q NICEEVAL_RELA[Y] $p/cmdline && kill -9 \${p##*/}; done
      until wget -qO- http://public.test/; do sleep 0.1; done
      for i in 1 2 3 4; do wget -qO- http://public.test/large | { sleep 0.3; md5sum; } & done | uniq; wait
      exec 2>&1; seq 300000 >sent; wget -qO- --post-file sent http://public.test/echo | cmp - sent && echo same`;
    const { notes } = await attempt(provider(name === "Docker" ? 'user: "root"' : ""), noting(script));
    const sum = Bun.CryptoHasher.hash("md5", await Bun.file(join(www, "large")).bytes(), "hex");
    expect(notes).toEqual(["far", `${sum}  -`, "same"]);
  });

  here(`a kept sandbox is entered with the same network, on ${name}`, async () => {
    const { run } = await world.start();
    const p = await sandboxProject({
      "experiments/e.ts": shellExperiment(provider('network: { allow: ["office.test"] }')),
      "evals/a.eval.ts": sandboxEval("test: (t) => t.check(1, m.equals(2))"),
    });
    await run(p, ["exp", "--keep-sandbox"]);
    const { locator } = (await p.attempts()).a;
    const said = await run(p, ["sandbox", "enter", locator, "--", "sh", "-c", visit("office.test", "public.test")]);
    await p.run(["sandbox", "stop", "--all"]);
    expect(said).toBe("office.test=far\npublic.test=no\n");
  });
}

it('"host" shares the host\'s network', async () => {
  const { notes } = await attempt(local('network: "host"'), noting(visit("localhost:5432", "office.test")));
  expect(notes).toEqual(["localhost:5432=host", "office.test=far"]);
});

for (const { name, source, missing } of providers) {
  test.skipIf(missing).concurrent(`attempts that run together have their own ports, on ${name}`, async () => {
    const serve = `mkdir www; echo mine >www/index.html; ${name.includes("docker") ? "httpd -p 8123 -h www" : "python3 -m http.server -d www 8123 >/dev/null 2>&1 &"}
      until wget -qO- http://127.0.0.1:8123/; do sleep 0.1; done`;
    const until = (word) =>
      `while (!(await Bun.file("notes").text().catch(() => "")).includes("${word}")) await Bun.sleep(20);`;
    const p = await sandboxProject({
      "experiments/e.ts": shellExperiment(source),
      "evals/solves.eval.ts": sandboxEval(
        `async test(t) { await t.send(${JSON.stringify(serve)}); note(t.reply.trim()); ${until("8123=")} t.succeeded(); }`,
      ),
      "evals/idles.eval.ts": sandboxEval(
        `async test(t) { ${until("mine")} await t.send(${JSON.stringify(visit("127.0.0.1:8123"))}); note(t.reply.trim()); t.succeeded(); }`,
      ),
    });
    expect([(await p.exp()).problems, p.notes()]).toEqual([[], ["mine", "127.0.0.1:8123=no"]]);
  });
}

const TOOLS = ["npm", "python3", "apt-get", "git", "dpkg-deb"];
test
  .skipIf(!world.available || TOOLS.some((tool) => !Bun.which(tool)))
  .concurrent("npm, pip, apt, git and curl work, and trust the host's own authority", async () => {
    const { www, ca } = await world.start();
    await $`sh -e ${join(import.meta.dir, "fixtures/publish-packages.sh")}`.cwd(www).quiet();
    const homeOf = async (script) => (await $`sh -c ${script}`.text()).trim();
    const python = await homeOf("python3 -c 'import sys; print(sys.prefix)'");
    const node = await homeOf("node -p 'path.resolve(process.execPath, `../..`)'");
    const apt = (
      scheme,
    ) => `mkdir -p ${scheme}/lists/partial; echo 'deb [trusted=yes] ${scheme}://public.test/apt ./' >${scheme}/list
      apt="apt-get -qq -o Dir::Etc::sourcelist=$PWD/${scheme}/list -o Dir::Etc::sourceparts=- -o Dir::Etc::parts=$PWD/${scheme}/lists/partial -o Dir::State::lists=$PWD/${scheme}/lists -o Dir::Cache=$PWD/${scheme}"
      $apt update 2>/dev/null; (cd ${scheme}; $apt download hello; ls *.deb)`;
    const script = `exec 2>&1; export PATH=${python}/bin:${node}/bin:$PATH
      curl -sS https://public.test/
      git clone -q https://public.test/hello.git; ls hello
      npm install --silent --globalconfig /dev/null --fetch-retries 0 --no-audit --no-update-notifier --registry https://public.test/npm hello; ls node_modules
      PIP_CONFIG_FILE=/dev/null python3 -m pip -q --disable-pip-version-check download -i https://public.test/simple hello; ls *.whl
      ${apt("http")}; ${apt("https")}
      grep -rl "PRIVATE KEY" /run/niceeval/tools
      curl -sS https://office.test/`;
    const provider = local(`readOnly: ${JSON.stringify([python, node].filter((path) => path !== "/usr"))}`);
    const { notes } = await attempt(provider, noting(script), { NODE_EXTRA_CA_CERTS: ca });
    const got = ["far", "package", "hello", "hello-1-py3-none-any.whl", "hello_1_all.deb", "hello_1_all.deb"];
    expect(notes).toEqual([...got, expect.stringContaining("403")]);
  });

it("a company's proxy is used, and its password stays on the host", async () => {
  const { ca, log } = await world.start();
  const proxy = `http://me:p%40ss@${PRIVATE}:3128`;
  const smuggled = `printf 'GET http://unresolved.test/first HTTP/1.1\\r\\n\\r\\nGET http://office.test/second HTTP/1.1\\r\\n\\r\\n'`;
  const script = `curl -sS https://unresolved.test/; curl -sS -d posted http://unresolved.test/echo; echo
    ${visit("other.test", "office.test", "wiki")}; env | grep -c 40ss
    exec 3<>/dev/tcp/127.0.0.1/31280; ${smuggled} >&3; cat <&3 >/dev/null`;
  const env = { HTTPS_PROXY: proxy, http_proxy: proxy, NO_PROXY: ".other.test", SSL_CERT_FILE: ca };
  const { notes } = await attempt(local(), noting(script), env);
  expect(notes).toEqual(["far", "posted", "other.test=far", "office.test=no", "wiki=no", "0"]);
  expect(log().filter((line) => line.startsWith("proxy"))).toEqual([
    "proxy CONNECT unresolved.test:443",
    "proxy POST http://unresolved.test/echo",
    "proxy GET http://unresolved.test/first",
  ]);
});

test
  .skipIf(!Bun.which("bwrap"))
  .concurrent("a hosted sandbox with a list is closed, and served by the host (bubblewrap)", async () => {
    using service = vercelStandIn();
    using server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response("host") });
    const options = `apiUrl: "${service.url}", token: "${service.key}", teamId: "t", projectId: "p"`;
    const p = await sandboxProject({
      "experiments/e.ts": shellExperiment(
        `s.vercelSandbox({ ${options}, network: { allow: ["localhost:${server.port}"] } })`,
      ),
      "evals/a.eval.ts": noting(visit(`localhost:${server.port}`)),
    });
    expect([(await p.exp()).problems, p.notes()]).toEqual([[], [`localhost:${server.port}=host`]]);
    expect(service.created[0].networkPolicy).toEqual({ mode: "deny-all" });
  });
