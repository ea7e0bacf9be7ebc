import { useLayoutEffect, useState } from "preact/hooks";
import type { Address, Answer, DocumentName } from "../../src/viewer/documents.ts";
import { append } from "../../src/viewer/parts.ts";
import type { GivenLabel } from "../../src/viewer/review.ts";
import { embedded, isExported } from "./embedded.ts";

const POLL_MS = 1000;
/** A long document is read for this long at a time, so that the page answers in between. */
const LONGEST_READ_MS = 30;

const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

async function request<Name extends DocumentName>(path: string, options?: RequestInit): Promise<Answer<Name>> {
  try {
    const [head = "", ...parts] = (await (await fetch(`api/${path}`, options)).text()).split("\n");
    const answer = JSON.parse(head);
    let breakAt = performance.now() + LONGEST_READ_MS;
    for (const part of parts) {
      append(answer, JSON.parse(part));
      if (performance.now() < breakAt) continue;
      await sleep(0);
      breakAt = performance.now() + LONGEST_READ_MS;
    }
    return answer;
  } catch {
    return {
      error: { message: "The viewer has stopped.", fix: "Start it again with: niceeval view", code: "stopped" },
    };
  }
}

async function load<Name extends DocumentName>(address: Address<Name>): Promise<Answer<Name>> {
  if (isExported) return (await embedded(address)) as Answer<Name>;
  const [name, ...args] = address;
  return request(`${name}?${new URLSearchParams(args.map((arg) => ["arg", arg]))}`);
}

const changes = new EventTarget();
/** Known before any document is read, so that no change can fall between the two. */
const firstRevision = isExported ? undefined : load(["revision"]);

/** Adds a label to the project's, and gives the reason if that fails. */
export async function sendLabel(label: GivenLabel): Promise<Answer["error"]> {
  const { error } = await request("label", { method: "POST", body: JSON.stringify(label) });
  changes.dispatchEvent(new Event("change"));
  return error;
}

/**
 * Asks the server whether results have changed, and tells every document in view. False while it does not answer.
 * It polls, because a browser allows only six open streams to one server, and people open more tabs than that.
 */
export function useLiveUpdates(): boolean {
  const [connected, setConnected] = useState(true);
  useLayoutEffect(() => {
    async function watch(): Promise<never> {
      let seen = JSON.stringify(await firstRevision);
      for (;;) {
        await sleep(POLL_MS);
        if (document.hidden) continue;
        const now = await load(["revision"]);
        const answered = now.error?.code !== "stopped";
        setConnected(answered);
        if (answered && JSON.stringify(now) !== seen) changes.dispatchEvent(new Event("change"));
        seen = JSON.stringify(now);
      }
    }
    if (!isExported) watch();
  }, []);
  return connected;
}

/** A document, kept up to date. It is undefined while it loads, and is not asked for while an argument is undefined. */
export function useDocument<Name extends DocumentName>(
  name: Name,
  ...args: (string | undefined)[]
): Answer<Name> | undefined {
  const key = JSON.stringify([name, ...args]);
  const [latest, setLatest] = useState<{ key: string; answer: Answer<Name> }>();

  useLayoutEffect(() => {
    if (!args.every((arg) => arg !== undefined)) return;
    const state = { wanted: true, stale: false, busy: false };
    const refresh = async (): Promise<void> => {
      state.stale = true;
      if (state.busy) return;
      state.busy = true;
      await firstRevision;
      while (state.stale && state.wanted) {
        state.stale = false;
        const started = performance.now();
        const answer = await load<Name>([name, ...args]);
        if (state.wanted) setLatest({ key, answer });
        // A large document is refreshed less often, so that watching a run does not slow it.
        await sleep((performance.now() - started) * 3);
      }
      state.busy = false;
    };
    refresh();
    changes.addEventListener("change", refresh);
    return () => {
      state.wanted = false;
      changes.removeEventListener("change", refresh);
    };
  }, [key]);

  return latest?.key === key ? latest.answer : undefined;
}
