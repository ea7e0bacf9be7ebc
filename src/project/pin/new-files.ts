// Nothing says who made a file that appears during a run. One that an agent could take as input must count, since a
// person may have added it.
import { posix } from "node:path";
import { isSource } from "./file-kinds.ts";
import type { Pin } from "./pin.ts";

/**
 * Gives a test of whether a new file may be an input. It may be if `inputs` names it, if it lies in or below a folder
 * of pinned files, or if it is at the top of the project and is code or Markdown.
 */
export function inputsAmong(pins: readonly Pin[]): (path: string) => boolean {
  // In CI, nobody is there to add one.
  if (process.env.CI && !/^(false|0)$/i.test(process.env.CI)) return () => false;
  let topFolders: Set<string> | undefined;
  return (path) => {
    if (pins.some((pin) => pin.adds(path))) return true;
    if (!path.includes("/")) return isSource(path) || /\.mdx?$/.test(path);
    topFolders ??= new Set(pins.flatMap(({ files }) => [...files.hashes().keys().filter(isContent).map(topFolderOf)]));
    return topFolders.has(topFolderOf(path));
  };
}

const topFolderOf = (path: string): string => path.slice(0, path.indexOf("/") + 1);

/** An empty folder for outputs is often kept in git by such a file. */
const isContent = (path: string): boolean => !/^\.(git)?keep$/.test(posix.basename(path));
