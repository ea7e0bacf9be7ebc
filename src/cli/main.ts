#!/usr/bin/env -S bun --no-install --no-env-file
import { expectShortRun } from "../platform/tuning.ts";
import { EXECUTOR_ARGUMENT } from "../protocol/messages.ts";

const [, , command] = process.argv;
if (command === "exp" || command === EXECUTOR_ARGUMENT) expectShortRun(command === "exp" ? "supervisor" : "executor");
if (command === "exp" || command === "list") (await import("../runner/pool/spawn.ts")).spawnEarly();
await (command === EXECUTOR_ARGUMENT ? import("../executor/main.ts") : import("./program.ts"));
