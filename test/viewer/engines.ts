// The browsers that the viewer is tested in, as they are installed on this machine.
import { chromium, firefox } from "playwright-core";

const firstOnPath = (...names) => names.map((name) => Bun.which(name)).find(Boolean);

/** Firefox calls its maker's services by itself. With no name look-ups at all, any that is missed here goes nowhere. */
const NO_BACKGROUND_NETWORKING = {
  "network.dns.disabled": true,
  "network.trr.mode": 5,
  "network.proxy.type": 0,
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
  "dom.push.connection.enabled": false,
  "browser.region.network.url": "",
  "browser.region.update.enabled": false,
  "browser.topsites.contile.enabled": false,
  "extensions.blocklist.enabled": false,
  "extensions.systemAddon.update.enabled": false,
  "services.settings.server": "data:,#remote-settings-dummy/v1",
};

export const CHROMIUM = {
  name: "Chromium",
  executablePath: firstOnPath("chromium", "chromium-browser", "google-chrome"),
  launch: () => chromium.launch({ executablePath: CHROMIUM.executablePath, args: ["--disable-gpu"] }),
};

export const FIREFOX = {
  name: "Firefox",
  executablePath: firstOnPath("firefox-esr", "firefox"),
  // This channel drives a stock Firefox, through WebDriver BiDi.
  launch: () =>
    firefox.launch({
      channel: "moz-firefox",
      executablePath: FIREFOX.executablePath,
      firefoxUserPrefs: NO_BACKGROUND_NETWORKING,
      // A release build ignores `services.settings.server` without this.
      env: { ...process.env, MOZ_REMOTE_SETTINGS_DEVTOOLS: "1" },
    }),
};
