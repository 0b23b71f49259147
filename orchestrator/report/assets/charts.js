// uPlot charts that follow the theme and the width of their box.

const WHOLE_STEPS = Array.from(
  { length: 30 },
  (_, index) => [1, 2, 5][index % 3] * 10 ** Math.floor(index / 3),
);
const liveCharts = new Set();

function color(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

function axis(options = {}) {
  return {
    stroke: color("muted"),
    font: "12px system-ui, sans-serif",
    labelFont: "12px system-ui, sans-serif",
    labelSize: 18,
    grid: { stroke: color("line"), width: 1 },
    ticks: { show: false },
    ...options,
  };
}

/** An axis of durations, sizes or counts, all its ticks in one unit. */
function figureAxis(kind, options = {}) {
  const values = (_, ticks) => {
    const [scale, unit] = unitFor(kind, ticks.at(-1) ?? 0);
    return ticks.map((tick) => `${Number((tick / scale).toPrecision(6))} ${unit}`);
  };
  const powersOfTwo = kind === "bytes" ? { incrs: Array.from({ length: 50 }, (_, power) => 2 ** power) } : {};
  return axis({ values, ...powersOfTwo, ...options });
}

const yAxis = (kind) => figureAxis(kind, { size: 72 });
const xAxis = (kind, label) => figureAxis(kind, { label, space: 75, size: 30, grid: { show: false } });

/** A box that draws once it has a width. `tip(plot)` gives the lines to show at the cursor. */
function chart({ name, height = 230, tip, ...options }, data) {
  const tooltip = el(".tip", { hidden: "" });
  const box = el(".chart", { role: "img", "aria-label": name, style: { height: `${height}px` } }, tooltip);
  const showTip = (plot) => {
    const lines = plot.cursor.left >= 0 && plot.cursor.idx != null ? tip(plot) : null;
    tooltip.hidden = !lines;
    if (!lines) return;
    fill(
      tooltip,
      lines.map((line) => line && el("", line)),
    );
    const x = plot.over.offsetLeft + plot.cursor.left;
    const left = x > box.clientWidth / 2 ? x - tooltip.offsetWidth - 14 : x + 14;
    tooltip.style.left = `${Math.max(0, Math.min(left, box.clientWidth - tooltip.offsetWidth))}px`;
  };
  const settings = {
    height,
    legend: { show: false },
    padding: [18, 22, 0, 0],
    cursor: { y: false },
    ...options,
    scales: { ...options.scales, x: { time: false, ...options.scales?.x } },
    hooks: { ...options.hooks, setCursor: [showTip] },
  };
  const live = { box, plot: null };
  live.observer = new ResizeObserver(() => {
    const width = box.clientWidth;
    if (live.plot) live.plot.setSize({ width, height });
    else if (width) live.plot = new uPlot({ ...settings, width }, data, box);
  });
  live.observer.observe(box);
  liveCharts.add(live);
  return box;
}

function releaseRemovedCharts() {
  for (const live of liveCharts) {
    if (live.box.isConnected) continue;
    live.observer.disconnect();
    live.plot?.destroy();
    liveCharts.delete(live);
  }
}

/** A draw hook for vertical lines, each `{x, text?, stroke?}`. A text that would overlap is left out. */
function markers(marks) {
  return (plot) => {
    const { ctx, bbox } = plot;
    const ratio = devicePixelRatio;
    const taken = [];
    ctx.save();
    Object.assign(ctx, {
      font: `${11 * ratio}px system-ui, sans-serif`,
      textAlign: "left",
      textBaseline: "top",
    });
    ctx.lineWidth = ratio;
    ctx.setLineDash([3 * ratio, 3 * ratio]);
    for (const { x, text, stroke } of marks) {
      const at = Math.round(plot.valToPos(x, "x", true));
      if (at < bbox.left || at > bbox.left + bbox.width + 1) continue;
      ctx.strokeStyle = ctx.fillStyle = stroke ?? color("muted");
      ctx.beginPath();
      ctx.moveTo(at, bbox.top);
      ctx.lineTo(at, bbox.top + bbox.height);
      ctx.stroke();
      if (!text) continue;
      const width = ctx.measureText(text).width + 6 * ratio;
      const left = Math.min(at - 2 * ratio, ctx.canvas.width - width);
      if (taken.some(([start, end]) => left < end && left + width > start)) continue;
      taken.push([left, left + width]);
      ctx.fillText(text, left, bbox.top - 15 * ratio);
    }
    ctx.restore();
  };
}

function swatch(background) {
  return el("i.swatch", { style: { background } });
}

/** `entries` are `[text, colour]` pairs. */
function legend(entries) {
  return el(
    ".legend",
    entries.map((entry) => entry && el("span", swatch(entry[1]), entry[0])),
  );
}
