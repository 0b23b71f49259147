// A result's headline figures, and its latency as a distribution and over time.

/** Why the figure at a dotted path is null; a reason may be given for any of its parents. */
function whyMissing(result, path) {
  const reason = Object.entries(result.unmeasured).find(([key]) => `${path}.`.startsWith(`${key}.`));
  return reason?.[1] ?? "not measured";
}

function tiles(result) {
  const { latency_ms: latency, memory } = result;
  const interval = ({ ci95, median }) => ci95 && `95%: ${durationRange(ci95, median)}`;
  const tile = (title, path, show, caption, value = path.split(".").reduce((at, key) => at?.[key], result)) =>
    el(
      ".tile",
      el("small", title),
      el("strong", show(value)),
      el("small", value == null ? whyMissing(result, path) : caption),
    );
  const heap = memory.peak_heap_bytes != null ? `heap ${size(memory.peak_heap_bytes)}` : "in the timing pass";
  const ipc = result.counters.ipc != null ? `, IPC ${significant(result.counters.ipc)}` : "";
  const [call, generates] = [callName(result), isLanguageModel(result)];
  const ofCall = generates ? `, ${call}` : "";
  const cold = result.cold_start_ms;
  return el(
    ".tiles",
    tile(`Median latency${ofCall}`, "latency_ms.median", duration, interval(latency)),
    tile(`p99 latency${ofCall}`, "latency_ms.p99", duration, `p90 ${duration(latency.p90)}`),
    tile("Load", "load_ms.median", duration, interval(result.load_ms), result.figures.load_ms),
    tile(`First ${call}`, "first_inference_ms.median", duration, interval(result.first_inference_ms)),
    result.settings.passes.includes("cold") &&
      tile(`Cold start${generates ? ", to the first token" : ""}`, "cold_start_ms.median", duration, cold && interval(cold)),
    tile("Peak RSS", "memory.peak_rss_bytes", size, heap, result.figures.peak_rss_bytes),
    result.model_bytes != null && tile("Model size", "model_bytes", size, "the .pte and any .ptd files"),
    result.counters.instructions != null &&
      tile("Instructions", "counters.instructions", quantity, `per ${stepName(result)}${ipc}`),
  );
}

const ofA = (call) => (call === "inference" ? "" : ` of one ${call}`);

function distributionCard({ histogram, latency_ms: latency }, call) {
  const { edges_ms: edges, counts, beyond, logarithmic } = histogram;
  const place = logarithmic ? Math.log10 : (ms) => ms;
  const middles = counts.map((_, bin) => (place(edges[bin]) + place(edges[bin + 1])) / 2);
  const logTicks = { values: (_, ticks) => ticks.map((tick) => duration(10 ** tick)) };
  const latencyAxis = logarithmic
    ? { ...xAxis("ms", "latency, log scale"), ...logTicks }
    : xAxis("ms", "latency");
  const marks = ["median", "p90", "p99"].map((text) => ({
    x: place(latency[text]),
    text,
    stroke: color("text"),
  }));
  const bars = {
    fill: color("accent"),
    width: 0,
    paths: uPlot.paths.bars({ size: [0.88] }),
    points: { show: false },
  };
  const options = {
    name: "Latency distribution",
    series: [{}, bars],
    scales: {
      x: { range: () => [edges[0], edges.at(-1)].map(place) },
      y: { range: (_, low, high) => [0, high * 1.05] },
    },
    axes: [latencyAxis, figureAxis("count", { size: 48, incrs: WHOLE_STEPS })],
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    hooks: { draw: [markers(marks)] },
    tip: ({ cursor: { idx } }) => [
      el("strong", plural(counts[idx], call)),
      durationRange([edges[idx], edges[idx + 1]], edges[idx]),
    ],
  };
  const tail = beyond ? ` Not drawn: ${beyond} slower, up to ${duration(latency.max)}.` : "";
  const launches = `${latency.launches} ${latency.launches === 1 ? "launch" : "launches"}`;
  const caption = `${plural(sum(counts) + beyond, call)} in ${launches}.${tail}`;
  return card(`Latency distribution${ofA(call)}`, null, chart(options, [middles, counts]), note(caption));
}

/** The device is read before and after a launch, so those readings go to its first and last points. */
function temperaturesAt(times, launches) {
  const temperatures = times.map(() => null);
  for (const { start_ms, end_ms, temperatures_c } of launches) {
    temperatures[times.findIndex((time) => time >= start_ms)] = temperatures_c[0];
    temperatures[times.findLastIndex((time) => time <= end_ms)] = temperatures_c[1];
  }
  return temperatures;
}

function overTimeCard({ over_time: { points, launches, group } }, call) {
  const [times, medians, least, most] = [0, 1, 2, 3].map((column) => points.map((point) => point[column]));
  const temperatures = temperaturesAt(times, launches);
  const hasHeat = temperatures.some((celsius) => celsius != null);
  const [accent, heat] = [color("accent"), color("heat")];
  const edge = { width: 0, points: { show: false } };
  // A few stalls may leave the top, or they would flatten everything else.
  const usual = [...medians].sort((a, b) => a - b)[Math.ceil(0.95 * (medians.length - 1))];
  const ceiling = Math.min(Math.max(...most), 1.5 * usual);
  const heatAxis = { scale: "heat", side: 1, size: 52, stroke: heat, grid: { show: false }, show: hasHeat };
  const options = {
    name: "Latency over time",
    series: [
      {},
      { stroke: accent, width: 1.25, points: { show: points.length <= 60, size: 5, fill: accent } },
      edge,
      edge,
      { scale: "heat", stroke: heat, width: 1.5, dash: [2, 3], spanGaps: true, show: hasHeat, points: { show: false } },
    ],
    bands: [{ series: [3, 2], fill: `${accent}30` }],
    scales: {
      y: { range: (_, low) => uPlot.rangeNum(low, ceiling, 0.1, true) },
      heat: { range: (_, low, high) => [Math.floor(low - 2), Math.ceil(high + 2)] },
    },
    axes: [
      xAxis("ms", `time in ${call}s, launches end to end`),
      yAxis("ms"),
      axis({ ...heatAxis, values: (_, ticks) => ticks.map((tick) => `${tick} °C`) }),
    ],
    cursor: { y: false, points: { show: false } },
    hooks: {
      drawAxes: [markers(launches.slice(1).map(({ start_ms }) => ({ x: start_ms, stroke: color("other") })))],
    },
    tip: ({ cursor: { idx } }) => {
      const launch = launches.findIndex(({ end_ms }) => times[idx] <= end_ms);
      const readings = launches[launch]?.temperatures_c.filter((celsius) => celsius != null) ?? [];
      return [
        el("strong", duration(medians[idx])),
        group > 1 && durationRange([least[idx], most[idx]], medians[idx]),
        `launch ${launch + 1}`,
        readings.map((celsius) => `${celsius.toFixed(1)} °C`).join(" → ") || null,
      ];
    },
  };
  const keys = legend([["latency", accent, []], hasHeat && ["hottest sensor", heat, [2, 3]]]);
  const caption = [
    group > 1 && `Median and range of every ${group} ${call}s.`,
    "Dashes divide launches.",
    !hasHeat && "The device reports no temperature.",
  ];
  const drawn = chart(options, [times, medians, least, most, temperatures]);
  return card(`Latency${ofA(call)} over time`, keys, drawn, note(caption.filter(Boolean).join(" ")));
}

function latencyCards(result) {
  return result.histogram && el(".pair", distributionCard(result, callName(result)), overTimeCard(result, callName(result)));
}

SECTIONS.push(latencyCards);
