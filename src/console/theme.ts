const THEME = "hopmq-theme";

export const SYSTEM_IS_DARK = matchMedia("(prefers-color-scheme: dark)");

/** Until the reader chooses, the page follows the system. */
export function restoreTheme(): void {
  const chosen = localStorage.getItem(THEME);
  if (chosen) document.documentElement.dataset.theme = chosen;
}

export function isDark(): boolean {
  const { theme } = document.documentElement.dataset;
  return theme ? theme === "dark" : SYSTEM_IS_DARK.matches;
}

export function switchTheme(): void {
  localStorage.setItem(THEME, isDark() ? "light" : "dark");
  restoreTheme();
}
