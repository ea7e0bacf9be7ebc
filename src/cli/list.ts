import type { Command } from "commander";
import { requireProjectRoot } from "../project/root.ts";
import { listDocument, listLines } from "../report/list.ts";
import { listProject } from "../runner/pool/load.ts";
import { pageWidth } from "./print.ts";

export function declare(command: Command): void {
  command.option("--json", "print one JSON document").action(async ({ json }: { json?: boolean }) => {
    const catalog = await listProject(requireProjectRoot());
    const document = listDocument(catalog);
    console.log(json ? JSON.stringify(document) : listLines(document, pageWidth()).join("\n"));
    if (catalog.evals.some(({ broken }) => broken)) process.exitCode = 2;
  });
}
