#!/usr/bin/env node
import { fileURLToPath } from "node:url";
import { runBun } from "./run-bun.js";

const own = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

// As the binary does, it ignores the project's bunfig.toml and leaves `.env` to niceeval.
runBun([
  "--no-install",
  "--no-env-file",
  `--config=${own("bunfig.toml")}`,
  own("src/cli/main.ts"),
  ...process.argv.slice(2),
]);
