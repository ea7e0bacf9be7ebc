import type { Server } from "bun";
import { Hono } from "hono";
import { secureHeaders } from "hono/secure-headers";
import { messageOf, UserError } from "../model/errors.ts";
import { mask } from "../secrets/mask.ts";
import { answer, DOCUMENTS, type DocumentName } from "./documents.ts";
import { pageHtml } from "./page.ts";
import type { Subject } from "./subject.ts";

export const DEFAULT_PORT = 4590;

/** Any port will do, since an SSH tunnel or a container may change it. */
const LOOPBACK_HOST = /^(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$/i;

function application(subject: Subject, page: string): Hono {
  const app = new Hono();
  app.use(secureHeaders());
  // A site that points its own name at 127.0.0.1 would otherwise be allowed to read the results.
  app.use(async (c, next) => {
    if (!LOOPBACK_HOST.test(c.req.header("host") ?? ""))
      return c.text("Open the viewer at 127.0.0.1 or localhost.", 403);
    c.header("Cache-Control", "no-store");
    return next();
  });
  app.get("/", (c) => {
    subject.definitions?.forget();
    return c.html(page);
  });
  for (const name of Object.keys(DOCUMENTS) as DocumentName[]) {
    app.get(`/api/${name}`, async (c) => {
      const given = await answer(subject, [name, ...(c.req.queries("arg") ?? [])]);
      return Response.json(given, { status: given.error ? 404 : 200 });
    });
  }
  app.onError((error, c) => {
    const fix = "This is a fault in niceeval. Please report it.";
    return c.json({ error: { message: mask(messageOf(error)), fix } }, 500);
  });
  return app;
}

/** Serves on loopback. Without a port it takes the usual one, or any that is free. */
export async function serve(subject: Subject, port?: number): Promise<Server<undefined>> {
  const { fetch } = application(subject, await pageHtml("'self'"));
  const listen = (port: number): Server<undefined> =>
    Bun.serve({ hostname: "127.0.0.1", port, idleTimeout: 0, development: false, reusePort: false, fetch });
  try {
    return listen(port ?? DEFAULT_PORT);
  } catch (error) {
    if (port === undefined) return listen(0);
    throw new UserError(`The viewer cannot listen on port ${port}: ${messageOf(error)}`, {
      fix: "Name another with --port, or leave that out to be given a free one.",
    });
  }
}
