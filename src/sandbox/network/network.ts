// A sandbox's network. The sandbox has a loopback of its own and no route out. The host listens on that loopback with a
// proxy, which decides on each connection, and with a port for each of the host's own that the sandbox may use.
import type { Duplex } from "node:stream";
import { messageOf, UserError } from "../../model/errors.ts";
import type { DiagnosticInput } from "../../model/hooks.ts";
import { parse } from "../../model/parse.ts";
import type { Machine } from "../driver.ts";
import { certificateVariables } from "./certificates.ts";
import type { Listener, Loopback } from "./loopback.ts";
import { connectToAny, connectToProxy, type Policy, routeTo } from "./outbound.ts";
import { type Destination, mayAllow } from "./policy.ts";
import { type Dial, serveProxy, splice } from "./proxy.ts";
import { refusals, remedy } from "./refusals.ts";
import { isLoopback, listsOf, modeOf, type NetworkSetting, type Networks, networkField, ruleOf } from "./setting.ts";
import { watchUnrouted } from "./unrouted.ts";
import { PROXY_PORT, proxyVariables } from "./variables.ts";

/** Each holds a descriptor or two of the host's, which all attempts share. */
const MAX_CONNECTIONS = 512;

export interface SandboxNetwork {
  /** What each command is given, so that its programs find the proxy and trust what the host does. */
  readonly variables: Readonly<Record<string, string>>;
  /** Opens a port of the host's loopback to the sandbox, whatever its settings. It gives the port to use inside. */
  forward(host: string, port: number): Promise<number>;
  /** Lets the sandbox connect there, whatever its settings. */
  admit(destination: Destination): Promise<void>;
  /**
   * Replaces the eval's setting, and cuts the connections that were made under the old one. The experiment's still
   * binds. `true` leaves only that, and `undefined` puts the eval's back.
   */
  set(setting: NetworkSetting | undefined): Promise<void>;
  /** The connections that were refused since the last call, each with the setting that would allow it. */
  takeRefusals(): DiagnosticInput[];
  /** Says so if programs have tried to go round the proxy since the last call. It never rejects. */
  takeUnrouted(): Promise<DiagnosticInput[]>;
  close(): void;
}

const policyOf = (lists: (readonly string[])[]): Policy =>
  lists.map((list) => list.flatMap((entry) => ruleOf(entry) ?? []));

/** The ports of the host's loopback that every list names. */
function hostPortsOf(policy: Policy): Set<number> {
  const sets = policy.map((rules) => new Set(rules.flatMap((rule) => (rule.kind === "localhost" ? rule.port : []))));
  return sets.reduce((common, ports) => common.intersection(ports), sets[0] ?? new Set());
}

