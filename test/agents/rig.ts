import { existsSync } from "node:fs";
import { join } from "node:path";
import { toolCallsOf } from "../../src/model/tool-calls.ts";
import { Turn } from "../../src/model/turn.ts";
import { project, repository } from "../support/project.ts";

export const sdkFolder = join(repository, ".tools/agent-sdks");
export const noSdks = !existsSync(join(sdkFolder, "node_modules"));

/** A package that `.ci/components/agent-sdks` installs. */
export const sdk = (name) => import(Bun.resolveSync(name, sdkFolder));

/** The `ctx` of one conversation, for calling an adapter's `send` directly. */
export function context(fields = {}) {
  let held;
  const session = {
    id: undefined,
    state: {},
    history: () => [],
    capture: (id) => Object.assign(session, { id: id ?? session.id }),
    hold(value) {
      held = value;
    },
    take: () => held,
  };
  const logged = [];
  return {
    signal: new AbortController().signal,
    flags: {},
    session,
    logged,
    log: (line) => logged.push(line),
    ...fields,
  };
}

/** A server on loopback, which `using` stops. */
export function serve(fetch) {
  return Bun.serve({ hostname: "127.0.0.1", port: 0, idleTimeout: 0, fetch });
}

/** A server's `tls` for this name, and the path of its certificate. */
export async function selfSigned(name) {
  const { root } = project();
  const [key, cert] = [`${root}/key.pem`, `${root}/cert.pem`];
  await Bun.$`openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName=${name} -keyout ${key} -out ${cert}`.quiet();
  return { cert, tls: { key: Bun.file(key), cert: Bun.file(cert) } };
}

export const sse = (frames) => frames.map((frame) => `data: ${JSON.stringify(frame)}\n\n`).join("");

export const eventStream = (body) => new Response(body, { headers: { "content-type": "text/event-stream" } });

/** The calls in some turns of one conversation, which must be well formed. */
export const callsOf = (...turns) => toolCallsOf(turns.flatMap((turn) => Turn.parse(turn).events));

export const replyOf = (turn) => turn.events.findLast(({ type }) => type === "message")?.text;

export const errorOf = (turn) => turn.events.findLast(({ type }) => type === "error")?.message;

/** What a call throws. */
export async function thrown(call) {
  try {
    await call();
  } catch (error) {
    return error;
  }
  throw new Error(`Nothing was thrown by ${call}`);
}

/** A process that nobody has reaped yet has ended too. */
export const hasEnded = (pid) =>
  /^(Z|$)/.test(Bun.spawnSync(["ps", "-o", "stat=", "-p", pid]).stdout.toString().trim());
