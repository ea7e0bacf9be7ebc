// The HTTP proxy that a sandbox's programs are pointed at. Each connection serves one destination, and after the first
// request's head its bytes pass as they are.
import type { Duplex } from "node:stream";
import { messageOf } from "../../model/errors.ts";
import { flow } from "./channels.ts";
import { secure } from "./outbound.ts";
import type { Destination } from "./policy.ts";
import { hostOf, portOf, withPort } from "./setting.ts";

const HEAD_LIMIT = 64 * 1024;

/** An open connection, to the destination itself or to the company's `proxy`. */
export interface Upstream {
  socket: Duplex;
  proxy?: URL;
}

/** Opens a connection, or says why it is not allowed. `secure` is false for plain HTTP. */
export type Dial = (destination: Destination, secure: boolean) => Promise<Upstream | { refused: string }>;

/** Passes bytes both ways until both have ended, or either breaks. */
export function splice(one: Duplex, other: Duplex): void {
  flow(one, other);
  flow(other, one);
}

/** The lines before the first empty one. What follows them is put back. */
export function readHead(stream: Duplex): Promise<string[]> {
  return new Promise((resolve, reject) => {
    let bytes = Buffer.alloc(0);
    const stop = (): unknown => stream.pause().off("data", take).off("end", cut).off("close", cut);
    function cut(): void {
      stop();
      reject(new Error("no whole HTTP head came"));
    }
    function take(chunk: Buffer): void {
      bytes = Buffer.concat([bytes, chunk]);
      const end = bytes.indexOf("\r\n\r\n");
      if (end < 0 && bytes.length > HEAD_LIMIT) cut();
      if (end < 0) return;
      stop();
      if (end + 4 < bytes.length) stream.unshift(bytes.subarray(end + 4));
      resolve(bytes.toString("latin1", 0, end).split(/\r\n|\r|\n/));
    }
    if (stream.destroyed) cut();
    else stream.on("data", take).on("end", cut).on("close", cut).resume();
  });
}

const writeHead = (stream: Duplex, lines: string[]): unknown => stream.write(`${lines.join("\r\n")}\r\n\r\n`, "latin1");

const headerOf = (lines: string[], name: string): string | undefined =>
  lines.find((line) => line.toLowerCase().startsWith(`${name}:`))?.slice(name.length + 1);

const withoutHops = (lines: string[]): string[] =>
  lines.filter((line) => !/^(connection|keep-alive|proxy-connection|proxy-authorization):/i.test(line));

function answer(client: Duplex, status: string, text: string): void {
  const body = Buffer.from(`niceeval: ${text}\n`);
  writeHead(client, [`HTTP/1.1 ${status}`, "Content-Type: text/plain", `Content-Length: ${body.length}`, CLOSE]);
  client.resume().end(body);
}

const CLOSE = "Connection: close";

function credentialsFor({ username, password }: URL): string[] {
  const pair = Buffer.from(decodeURIComponent(`${username}:${password}`));
  return username ? [`Proxy-Authorization: Basic ${pair.toString("base64")}`] : [];
}

/** Serves one connection from a sandbox. It never rejects. */
export async function serveProxy(client: Duplex, dial: Dial): Promise<void> {
  const [first = "", ...headers] = await readHead(client).catch(() => []);
  const [, method = "", target = "", version] = /^([A-Z-]+) ([!-~]+) (HTTP\/1\.[01])$/.exec(first) ?? [];
  const tunnel = method === "CONNECT";
  const url = URL.parse(tunnel ? `http://${target}` : target);
  if (!url || !/^https?:$/.test(url.protocol)) {
    return answer(
      client,
      "400 Bad Request",
      "this proxy takes CONNECT, and requests for whole http:// or https:// addresses.",
    );
  }
  const destination = { host: hostOf(url), port: portOf(url) };
  const name = withPort(destination.host, destination.port);
  let socket: Duplex | undefined;
  try {
    const upstream = await dial(destination, tunnel || url.protocol === "https:");
    // Most clients show only the status line of a refused tunnel.
    if ("refused" in upstream) return answer(client, "403 Refused by the sandbox's network setting", upstream.refused);
    ({ socket } = upstream);
    if (client.destroyed) return void socket.destroy();
    if (tunnel) return await openTunnel(client, upstream, name);
    const path = /^https?:\/\/[^/?]*(.*)/i.exec(target)?.[1]?.replace(/^(?!\/)/, "/") ?? "/";
    // BusyBox's wget says GET to a proxy even when it posts.
    const posts = headerOf(headers, "user-agent") === " Wget" && headerOf(headers, "content-length") !== undefined;
    // It also leaves TLS to the proxy, as axios does.
    if (url.protocol === "https:" && !upstream.proxy) socket = await secure(socket, destination.host);
    const line = `${posts ? "POST" : method} ${upstream.proxy ? url.origin : ""}${path} ${version}`;
    await passRequest(client, { ...upstream, socket }, [
      line,
      `Host: ${url.host}`,
      ...headers.filter((one) => !/^host:/i.test(one)),
    ]);
  } catch (error) {
    socket?.destroy();
    answer(client, "502 Bad Gateway", `could not reach ${name}: ${messageOf(error)}`);
  }
}

async function openTunnel(client: Duplex, { socket, proxy }: Upstream, name: string): Promise<void> {
  if (proxy) {
    writeHead(socket, [`CONNECT ${name} HTTP/1.1`, `Host: ${name}`, ...credentialsFor(proxy)]);
    const [status = ""] = await readHead(socket);
    if (!/^\S+ 2/.test(status)) throw new Error(`the proxy at ${proxy.host} answered ${status}`);
  }
  writeHead(client, ["HTTP/1.1 200 Connection established"]);
  splice(client, socket);
}

/** Both sides are told to close after one exchange, since the client's next request may be for another destination. */
async function passRequest(client: Duplex, { socket, proxy }: Upstream, head: string[]): Promise<void> {
  if (proxy && headerOf(head, "transfer-encoding")) {
    socket.destroy();
    return answer(client, "411 Length Required", "behind a proxy, a plain HTTP request needs a Content-Length.");
  }
  const connection = headerOf(head, "upgrade") && !proxy ? "Connection: Upgrade" : CLOSE;
  writeHead(socket, [...withoutHops(head), connection, ...(proxy ? credentialsFor(proxy) : [])]);
  if (proxy) passBody(client, socket, Number(headerOf(head, "content-length")) || 0);
  else flow(client, socket);
  for (;;) {
    const lines = await readHead(socket);
    const status = Number(lines[0]?.split(" ")[1]);
    writeHead(client, status < 200 ? lines : [...withoutHops(lines), CLOSE]);
    if (status === 101 || !(status < 200)) return flow(socket, client);
  }
}

/** A company's proxy would serve a second request to any destination, so nothing after the first one's body reaches it. */
function passBody(client: Duplex, socket: Duplex, length: number): void {
  let left = Math.max(0, length);
  socket.on("drain", () => client.resume());
  client.on("close", () => socket.destroy());
  client.on("data", (chunk: Buffer) => {
    const piece = chunk.subarray(0, left);
    left -= piece.length;
    if (piece.length > 0 && !socket.write(piece)) client.pause();
  });
  client.resume();
}
