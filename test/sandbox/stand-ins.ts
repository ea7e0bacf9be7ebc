// Loopback servers that speak as much of Vercel's and E2B's APIs as their SDKs use here, over local sandboxes.
// They follow the SDKs' source. They prove that the drivers use the SDKs rightly, and nothing about the live services.
import { PassThrough } from "node:stream";
import { localSandbox } from "../../src/api/sandbox.ts";
import { startInstance } from "../../src/sandbox/instance.ts";
import { download, upload } from "../../src/sandbox/transfer.ts";

/** The service's machine has no route out, and nothing of niceeval's listens in it. */
async function open(moved) {
  const request = { signal: new AbortController().signal, progress() {}, keepable: false };
  const instance = await startInstance(localSandbox({ network: false }), request);
  instance.machine.network.close();
  return { ...instance, moved };
}

function write({ machine, moved }, path, bytes) {
  moved.push(bytes.length);
  return upload(machine, [{ type: "file", path, mode: 0o644, content: Buffer.from(bytes) }]);
}

async function read({ machine, moved }, path) {
  const { bytes } = await download(machine, path);
  moved.push(bytes.length);
  return new Response(bytes, { headers: { "content-type": "application/octet-stream" } });
}

/** Output waits in `events` until it is asked for. */
function run({ machine }, argv, env, hasInput) {
  const stdin = hasInput ? new PassThrough() : undefined;
  const events = new PassThrough({ objectMode: true });
  const to = (stream) => (chunk) => events.write({ stream, chunk: Buffer.from(chunk) });
  const exit = machine
    .exec({ argv, env, root: false, stdin, onStdout: to("stdout"), onStderr: to("stderr") })
    .catch(() => 137);
  exit.then(() => events.end());
  return { stdin, events, exit };
}

function serve(key, keyOf, routes) {
  const sandboxes = new Map();
  const created = [];
  /** The `Retry-After` of each 429 that is still to be given, and the size of each file that went in or out. */
  const [busy, moved] = [[], []];
  const handlers = routes(sandboxes, created, moved);
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    idleTimeout: 0,
    fetch(request) {
      const url = new URL(request.url);
      if (keyOf(request, url) !== key)
        return Response.json({ message: "bad key", error: { message: "bad key" } }, { status: 401 });
      if (busy.length > 0 && request.method === "POST")
        return Response.json({ message: "busy" }, { status: 429, headers: { "retry-after": busy.shift() } });
      for (const [pattern, handle] of Object.entries(handlers)) {
        const found = `${request.method} ${url.pathname}`.match(`^${pattern}$`);
        if (found) return handle(request, url, ...found.slice(1));
      }
      throw new Error(`The stand-in has no ${request.method} ${url.pathname}`);
    },
  });
  return { url: server.url.origin, key, sandboxes, created, busy, moved, [Symbol.dispose]: () => server.stop(true) };
}

export function vercelStandIn() {
  const commands = new Map();
  const times = { createdAt: 1, updatedAt: 1, requestedAt: 1, status: "running" };
  const about = (name) =>
    Response.json({
      sandbox: { ...times, name, persistent: false, currentSessionId: name },
      session: { ...times, id: name, memory: 1, vcpus: 1, region: "iad1", timeout: 1, cwd: "/" },
      routes: [],
    });
  const command = (id, exitCode = null) =>
    Response.json({ command: { id, exitCode, name: "", args: [], cwd: "/", sessionId: "", startedAt: 1 } });
  const session = "/v2/sandboxes/sessions/([^/]+)";
  const keyOf = (request) => request.headers.get("authorization")?.slice("Bearer ".length);
  return serve("vercel-token-for-tests", keyOf, (sandboxes, created, moved) => ({
    async "POST /v3/sandboxes"(request) {
      const body = await request.json();
      created.push(body);
      sandboxes.set(body.name, await open(moved));
      return about(body.name);
    },
    "GET /v2/sandboxes/([^/]+)": (_, __, name) =>
      sandboxes.has(name) ? about(name) : Response.json({}, { status: 404 }),
    async "DELETE /v2/sandboxes/([^/]+)"(_, __, name) {
      await sandboxes.get(name).remove();
      sandboxes.delete(name);
      return about(name);
    },
    async [`POST ${session}/cmd`](request, _, name) {
      const body = await request.json();
      const id = crypto.randomUUID();
      commands.set(id, run(sandboxes.get(name), [body.command, ...body.args], body.env, body.attachStdin));
      return command(id);
    },
    [`GET ${session}/cmd/([^/]+)`]: async (_, __, ___, id) => command(id, await commands.get(id).exit),
    async [`POST ${session}/cmd/([^/]+)/stdin`](request, _, __, id) {
      const { data, close } = await request.json();
      const running = commands.get(id);
      const bytes = Buffer.from(data ?? "", "base64");
      running.bytesWritten = (running.bytesWritten ?? 0) + bytes.length;
      if (data) running.stdin.write(bytes);
      if (close) running.stdin.end();
      return Response.json({ ...(await command(id).json()), bytesWritten: running.bytesWritten });
    },
    [`GET ${session}/cmd/([^/]+)/logs`](_, __, ___, id) {
      const decoders = { stdout: new TextDecoder(), stderr: new TextDecoder() };
      async function* lines() {
        for await (const { stream, chunk } of commands.get(id).events) {
          yield `${JSON.stringify({ stream, data: decoders[stream].decode(chunk, { stream: true }) })}\n`;
        }
      }
      return new Response(lines(), { headers: { "content-type": "application/x-ndjson" } });
    },
    async [`POST ${session}/fs/write`](request, _, name) {
      for (const [path, file] of await new Bun.Archive(await request.bytes()).files()) {
        await write(sandboxes.get(name), `/${path}`, await file.bytes());
      }
      return Response.json({});
    },
    [`POST ${session}/fs/read`]: async (request, _, name) => read(sandboxes.get(name), (await request.json()).path),
  }));
}

