// What a file's name suggests about who writes it.

export const isLog = (path: string): boolean => /\.(log|out|pid|tmp)$/.test(path);

/** Code and settings. */
export const isSource = (path: string): boolean =>
  /\.([cm]?[jt]sx?|py|go|rs|rb|java|sh|sql|prompt|j2|ya?ml|toml)$/.test(path);

/** It may be a prompt that a person writes, or a report that a run does. */
export const isProse = (path: string): boolean => /\.(mdx?|txt)$/.test(path);

/** The same for files whose names differ only in a time or a random id, as those of traces do. */
export function withoutIds(path: string): string {
  return path.replace(/[\da-f][\da-fTZ:_.-]{4,}[\da-fZ](?=\W|_|$)/g, (id) => (/\d/.test(id) ? "*" : id));
}
