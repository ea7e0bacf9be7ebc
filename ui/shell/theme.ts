const KEY = "niceeval.theme";
const root = document.documentElement;

/** Storage throws in a sandboxed frame, which is how some CI systems show an exported page. */
function withStorage(use: (storage: Storage) => void): void {
  try {
    use(localStorage);
  } catch {}
}

export function restoreTheme(): void {
  withStorage((storage) => {
    root.dataset.theme = storage.getItem(KEY) ?? "";
  });
}

export function toggleTheme(): void {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  const theme = dark ? "light" : "dark";
  root.dataset.theme = theme;
  withStorage((storage) => storage.setItem(KEY, theme));
}
