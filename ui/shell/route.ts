import { useEffect, useState } from "preact/hooks";

/** `#/runs/01J…?q=refund` is the page `runs`, about that id. It lies in the hash so that an exported file has URLs too. */
export interface Route {
  page: string;
  id: string;
  params: URLSearchParams;
}

type Params = Record<string, string | undefined>;

function currentRoute(): Route {
  const [, page = "", id = "", query = ""] = location.hash.match(/^#\/([^/?]*)\/?([^?]*)\??(.*)$/) ?? [];
  // Unlike decodeURIComponent, this does not throw on a mistyped escape.
  const decoded = new URLSearchParams(`id=${id}`).get("id") ?? "";
  return { page: page || "experiments", id: decoded, params: new URLSearchParams(query) };
}

export function href(page: string, id = "", params: Params = {}): string {
  const query = new URLSearchParams(Object.entries(params).filter((entry): entry is [string, string] => !!entry[1]));
  const path = encodeURIComponent(id.toWellFormed()).replaceAll("%2F", "/").replaceAll("%40", "@");
  return `#/${page}${path && `/${path}`}${query.size > 0 ? `?${query}` : ""}`;
}

/** The current view, with some parameters changed. */
export function hrefWith(changes: Params): string {
  const { page, id, params } = currentRoute();
  return href(page, id, { ...Object.fromEntries(params), ...changes });
}

/** Changes the URL without a step in the history, so that Back does not replay each letter of a search. */
export function setParams(changes: Params): void {
  history.replaceState(history.state, "", hrefWith(changes));
  dispatchEvent(new HashChangeEvent("hashchange"));
}

export function useRoute(): Route {
  const [, setHash] = useState(location.hash);
  useEffect(() => {
    const update = (): void => setHash(location.hash);
    addEventListener("hashchange", update);
    update();
    return () => removeEventListener("hashchange", update);
  }, []);
  return currentRoute();
}

/** Writes what a page chose by default into its URL, so that the page stays the same when new results come. */
export function usePinned(chosen: Params): void {
  const { page } = useRoute();
  useEffect(() => {
    const now = currentRoute();
    const lacking = Object.entries(chosen).filter(([name, value]) => value && !now.params.get(name));
    if (now.page === page && lacking.length > 0) setParams(Object.fromEntries(lacking));
  });
}

/** One parameter of the URL, or an empty string. */
export function useParam(name: string): string {
  return useRoute().params.get(name) ?? "";
}