export async function openNetwork(machine: Machine, declared: Networks): Promise<SandboxNetwork> {
  const withOwn = (own: Networks["own"]): Networks => ({ ...declared, own: machine.offline ? false : own });
  let networks = withOwn(declared.own);
  let policy = policyOf(listsOf(networks));
  const admitted = new Set<string>();
  const refused = refusals();
  const connections = new Set<Duplex>();
  /** Those that only the settings allow. */
  const revocable = new Set<Duplex>();
  const listeners = new Set<Listener>();
  const forwards = new Map<string, Promise<number>>();
  const hostPorts = new Map<number, Listener>();
  const variables: Record<string, string> = {};
  const { neighbours } = machine;
  const address = neighbours ? "0.0.0.0" : "127.0.0.1";
  let loopback: Promise<Loopback> | undefined;
  let opened: Loopback | undefined;
  let proxy: Promise<unknown> | undefined;
  let closed = false;

  function track(socket: Duplex, among: Set<Duplex>): Duplex {
    among.add(socket);
    return socket.on("error", () => {}).on("close", () => among.delete(socket));
  }

  async function listen(
    at: string,
    port: number,
    serve: (socket: Duplex) => unknown,
    needed = true,
  ): Promise<Listener> {
    loopback ??= findLoopback(machine, needed);
    opened = await loopback.catch((error) => {
      loopback = undefined;
      throw error;
    });
    if (closed) opened.close();
    const listener = await opened.listen(at, port, (socket) =>
      track(socket, connections).destroyed || connections.size > MAX_CONNECTIONS ? socket.destroy() : serve(socket),
    );
    listeners.add(listener);
    return listener;
  }

  function passTo(hosts: string[], port: number, socket: Duplex): Promise<unknown> {
    return connectToAny(hosts, port).then(
      (upstream) => splice(socket, upstream),
      () => socket.destroy(),
    );
  }

  function refuse(destination: Destination): string {
    const lacks = (list: readonly string[]): boolean =>
      !policyOf([list])[0]?.some((rule) =>
        rule.kind === "localhost"
          ? isLoopback(destination.host) && rule.port === destination.port
          : rule.kind === "name" && mayAllow(rule, destination),
      );
    return refused.add(destination, remedy(destination, networks, lacks));
  }

  const dial: Dial = async (destination, tunnel) => {
    const { host, port } = destination;
    if (/^host\.(docker|containers)\.internal$/.test(host)) {
      const local = { host: "localhost", port };
      return hostPorts.has(port) ? dial(local, tunnel) : { refused: refuse(local) };
    }
    // Some programs, such as BusyBox's wget, send the proxy even what is meant for the sandbox itself.
    const inside = isLoopback(host) ? host.replace(/^(?!127\.[\d.]+$).*/, "127.0.0.1") : neighbours?.get(host);
    if (inside && opened) return { socket: track(opened.connect(inside, port), connections) };
    const isAdmitted = admitted.has(`${host} ${port}`);
    const decidedBy = policy;
    const route = await routeTo(destination, tunnel, isAdmitted ? [] : decidedBy);
    if (!route) return { refused: refuse(destination) };
    const socket = await (route.proxy ? connectToProxy(route.proxy) : connectToAny(route.addresses, port));
    if (isAdmitted) return { socket, proxy: route.proxy };
    if (decidedBy === policy) return { socket: track(socket, revocable), proxy: route.proxy };
    socket.destroy();
    return dial(destination, tunnel);
  };

  function startProxy(needed: boolean): Promise<unknown> {
    proxy ??= listen(address, PROXY_PORT, (socket) => serveProxy(socket, dial), needed).then(
      async () => {
        const certificates = await certificateVariables(machine);
        Object.assign(variables, proxyVariables("127.0.0.1", machine.localNames ?? []), certificates);
      },
      (error) => {
        proxy = undefined;
        if (needed) throw networkSetupError(error);
      },
    );
    return proxy;
  }

  async function applyPolicy(): Promise<void> {
    // A sandbox that may reach nothing needs a proxy only to tell what was refused.
    await startProxy(modeOf(networks) !== "none");
    const wanted = hostPortsOf(policy);
    for (const [port, listener] of hostPorts) if (!wanted.has(port) && hostPorts.delete(port)) listener.close();
    for (const port of wanted.difference(hostPorts)) {
      const serve = (socket: Duplex): unknown => passTo(["127.0.0.1", "::1"], port, track(socket, revocable));
      const listener = await listen("127.0.0.1", port, serve).catch((error) =>
        Promise.reject(networkSetupError(error)),
      );
      hostPorts.set(port, listener);
    }
  }

  const network: SandboxNetwork = {
    variables,
    forward(host, port) {
      return forwards.getOrInsertComputed(`${host} ${port}`, async () => {
        const hosts = host.endsWith("localhost") ? ["127.0.0.1", "::1"] : [host];
        const serve = (socket: Duplex): unknown => passTo(hosts, port, socket);
        return (await listen("127.0.0.1", 0, serve).catch((error) => Promise.reject(networkSetupError(error)))).port;
      });
    },
    async admit({ host, port }) {
      admitted.add(`${host} ${port}`);
      if (machine.reach === "none") await startProxy(true);
    },
    async set(setting) {
      const next = withOwn(setting === undefined ? declared.own : parse(networkField, setting, "network"));
      const lists = listsOf(next);
      if (JSON.stringify(lists) === JSON.stringify(listsOf(networks))) return;
      if (machine.reach !== "none" || modeOf(next) === "host") {
        throw new UserError("This sandbox's network cannot be changed once it has started.", {
          code: "sandbox",
          outside: "sandbox",
          fix: 'Use localSandbox or dockerSandbox, with a network other than "host".',
        });
      }
      [networks, policy] = [next, policyOf(lists)];
      for (const socket of revocable) socket.destroy();
      await applyPolicy();
    },
    takeRefusals() {
      // The host's ports cannot be seen from inside, so a try at one is known only as a refusal by the sandbox's own loopback.
      for (const port of opened?.takeRefusedHostPorts?.() ?? []) refuse({ host: "localhost", port });
      return refused.take();
    },
    takeUnrouted: watchUnrouted(machine),
    close() {
      closed = true;
      for (const listener of listeners) listener.close();
      for (const socket of [...connections, ...revocable]) socket.destroy();
      opened?.close();
    },
  };

  try {
    if (machine.reach === "none") await applyPolicy();
    return network;
  } catch (error) {
    network.close();
    throw error;
  }
}

let namespaces: Promise<typeof import("./namespace.ts") | undefined> | undefined;

async function findLoopback(machine: Machine, needed: boolean): Promise<Loopback> {
  const pid = await machine.hostPid?.();
  if (pid !== undefined) {
    // That module does not load without glibc.
    namespaces ??= import("./namespace.ts").catch(() => undefined);
    const entered = (await namespaces)?.namespaceLoopback(pid);
    if (entered) return entered;
  }
  // Sending niceeval itself to another machine takes long.
  return (await import("./relay.ts")).relayLoopback(machine, needed || machine.toolsDir !== undefined);
}

function networkSetupError(error: unknown): UserError {
  return new UserError(`The sandbox's network could not be set up: ${messageOf(error)}`, {
    code: "sandbox-image",
    outside: "sandbox",
    fix: "Its connections pass through a relay inside, which needs node. Use an image that has it.",
    cause: error,
  });
}
