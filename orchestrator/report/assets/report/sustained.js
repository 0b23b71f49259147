// A long run: throughput by window, with the temperature and the clocks on the same time axis.

const SLOWING_CAUSES = { heat: "Heat", clock_cap: "A clock cap", other_load: "Other load" };

/** Each entry is `[title, value, caption]`. */
function figureTiles(entries) {
  const tile = ([title, value, caption]) =>
    el(".tile", el("small", title), el("strong", value), el("small", caption));
  return el(".tiles", entries.filter(Boolean).map(tile));
}

function sustainedChart({ windows, per, slowed_after_s: slowed }) {
  const lines = [
    { key: "throughput", title: "Throughput", unit: `${per}s/s`, stroke: color("accent"), width: 2 },
    { key: "temperature_c", title: "Hottest sensor", unit: "°C", stroke: color("heat"), dash: [2, 3] },
    { key: "clock_mhz", title: "Fastest clock", unit: "MHz", stroke: color("activation"), dash: [10, 3] },
    { key: "clock_limit_mhz", title: "Clock limit", unit: "MHz", stroke: color("other"), dash: [4, 4] },
  ].filter(({ key }) => windows.some((one) => one[key] != null));
  const units = [...new Set(lines.map(({ unit }) => unit))];
  const fromZero = { range: (_plot, _low, high) => [0, high * 1.1 || 1] };
  const side = (unit, index) =>
    axis({ scale: unit, label: unit, size: 56, ...(index && { side: 1, grid: { show: false } }) });
  const options = {
    name: "Throughput, temperature and clocks over time",
    height: 260,
    series: [
      {},
      ...lines.map(({ unit, stroke, dash, width = 1.5 }) => ({ scale: unit, stroke, dash, width })),
    ],
    scales: {
      x: { range: [0, windows.at(-1).end_s] },
      ...Object.fromEntries(units.map((unit) => [unit, unit === "°C" ? {} : fromZero])),
    },
    axes: [xAxis("s", "time under load"), ...units.map(side)],
    hooks: { draw: [markers(slowed == null ? [] : [{ x: slowed, text: "slowed" }])] },
    tip: ({ cursor: { idx } }) => {
      const one = windows[idx];
      return [
        el("strong", figureRange("s", [one.start_s, one.end_s], 1)),
        ...lines.map(
          ({ key, title, unit }) => one[key] != null && `${title}: ${significant(one[key])} ${unit}`,
        ),
        one.thermal_status != null && `Thermal status: ${one.thermal_status}`,
        one.other_load_cores != null && `Other load: ${one.other_load_cores.toFixed(1)} cores`,
        one.missed_share != null && `Missed frames: ${percent(one.missed_share)}`,
      ];
    },
  };
  const times = windows.map((one) => (one.start_s + one.end_s) / 2);
  return [
    chart(options, [times, ...lines.map(({ key }) => windows.map((one) => one[key]))]),
    legend(lines.map(({ title, stroke, dash = [] }) => [title, stroke, dash])),
  ];
}

function sustainedCard(result) {
  const { sustained } = result;
  if (!sustained) return null;
  const { paced, cause, stability, slowed_after_s: slowed } = sustained;
  const length = `${figure("s", sustained.duration_s)}${sustained.complete ? "" : ", cut short"}`;
  const missing = (key) => whyMissing(result, `sustained.${key}`);
  return card(
    "Sustained load",
    null,
    figureTiles([
      ["Best rate", figure("1/s", sustained.best_per_s), `${sustained.per}s`],
      ["Settled rate", figure("1/s", sustained.settled_per_s), `after ${length}`],
      ["Stability", figure("share", stability), stability ? "settled over best" : missing("stability")],
      ["Slowed after", figure("s", slowed), cause ? SLOWING_CAUSES[cause] : missing("slowed_after_s")],
      paced && ["Missed frames", figure("share", paced.missed_share), `of ${plural(paced.frames, "frame")}`],
      paced && ["Paced latency", duration(paced.latency_ms), `p99 ${duration(paced.latency_p99_ms)}`],
    ]),
    sustainedChart(sustained),
    cause && note(`${SLOWING_CAUSES[cause] ?? "Nothing seen"} explains the fall: ${sustained.evidence}.`),
  );
}

SECTIONS.push(sustainedCard);
