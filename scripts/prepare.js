// Run after an install and before `npm pack`, also in npm's own clone of a git URL, where no Bun is on PATH.
import { runBun } from "../bin/run-bun.js";

runBun(["scripts/types/generate.ts"]);
