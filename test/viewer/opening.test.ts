import { expect, test } from "bun:test";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { until } from "../support/project.ts";
import { suite } from "../support/results.ts";
import { CHROMIUM } from "./engines.ts";

// It prints the page once that has nothing left to load. Its clock is virtual, and stands still during a request.
const FLAGS = [
  "--headless --dump-dom --virtual-time-budget=900 --user-data-dir=profile --no-first-run --disable-gpu --disable-quic",
  "--disable-background-networking --disable-component-update --disable-sync",
  "--host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'",
  process.getuid() === 0 ? "--no-sandbox" : "",
].join(" ");

test.skipIf(!CHROMIUM.executablePath || !Bun.which("xdg-open"))(
  "view opens the user's browser by itself, at the run that was asked for (needs the browser component)",
  async () => {
    const app = suite("ab", {
      browser: `#!/bin/sh\n${CHROMIUM.executablePath} ${FLAGS} "$1" > loading.html; mv loading.html page.html\n`,
      "page.html": "",
    });
    chmodSync(join(app.root, "browser"), 0o755);
    const [runId] = (await app.exp()).receipt.runIds;
    const { child } = app.start(["view", "--run", "latest", "--port", "0"], {
      env: { BROWSER: join(app.root, "browser") },
    });
    try {
      const [, shown] = (await until(() => app.read("page.html"))).split("<body>");
      for (const text of [runId, "2 attempts", "q/b"]) expect(shown).toContain(text);
    } finally {
      child.kill();
    }
  },
);
