import { resolve } from "node:path";
import { type Command, InvalidArgumentError, Option } from "commander";
import { UserError } from "../model/errors.ts";
import { writeWhole } from "../platform/whole-file.ts";
import { resultsRoot } from "../project/root.ts";
import { harmless } from "../report/text.ts";
import { storePath } from "../store/db/store.ts";
import { requireRuns } from "../store/read/runs.ts";
import { prepareFirstScreen } from "../viewer/documents.ts";
import { exportPage } from "../viewer/export-page.ts";
import { DEFAULT_PORT, serve } from "../viewer/server.ts";
import { filesSubject, projectSubject, runsAlone } from "../viewer/subject.ts";

interface Flags {
  run?: string;
  port?: number;
  open: boolean;
  out?: string;
}

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("A port is a whole number from 0 to 65535.");
}

function openBrowser(url: string): void {
  const openers: Partial<Record<NodeJS.Platform, string[]>> = { darwin: ["open"], win32: ["cmd", "/c", "start", ""] };
  try {
    // Detached, or Ctrl-C here would close a browser that this started.
    Bun.spawn([...(openers[process.platform] ?? ["xdg-open"]), url], {
      stdio: ["ignore", "ignore", "ignore"],
      detached: true,
    }).unref();
  } catch {
    // There is no desktop, and the address has been printed.
  }
}

export function declare(command: Command): void {
  command
    .argument("[files...]", "exported results to view, instead of the project's")
    .option("--run <id>", "open at this run: latest, or the start of its id. With --out, write this run alone")
    .option("--port <number>", `listen on this port (default: ${DEFAULT_PORT}, or any that is free)`, parsePort)
    .option("--no-open", "print the address without opening a browser")
    .addOption(
      new Option("--out <file>", "write one HTML page that works offline, and serve nothing").conflicts("port"),
    )
    .action(async (files: string[], { run, port, open, out }: Flags) => {
      const subject = files.length > 0 ? filesSubject(files) : projectSubject({ live: out === undefined });
      for (const { message, fix } of subject.unreadable) console.error(harmless(`warning: ${message}\n${fix}`));
      const runs = run === undefined ? [] : await subject.withStore((store) => requireRuns(store, run));
      const [first, another] = runs;
      const start = another ? "#/runs" : first ? `#/runs/${encodeURIComponent(first.header.id)}` : "";

      if (out === undefined) {
        const url = `${await serve(subject, port)}${start}`;
        console.log(`The viewer is at ${url}\nStop it with Ctrl-C.`);
        if (open) openBrowser(url);
        if (start === "") prepareFirstScreen(subject);
        return;
      }
      if (resolve(out).startsWith(storePath(resultsRoot())) || files.some((file) => resolve(file) === resolve(out))) {
        throw new UserError(`--out ${out} would overwrite the results that it shows.`, { fix: "Name an .html file." });
      }
      const parts = await exportPage(first ? await runsAlone(subject, runs) : subject, start);
      writeWhole(out, (write) => parts.forEach(write));
      console.error(`Wrote ${out}`);
    });
}
