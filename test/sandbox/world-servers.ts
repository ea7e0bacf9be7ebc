// The servers of one machine of the world in world.ts. Each request is written to the log as `machine host/path`.
import { appendFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { connect } from "node:net";

const [machine, folder] = process.argv.slice(2);
const log = (line) => appendFileSync(`${folder}/log`, `${line}\n`);

async function fetch(asked) {
  const { host, pathname } = new URL(asked.url);
  log(`${machine} ${host}${pathname}`);
  if (pathname === "/") return new Response(`${machine}\n`);
  if (pathname === "/echo") return new Response(await asked.bytes());
  if (pathname === "/endless") {
    return new Response(async function* () {
      for (;;) yield await Bun.sleep(20).then(() => "more\n");
    });
  }
  const file = Bun.file(`${folder}/www${pathname}${pathname.endsWith("/") ? "index.html" : ""}`);
  return (await file.exists()) ? new Response(file) : new Response("", { status: 404 });
}

const tls = { cert: Bun.file(`${folder}/server.pem`), key: Bun.file(`${folder}/server.key`) };
for (const port of [80, 443, 5432])
  Bun.serve({ hostname: "0.0.0.0", port, fetch, tls: port === 443 ? tls : undefined });

// A company's proxy. It resolves every name to its own machine, and wants a password.
const admits = ({ headers, method, url }) => {
  log(`proxy ${method} ${url}`);
  return headers["proxy-authorization"] === `Basic ${btoa("me:p@ss")}`;
};
createServer((asked, answer) => {
  if (!admits(asked)) return answer.writeHead(407).end();
  const { pathname: path, host } = new URL(asked.url);
  const onward = request({ host: "127.0.0.1", path, method: asked.method, headers: { host } });
  asked.pipe(onward).on("response", (got) => got.pipe(answer));
})
  .on("connect", (asked, socket) => {
    if (!admits(asked)) return socket.end("HTTP/1.1 407 No\r\n\r\n");
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    const onward = connect(Number(asked.url.split(":").at(-1)), "127.0.0.1").on("error", () => socket.destroy());
    socket
      .on("error", () => onward.destroy())
      .pipe(onward)
      .pipe(socket);
  })
  .listen(3128, "0.0.0.0", () => console.log("up"));

process.stdin.on("end", () => process.exit()).resume();
