// Where the memory goes: the timeline by category, its peak explained, and the plan.

const categoryColor = (category) => color(category) || color("other");

/** The longest phases come first, since theirs are the names to keep where two would overlap. */
function phaseMarks(phases) {
  return groups(phases, (phase) => phase.name)
    .map(([name, spans]) => ({ x: spans[0].start_ms, text: words(name), end: spans.at(-1).end_ms }))
    .sort((a, b) => b.end - b.x - (a.end - a.x));
}

function memoryTimelineCard({ memory_chart: { times_ms: times, series, phases } }) {
  const categories = Object.keys(series).filter((name) => series[name].some(Boolean));
  if (!categories.length) return null;
  // Each layer is the sum of those beneath it, and the highest is painted first.
  const layers = categories.map((_, top) =>
    times.map((_, index) => sum(categories.slice(0, top + 1).map((name) => series[name][index]))),
  );
  const totals = layers.at(-1);
  const peak = totals.indexOf(Math.max(...totals));
  const area = (name) => ({
    fill: categoryColor(name),
    width: 0,
    paths: uPlot.paths.stepped({ align: 1 }),
    points: { show: false },
  });
  const marks = [
    { x: times[peak], text: `peak ${size(totals[peak])}`, stroke: color("text") },
    ...phaseMarks(phases),
  ];
  const options = {
    name: "Memory timeline",
    height: 260,
    series: [{}, ...categories.map(area).reverse()],
    scales: { y: { range: () => [0, totals[peak] * 1.05] } },
    axes: [xAxis("ms"), yAxis("bytes")],
    cursor: { y: false, points: { show: false } },
    hooks: { draw: [markers(marks)] },
    tip: (plot) => {
      const time = plot.posToVal(plot.cursor.left, "x");
      const index = Math.max(
        0,
        times.findLastIndex((start) => start <= time),
      );
      const phase = phases.findLast(({ start_ms }) => start_ms <= time);
      const line = (name) => [swatch(categoryColor(name)), `${name} ${size(series[name][index])}`];
      return [
        el("strong", size(totals[index])),
        phase && words(phase.name),
        ...categories.map(line).reverse(),
      ];
    },
  };
  const keys = legend(categories.map((name) => [name, categoryColor(name)]));
  const drawn = chart(options, [times, ...[...layers].reverse()]);
  return card("Memory timeline", keys, drawn, note("Drag to zoom, and double-click to zoom out."));
}

function peakCards({ memory, prefill, generation }) {
  const peak = memory.rss_peak ?? memory.heap_peak;
  if (!peak) return null;
  const parts = [
    ...Object.entries(peak.categories).sort((a, b) => b[1] - a[1]),
    ["process before loading", peak.baseline_bytes],
    ["unexplained", peak.unexplained_bytes],
  ].filter(([, bytes]) => bytes);
  const categories = plainTable(
    [
      { title: "Category", text: true, value: ([name]) => words(name) },
      { title: "Size", value: ([, bytes]) => size(bytes) },
      { title: "Share", value: ([name, bytes]) => shareBar(bytes / peak.bytes, categoryColor(name)) },
    ],
    parts,
  );
  const owner = (block) => block.owner ?? words(block.phase ?? "");
  const blocks = plainTable(
    [
      { title: "Block", text: true, value: (block) => [swatch(categoryColor(block.category)), block.name] },
      { title: "Owner", text: true, value: owner },
      { title: "Size", value: (block) => size(block.bytes) },
    ],
    peak.blocks,
  );
  const state = memory.heap_peak?.categories.state;
  const lines = [
    state > 0 && `${generation?.kv_cache_bytes === state ? "KV cache" : "State"}: ${size(state)} allocated.`,
    prefill?.memory.inference &&
      memory.steady &&
      `Heap at most: ${size(prefill.memory.inference.peak_heap_bytes)} in prefill, ` +
        `${size(memory.steady.peak_heap_bytes)} in decode.`,
  ];
  const moment = `Reached in ${words(peak.phase)}${peak.owner ? `, in ${peak.owner}` : ""}.`;
  const title = `Peak ${memory.rss_peak ? "RSS" : "heap"}: ${size(peak.bytes)}`;
  return el(
    ".pair",
    card(title, null, categories, note(moment), lines.map(note)),
    card("Largest blocks at the peak", null, blocks),
  );
}

function planChart(arena) {
  const drawTensors = (plot) => {
    const { ctx } = plot;
    const colors = Object.fromEntries(arena.tensors.map(({ category }) => [category, null]));
    for (const category in colors) colors[category] = categoryColor(category);
    ctx.save();
    ctx.strokeStyle = color("card");
    for (const tensor of arena.tensors) {
      const [left, right] = [tensor.first_step, tensor.last_step + 1].map((step) =>
        plot.valToPos(step, "x", true),
      );
      const [bottom, top] = [tensor.offset, tensor.offset + tensor.bytes].map((at) =>
        plot.valToPos(at, "y", true),
      );
      const box = [left, top, Math.max(1, right - left), Math.max(1, bottom - top)];
      ctx.fillStyle = colors[tensor.category];
      ctx.fillRect(...box);
      if (box[2] > 4 && box[3] > 4) ctx.strokeRect(...box);
    }
    ctx.restore();
  };
  const tip = (plot) => {
    const step = Math.floor(plot.posToVal(plot.cursor.left, "x"));
    const offset = plot.posToVal(plot.cursor.top, "y");
    const found = arena.tensors.find(
      (t) => t.first_step <= step && step <= t.last_step && t.offset <= offset && offset < t.offset + t.bytes,
    );
    const life = found && `steps ${found.first_step} to ${found.last_step}`;
    return found && [el("strong", found.name), `${found.category}, ${size(found.bytes)}`, life];
  };
  const steps = Math.max(1, arena.steps);
  const options = {
    name: `Memory plan of arena ${arena.memory_id}`,
    series: [{}, { show: false }],
    scales: { x: { range: () => [0, steps] }, y: { range: () => [0, arena.bytes] } },
    axes: [{ ...xAxis("count", "step"), incrs: WHOLE_STEPS }, yAxis("bytes")],
    cursor: { x: false, y: false, drag: { x: false } },
    hooks: { draw: [drawTensors] },
    tip,
  };
  return chart(options, [
    [0, steps],
    [0, arena.bytes],
  ]);
}

function planCard({ memory, memory_chart: { plan } }) {
  const arenas = plan.filter((arena) => arena.tensors.length);
  const section = (arena) => {
    const bound = memory.arenas?.find(({ memory_id }) => memory_id === arena.memory_id);
    const caption = [
      `Arena ${arena.memory_id}: ${size(arena.bytes)}, each tensor at its offset while it lives.`,
      bound &&
        `At most ${size(bound.lower_bound_bytes)} is live at once, so ${size(bound.waste_bytes)} is waste.`,
      arena.omitted && `${plural(arena.omitted, "smaller tensor")} not drawn.`,
    ];
    return [planChart(arena), note(caption.filter(Boolean).join(" "))];
  };
  const categories = new Set(arenas.flatMap((arena) => arena.tensors.map(({ category }) => category)));
  const keys = legend([...categories].map((name) => [name, categoryColor(name)]));
  return arenas.length > 0 && card("Memory plan", keys, arenas.map(section));
}

function memoryCards(result) {
  const charted = result.memory_chart;
  return [charted && memoryTimelineCard(result), peakCards(result), charted && planCard(result)];
}

SECTIONS.push(memoryCards);
