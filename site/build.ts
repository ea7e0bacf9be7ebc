import { build } from "vitepress";

await build(import.meta.dirname, { base: process.argv[2] });
// Under Bun, the generator leaves something open that would keep the process alive.
process.exit(0);
