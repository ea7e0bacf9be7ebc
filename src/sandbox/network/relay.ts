// Where the host cannot enter a sandbox's network, a small program inside listens for it. Connections travel over that
// program's input and output, so the sandbox needs no network at all.
import { readFileSync } from "node:fs";
import { basename, posix } from "node:path";
import { Duplex, PassThrough } from "node:stream";
import { messageOf } from "../../model/errors.ts";
import type { Machine } from "../driver.ts";
import { boundedOutput } from "../output.ts";
import { runAsRoot } from "../script.ts";
import { shareWith } from "../share.ts";
import { type Channels, channels, flow } from "./channels.ts";
import type { Loopback } from "./loopback.ts";

/** An agent may kill it by accident, as with `pkill node`. */
const MAX_RESTARTS = 20;
/** Output that the relay has not taken. The windows keep an honest one far below this. */
const BACKLOG_LIMIT = 256 * 2 ** 20;

const SOURCE = `const { Duplex } = require("stream"), net = require("net"), flow = ${flow};
const options = { allowHalfOpen: true, noDelay: true }, servers = new Map();
let count = 0;
const join = (socket, stream) => { flow(socket.on("error", () => {}), stream); flow(stream, socket); };
const host = (${channels})(Duplex, (line) => process.stdout.write(line), (id, verb, text) => {
  const [address, port] = text.split(":");
  if (verb === "connect") join(net.connect({ ...options, host: address, port: Number(port) }), host.open(id));
  if (verb === "unlisten" && servers.has(id)) servers.get(id).close();
  if (verb !== "listen") return;
  const server = net.createServer(options, (socket) => {
    host.send("in" + ++count, "accepted", id);
    join(socket, host.open("in" + count));
  });
  servers.set(id, server.on("error", () => host.send(id, "listening", "0")));
  server.listen(Number(port), address, () => host.send(id, "listening", String(server.address().port)));
});
process.stdin.on("data", host.receive).on("end", () => process.exit());
process.stdout.write("\\n- ready \\n");`;

interface Port {
  address: string;
  port: number;
  onConnection(socket: Duplex): void;
  listening: PromiseWithResolvers<number>;
}

/** `ownRuntime` says whether niceeval itself may be put inside to run it, in an image that has no node. */
export async function relayLoopback(machine: Machine, ownRuntime: boolean): Promise<Loopback> {
  const ports = new Map<string, Port>();
  let relay: Channels;
  let input: PassThrough;
  let [count, restarts] = [0, 0];
  let over = false;

  const ask = (id: string, { address, port }: Port): void => relay.send(id, "listen", `${address}:${port}`);

  function onMessage(id: string, verb: string, text: string): void {
    if (verb === "listening") ports.get(id)?.listening.resolve(Number(text));
    if (verb !== "accepted") return;
    const port = ports.get(text);
    if (port) port.onConnection(relay.open(id));
    else relay.send(id, "close");
  }

  function run(start: Starter): Promise<void> {
    const ready = Promise.withResolvers<void>();
    const stdin = new PassThrough();
    const stderr = boundedOutput(2000);
    let started = false;
    const write = (line: string): unknown =>
      stdin.writableLength > BACKLOG_LIMIT ? stdin.end() : stdin.writable && stdin.write(line);
    const own = channels(Duplex, write, (id, verb, text) => {
      if (verb !== "ready") return onMessage(id, verb, text);
      started = true;
      ready.resolve();
    });
    [relay, input] = [own, stdin];
    for (const [id, port] of ports) ask(id, port);
    const env = { BUN_BE_BUN: "1", NODE_OPTIONS: "", NICEEVAL_RELAY: SOURCE };
    // Under another name, no `pkill node` ends it.
    const args = ["-e", 'process.title="relay";new Function("require",process.env.NICEEVAL_RELAY)(require)'];
    start(args, { env, root: machine.users !== undefined, stdin, onStdout: own.receive, onStderr: stderr.add })
      .then(() => stderr.text().trim(), messageOf)
      .then((reason) => {
        own.close();
        stdin.end();
        ready.reject(new Error(reason));
        if (started && !over && restarts++ < MAX_RESTARTS) return run(start);
        if (started) throw new Error(reason);
      })
      .catch(() => {
        over = true;
        for (const { listening } of ports.values()) listening.resolve(0);
      });
    return ready.promise;
  }

  const program =
    (argv: string[]): Starter =>
    (args, request) =>
      machine.exec({ ...request, argv: ["sh", "-c", 'exec "$@"', "sh", ...argv, ...args] });
  async function node(): Promise<Starter> {
    // Where it is cheap to ask, that spares an exec.
    if (machine.runAsRoot && (await runAsRoot(machine, "command -v node")).exitCode !== 0)
      throw new Error("it has no node.");
    return program(["node"]);
  }
  const own = ownRuntime && process.platform === "linux" ? [async () => program(await sharedRuntime(machine))] : [];
  const beside = ownRuntime && machine.nodeBeside ? [async () => machine.nodeBeside as Starter] : [];
  // niceeval itself costs nothing where it can be mounted, and is the last resort where it must be sent.
  const ways = [node, ...(machine.toolsDir ? [...own, ...beside] : [...beside, ...own])];
  for (const [index, way] of ways.entries()) {
    try {
      await run(await way());
      break;
    } catch (error) {
      if (index === ways.length - 1) throw error;
    }
  }

  return {
    async listen(address, wanted, onConnection) {
      const id = `port${++count}`;
      const port: Port = { address, port: wanted, onConnection, listening: Promise.withResolvers() };
      const close = (): void => {
        ports.delete(id);
        relay.send(id, "unlisten");
      };
      ports.set(id, port);
      ask(id, port);
      port.port = over ? 0 : await port.listening.promise;
      if (port.port > 0) return { port: port.port, close };
      close();
      throw new Error(over ? "its relay has ended" : `port ${wanted} is in use inside`);
    },
    connect(address, port) {
      const id = `out${++count}`;
      relay.send(id, "connect", `${address}:${port}`);
      return relay.open(id);
    },
    close() {
      over = true;
      relay.close();
      input.end();
    },
  };
}

type Starter = NonNullable<Machine["nodeBeside"]>;

/** This very program with its own loader and libraries, which runs in any Linux image of the same architecture. */
async function sharedRuntime(machine: Machine): Promise<string[]> {
  const libraries = [...new Set(readFileSync("/proc/self/maps", "utf8").match(/\/\S+\/(ld-|lib)\S*\.so\S*$/gm))];
  const [program = "", ...shared] = await Promise.all(
    [process.execPath, ...libraries].map((path) => shareWith(machine, path)),
  );
  const loader = shared.find((path) => basename(path).startsWith("ld-"));
  return loader ? [loader, "--library-path", shared.map(posix.dirname).join(":"), program] : [program];
}
