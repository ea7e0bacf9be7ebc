import { afterAll } from "bun:test";
import { removeProjects } from "./project.ts";

afterAll(removeProjects, 120_000);
