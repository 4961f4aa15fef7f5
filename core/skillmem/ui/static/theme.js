// Light, dark, or as the system has it.

const THEMES = ["auto", "light", "dark"];

export function offerThemes(button) {
  const show = (theme) => {
    document.documentElement.dataset.theme = theme;
    button.textContent = `Theme: ${theme}`;
  };
  show(THEMES.find((theme) => theme === localStorage.getItem("theme")) ?? "auto");
  button.addEventListener("click", () => {
    const next = THEMES[(THEMES.indexOf(document.documentElement.dataset.theme) + 1) % THEMES.length];
    localStorage.setItem("theme", next);
    show(next);
  });
}
