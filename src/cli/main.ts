#!/usr/bin/env -S bun --no-install --no-env-file
import { EXECUTOR_ARGUMENT } from "../model/protocol.ts";

if (process.argv[2] === EXECUTOR_ARGUMENT) await import("../executor/main.ts");
else await import("./program.ts");
