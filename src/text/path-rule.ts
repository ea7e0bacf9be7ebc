/** The fix for an error about a path that an eval named. */
export const PATH_RULE: string =
  "A path that starts with ./ or ../ is relative to the eval file, and any other to the project root.";
