// uPlot charts that follow the theme and the width of their box.

const WHOLE_STEPS = Array.from(
  { length: 30 },
  (_, index) => [1, 2, 5][index % 3] * 10 ** Math.floor(index / 3),
);
const liveCharts = new Set();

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

/** A box that draws once it has a width. `tip(plot)` gives the lines to show at the cursor, and `pick(index)` takes a click. */
function chart({ name, height = 230, tip, pick, ...options }, data) {
  const tooltip = el(".tip", { hidden: "" });
  const box = el(pick ? ".chart.picks" : ".chart", { role: "img", "aria-label": name, style: { height: `${height}px` } }, tooltip);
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
  const zoomKey = `${stateKey(name)}.zoom`;
  const zoomable = options.cursor?.drag?.x !== false;
  let dragged = false;
  const keepZoom = (plot) => {
    const { left, width } = plot.select;
    dragged = width > 0;
    const ends = [left, left + width].map((at) => Number(plot.posToVal(at, "x").toPrecision(7)));
    if (dragged) setState(zoomKey, ends.join("_"));
    plot.setSelect({ width: 0, height: 0 }, false);
  };
  const wholeRange = (plot) => {
    const [own, ends] = [options.scales?.x?.range, [data[0][0], data[0].at(-1)]];
    return typeof own === "function" ? own(plot, ...ends) : (own ?? ends);
  };
  const range = (plot) => {
    const [low, high] = (stateOf(zoomKey) ?? "").split("_").map(Number);
    return low < high && Number.isFinite(high - low) ? [low, high] : wholeRange(plot);
  };
  const settings = {
    height,
    legend: { show: false },
    padding: [18, 22, 0, 0],
    ...options,
    cursor: { y: false, ...options.cursor, drag: { x: zoomable, setScale: false, dist: 4 } },
    scales: { ...options.scales, x: { time: false, ...options.scales?.x, ...(zoomable && data[0].length > 1 && { range }) } },
    hooks: { ...options.hooks, setCursor: [showTip], setSelect: zoomable ? [keepZoom] : [] },
  };
  const live = { box, plot: null };
  live.paint = () => {
    live.plot?.destroy();
    live.plot = box.clientWidth ? new uPlot({ ...themed(settings), width: box.clientWidth }, data, box) : null;
  };
  live.observer = new ResizeObserver(() =>
    live.plot ? live.plot.setSize({ width: box.clientWidth, height }) : live.paint(),
  );
  live.observer.observe(box);
  liveCharts.add(live);
  box.addEventListener("pointerdown", () => (dragged = false));
  box.addEventListener("dblclick", () => setState(zoomKey, null));
  const picked = () => !dragged && live.plot.cursor.idx != null && pick(live.plot.cursor.idx);
  if (pick) box.addEventListener("click", picked, { capture: true });
  return watchState(box, [zoomKey], () => {
    const [min, max] = live.plot ? range(live.plot) : [];
    live.plot?.setScale("x", { min, max });
  });
}

function repaintCharts() {
  for (const live of liveCharts) live.paint();
}

function releaseRemovedCharts() {
  for (const live of liveCharts) {
    if (live.box.isConnected) continue;
    live.observer.disconnect();
    live.plot?.destroy();
    liveCharts.delete(live);
  }
}

/** A draw hook for vertical lines, each `{x, text?, stroke?, row?}`. A text that would overlap one in its row is left out. */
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
    for (const { x, text, stroke, row = 0 } of marks) {
      const at = Math.round(plot.valToPos(x, "x", true));
      if (at < bbox.left || at > bbox.left + bbox.width + 1) continue;
      ctx.strokeStyle = ctx.fillStyle = themed(stroke) ?? color("muted");
      ctx.beginPath();
      ctx.moveTo(at, bbox.top);
      ctx.lineTo(at, bbox.top + bbox.height);
      ctx.stroke();
      if (!text) continue;
      const width = ctx.measureText(text).width + 6 * ratio;
      const left = Math.min(at - 2 * ratio, ctx.canvas.width - width);
      if (taken.some(([start, end, its]) => its === row && left < end && left + width > start)) continue;
      taken.push([left, left + width, row]);
      ctx.fillText(text, left, bbox.top - 15 * (row + 1) * ratio);
    }
    ctx.restore();
  };
}

/** With `dash`, the lengths of a line's strokes and gaps, it is a piece of that line. */
function swatch(paint, dash) {
  const background = colorNames.has(paint) ? `var(--${colorNames.get(paint)})` : paint;
  if (!dash) return el("i.swatch", { style: { background } });
  const [on, off] = dash.length ? dash : [1, 0];
  const strokes = `repeating-linear-gradient(90deg, ${background} 0 ${on}px, transparent 0 ${on + off}px)`;
  return el("i.swatch.line", { style: { background: strokes } });
}

/** `entries` are `[text, colour]`, or `[text, colour, dash]` for lines. */
function legend(entries) {
  return el(
    ".legend",
    entries.map((entry) => entry && el("span", swatch(entry[1], entry[2]), entry[0])),
  );
}