export function e2bStandIn() {
  const commands = [];
  const key = `e2b_${"0123456789".repeat(4)}`;
  const envelope = (message, flags = 0) => {
    const body = Buffer.from(JSON.stringify(message));
    const head = Buffer.from([flags, 0, 0, 0, 0]);
    head.writeUInt32BE(body.length, 1);
    return Buffer.concat([head, body]);
  };
  const keyOf = (request) => request.headers.get("x-api-key") ?? request.headers.get("x-access-token");
  return serve(key, keyOf, (sandboxes, created, moved) => {
    const sandboxOf = (request) => sandboxes.get(request.headers.get("e2b-sandbox-id"));
    return {
      async "POST /v2/sandboxes"(request) {
        const sandboxID = `i${created.push(await request.json())}`;
        sandboxes.set(sandboxID, await open(moved));
        return Response.json({ sandboxID, envdVersion: "0.6.2", envdAccessToken: key }, { status: 201 });
      },
      "GET /v2/sandboxes"(_, url) {
        const label = new URLSearchParams(url.searchParams.get("metadata")).get("niceeval");
        const sandboxID = `i${created.findIndex(({ metadata }) => metadata.niceeval === label) + 1}`;
        return Response.json(sandboxes.has(sandboxID) ? [{ sandboxID }] : []);
      },
      async "DELETE /sandboxes/([^/]+)"(_, __, id) {
        await sandboxes.get(id).remove();
        sandboxes.delete(id);
        return new Response(null, { status: 204 });
      },
      async "POST /process.Process/Start"(request) {
        const { process: wanted, stdin } = JSON.parse(Buffer.from(await request.bytes()).toString("utf8", 5));
        const command = run(sandboxOf(request), [wanted.cmd, ...wanted.args], wanted.envs ?? {}, stdin);
        const pid = commands.push(command);
        async function* frames() {
          yield envelope({ event: { start: { pid } } });
          for await (const { stream, chunk } of command.events)
            yield envelope({ event: { data: { [stream]: chunk.toString("base64") } } });
          yield envelope({ event: { end: { exitCode: await command.exit, exited: true } } });
          yield envelope({}, 2);
        }
        return new Response(frames(), { headers: { "content-type": "application/connect+json" } });
      },
      async "POST /process.Process/(SendInput|CloseStdin)"(request) {
        const { process: selector, input } = await request.json();
        const { stdin } = commands[selector.pid - 1];
        if (input) stdin.write(Buffer.from(input.stdin, "base64"));
        else stdin.end();
        return Response.json({});
      },
      async "POST /files"(request, url) {
        const isForm = request.headers.get("content-type").startsWith("multipart");
        const path = url.searchParams.get("path");
        await write(
          sandboxOf(request),
          path,
          await (isForm ? (await request.formData()).get("file") : request).bytes(),
        );
        return Response.json([{ path, name: path, type: "file" }]);
      },
      "GET /files": (request, url) => read(sandboxOf(request), url.searchParams.get("path")),
    };
  });
}
