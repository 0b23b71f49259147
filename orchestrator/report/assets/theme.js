// The theme. CSS follows it by itself; a canvas holds its colours, so each is traced back to its name.

const colorNames = new Map();
const TILE = 8;
// Lines over a category's colour, as [x0, y0, x1, y1] in a tile, tell it apart where colours do not.
const HATCHES = {
  delegate: [[0, 8, 8, 0]],
  activation: [[0, 0, 8, 8]],
  input: [[0, 4, 8, 4]],
  temporary: [[4, 0, 4, 8]],
  state: [
    [0, 8, 8, 0],
    [0, 0, 8, 8],
  ],
  runtime: [[3, 4, 5, 4]],
  idle_arena: [
    [0, 4, 8, 4],
    [4, 0, 4, 8],
  ],
};
const hatchImages = new Map();

function color(name) {
  const value = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  if (value) colorNames.set(value, name);
  return value;
}

/** Options in which each colour from `color`, with or without an opacity after it, is the present theme's. */
function themed(value) {
  if (Array.isArray(value)) return value.map(themed);
  if (value?.constructor === Object)
    return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, themed(part)]));
  const name = typeof value === "string" && colorNames.get(value.slice(0, 7));
  return name ? color(name) + value.slice(7) : value;
}

function hatchTile(category, background, ratio) {
  const tile = el("canvas", { width: Math.round(TILE * ratio), height: Math.round(TILE * ratio) });
  const pen = tile.getContext("2d");
  pen.scale(tile.width / TILE, tile.width / TILE);
  Object.assign(pen, { fillStyle: background, strokeStyle: "#0007" });
  pen.fillRect(0, 0, TILE, TILE);
  for (const [x0, y0, x1, y1] of HATCHES[category] ?? []) {
    pen.moveTo(x0, y0);
    pen.lineTo(x1, y1);
  }
  pen.stroke();
  return tile;
}

function categoryPattern(pen, category) {
  return pen.createPattern(
    hatchTile(category, color(category) || color("other"), devicePixelRatio),
    "repeat",
  );
}

/** The same look as a CSS background. */
function categoryBackground(category) {
  if (!hatchImages.has(category)) hatchImages.set(category, hatchTile(category, "#0000", 2).toDataURL());
  return `url(${hatchImages.get(category)}) center / ${TILE}px var(--${category}, var(--other))`;
}

function themeButton() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement;
  const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : system.matches);
  const onclick = () => setState("theme", isDark() ? "light" : "dark");
  const button = el("button.quiet", { onclick, "aria-label": "Switch between light and dark" }, "◐ Theme");
  system.addEventListener("change", repaintCharts);
  return watchState(button, ["theme"], (theme) => {
    root.dataset.theme = ["light", "dark"].includes(theme) ? theme : "";
    repaintCharts();
  });
}
