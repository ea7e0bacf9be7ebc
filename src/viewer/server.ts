import { randomBytes, timingSafeEqual } from "node:crypto";
import { Hono } from "hono";
import { secureHeaders } from "hono/secure-headers";
import { messageOf, UserError } from "../model/errors.ts";
import { mask } from "../secrets/mask.ts";
import { answer, DOCUMENTS, type DocumentName, orReason, requireLabelsRoot } from "./documents.ts";
import { pageHtml } from "./page.ts";
import { split } from "./parts.ts";
import { addLabel } from "./review.ts";
import type { Subject } from "./subject.ts";

export const DEFAULT_PORT = 4590;

/** Any port will do, since an SSH tunnel or a container may change it. */
const LOOPBACK_HOST = /^(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$/i;

function startsWith(path: string, secret: string): boolean {
  const [given, wanted] = [Buffer.from(path.slice(0, secret.length)), Buffer.from(secret)];
  return given.length === wanted.length && timingSafeEqual(given, wanted);
}

/**
 * Everything lies below `/TOKEN/`. Any program on this machine can reach the port, the agent under test too, and the
 * viewer shows hidden tests and solutions. A cookie would not do, since browsers send those to every port of a host.
 */
function application(subject: Subject, page: string, token: string): Hono {
  const app = new Hono();
  app.use(secureHeaders());
  // A site that points its own name at 127.0.0.1 would otherwise be allowed to read the results.
  app.use(async (c, next) => {
    if (!LOOPBACK_HOST.test(c.req.header("host") ?? ""))
      return c.text("Open the viewer at 127.0.0.1 or localhost.", 403);
    c.header("Cache-Control", "no-store");
    if (!startsWith(c.req.path, `/${token}`)) {
      return c.text(
        "Open the whole address that `niceeval view` printed. It holds a token, which is new each time.",
        403,
      );
    }
    return next();
  });
  app.get(`/${token}`, (c) => c.redirect(`${token}/`));
  app.get(`/${token}/`, (c) => {
    subject.definitions?.forget();
    return c.html(page);
  });
  for (const name of Object.keys(DOCUMENTS) as DocumentName[]) {
    app.get(`/${token}/api/${name}`, async (c) => {
      const given = await answer(subject, [name, ...(c.req.queries("arg") ?? [])]);
      const lines = split(given).map((part) => JSON.stringify(part));
      return c.body(lines.join("\n"), given.error ? 404 : 200, { "Content-Type": "application/jsonl" });
    });
  }
  app.post(`/${token}/api/label`, async (c) => {
    const body: unknown = await c.req.json().catch(() => undefined);
    const given = await orReason(() => subject.withStore((store) => addLabel(requireLabelsRoot(subject), store, body)));
    return Response.json(given, { status: given.error ? 400 : 200 });
  });
  app.onError((error, c) => {
    const fix = "This is a fault in niceeval. Please report it.";
    return c.json({ error: { message: mask(messageOf(error)), fix } }, 500);
  });
  return app;
}

/** Serves on loopback, and gives the address. Without a port it takes the usual one, or any that is free. */
export async function serve(subject: Subject, port?: number): Promise<string> {
  const token = randomBytes(16).toHex();
  const { fetch } = application(subject, await pageHtml("'self'"), token);
  const listen = (port: number): string => {
    const server = Bun.serve({
      hostname: "127.0.0.1",
      port,
      idleTimeout: 0,
      development: false,
      reusePort: false,
      fetch,
    });
    return `${server.url}${token}/`;
  };
  try {
    return listen(port ?? DEFAULT_PORT);
  } catch (error) {
    if (port === undefined) return listen(0);
    throw new UserError(`The viewer cannot listen on port ${port}: ${messageOf(error)}`, {
      fix: "Name another with --port, or leave that out to be given a free one.",
    });
  }
}
