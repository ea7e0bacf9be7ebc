// The evals as the project defines them today, which includes those that have never run.
import { isUtf8 } from "node:buffer";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { basename, join, posix } from "node:path";
import { messageOf, UserError } from "../model/errors.ts";
import type { EvalEntry } from "../model/run.ts";
import { mask } from "../secrets/mask.ts";

export interface Problem {
  message: string;
  fix?: string;
}

export interface Definition extends EvalEntry {
  /** A fixture's PROMPT.md. */
  prompt: string | null;
  /** The eval's file, then a fixture's other files. One that is binary or large has no text. */
  files: { path: string; text: string | null }[];
}

export interface Listing {
  evals: EvalEntry[];
  /** Why some or all are missing. */
  problems: Problem[];
}

export interface Definitions {
  list(): Promise<Listing>;
  open(evalId: string): Promise<Definition | null>;
  /** Why an eval that has results cannot be run today. Null when it can. */
  absence(evalId: string): Promise<Problem | null>;
  /** Makes the next call load the project again. */
  forget(): void;
  /** Does so once for each run, since a run is what follows an edit. */
  noteRun(runId: string | undefined): void;
}

const MOST_FILES = 200;
const LARGEST_FILE_BYTES = 256 * 1024;

/** `broken` has the problems by the id of the eval, or of the whole file. It is missing if the project does not load. */
type Loaded = Listing & { broken?: Map<string, Problem> };

async function listEvals(root: string): Promise<Loaded> {
  try {
    const { listProject } = await import("../runner/pool/load.ts");
    const { evals } = await listProject(root);
    const broken = new Map<string, Problem>();
    for (const { id, file, broken: fault } of evals) {
      if (fault) broken.set(id, { message: `${file} does not load: ${fault.message}`, fix: fault.fix });
    }
    const entries = evals.map(({ id, file, description, tags }) => ({ id, file, description, tags }));
    return { evals: entries, problems: [...broken.values()], broken };
  } catch (error) {
    const message = `The project does not load, so only evals with results are listed. ${mask(messageOf(error))}`;
    return { evals: [], problems: [{ message, fix: error instanceof UserError ? error.fix : undefined }] };
  }
}

/** Links and dot files are left out: a page may be shared, and they are where other people's secrets tend to be. */
function* filesIn(root: string, folder: string): Generator<string> {
  const entries = readdirSync(join(root, folder), { withFileTypes: true });
  for (const entry of entries.sort((a, b) => a.name.localeCompare(b.name))) {
    if (entry.name.startsWith(".") || entry.name === "node_modules") continue;
    if (entry.isFile()) yield `${folder}/${entry.name}`;
    else if (entry.isDirectory()) yield* filesIn(root, `${folder}/${entry.name}`);
  }
}

function textOf(path: string): string | null {
  if (statSync(path).size > LARGEST_FILE_BYTES) return null;
  const bytes = readFileSync(path);
  return isUtf8(bytes) ? mask(bytes.toString()) : null;
}

function definitionOf(root: string, entry: EvalEntry, evalFiles: Map<string, string | null>): Definition | null {
  const folder = posix.dirname(entry.file);
  const read = (path: string): string | null => textOf(join(root, path));
  try {
    const others = /^eval\.\w+$/.test(basename(entry.file)) ? [...filesIn(root, folder).take(MOST_FILES)] : [];
    const files = [
      { path: entry.file, text: evalFiles.getOrInsertComputed(entry.file, read) },
      ...others.flatMap((path) => (path === entry.file ? [] : { path, text: read(path) })),
    ];
    return { ...entry, prompt: files.find(({ path }) => path === `${folder}/PROMPT.md`)?.text ?? null, files };
  } catch {
    // It was moved or deleted after it was listed. What was stored with its results is shown instead.
    return null;
  }
}

/** The project's code is run only when something first asks. */
export function projectDefinitions(root: string): Definitions {
  let loading: Promise<Loaded & { byId: Map<string, EvalEntry> }> | undefined;
  // One file may define thousands of evals.
  const evalFiles = new Map<string, string | null>();
  function load(): NonNullable<typeof loading> {
    loading ??= listEvals(root).then((all) => ({ ...all, byId: new Map(all.evals.map((entry) => [entry.id, entry])) }));
    return loading;
  }
  let newestRun: string | undefined;
  function forget(): void {
    loading = undefined;
    evalFiles.clear();
  }
  return {
    list: () => load().then(({ evals, problems }) => ({ evals, problems })),
    async open(evalId) {
      const entry = (await load()).byId.get(evalId);
      return entry ? definitionOf(root, entry, evalFiles) : null;
    },
    async absence(evalId) {
      const { byId, broken, problems } = await load();
      if (!broken) return problems[0] ?? null;
      const [, problem] = [...broken].find(([id]) => `${evalId}/`.startsWith(`${id}/`)) ?? [];
      const deleted = { message: "This eval is no longer in the project.", fix: "Its source is shown as it last ran." };
      return problem ?? (byId.has(evalId) ? null : deleted);
    },
    forget,
    noteRun(runId) {
      if (runId !== newestRun) forget();
      newestRun = runId;
    },
  };
}
