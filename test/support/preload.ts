import { afterAll } from "bun:test";
import { removeProjects } from "./project.ts";

// Under --parallel this runs after each file, so what several files use must be a `sharedProject`.
afterAll(removeProjects, 120_000);
