/** As in `.gitignore`: a pattern with no inner slash matches at any depth, and a folder stands for all that is in it. */
export function matcher(patterns: readonly string[]): (path: string) => boolean {
  const globs = patterns.flatMap((given) => {
    const pattern = given.replace(/\/+$/, "");
    const whole = pattern.includes("/") ? pattern.replace(/^\.?\//, "") : `**/${pattern}`;
    // A leading `!` would turn the whole glob round.
    return [whole, `${whole}/**`].map((glob) => new Bun.Glob(glob.replace(/^!/, "\\!")));
  });
  return (path) => globs.some((glob) => glob.match(path));
}
