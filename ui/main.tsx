import { render } from "preact";
import { App } from "./shell/app.tsx";
import { embeddedStart, isExported } from "./shell/embedded.ts";
import { onKey } from "./shell/keys.ts";
import { rememberPlaces } from "./shell/place.ts";
import { restoreTheme } from "./shell/theme.ts";

async function start(): Promise<void> {
  restoreTheme();
  rememberPlaces();
  addEventListener("keydown", onKey);
  const first = isExported && !location.hash && (await embeddedStart());
  if (first) location.replace(first);
  render(<App />, document.body.appendChild(document.createElement("div")));
}

start();
