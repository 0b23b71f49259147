// Where the memory goes: the timeline by category, its peak explained, and the plan.

const categoryKey = (name) => [words(name), categoryBackground(name)];
const categoryName = (name) => [swatch(categoryBackground(name)), words(name)];

/** The peaks that the memory pass explained, each with its name. */
function namedPeaks({ heap_peak: heap, rss_peak: rss }) {
  return [heap && { ...heap, name: "heap" }, rss && { ...rss, name: "RSS" }].filter(Boolean);
}

/** The longest phases come first, since theirs are the names to keep where two would overlap. */
function phaseMarks(phases, step) {
  return groups(phases, (phase) => phase.name)
    .map(([name, spans]) => ({ x: spans[0].start_ms, text: memoryPhaseName(name, { step }), end: spans.at(-1).end_ms }))
    .sort((a, b) => b.end - b.x - (a.end - a.x));
}

function memoryTimelineCard({ memory, step, memory_chart: { times_ms: times, series, phases } }) {
  const categories = Object.keys(series).filter((name) => series[name].some(Boolean));
  if (!categories.length) return null;
  // Each layer is the sum of those beneath it, and the highest is painted first.
  const layers = categories.map((_, top) =>
    times.map((_, index) => sum(categories.slice(0, top + 1).map((name) => series[name][index]))),
  );
  const totals = layers.at(-1);
  const highest = Math.max(...totals);
  const area = (name) => ({
    fill: (plot) => categoryPattern(plot.ctx, name),
    width: 0,
    paths: uPlot.paths.stepped({ align: 1 }),
    points: { show: false },
  });
  const peaks = namedPeaks(memory).filter((peak) => peak.time_ms != null);
  const marks = [
    ...peaks.map(({ name, bytes, time_ms }, index) => ({
      x: Math.min(Math.max(time_ms, times[0]), times.at(-1)),
      text: `peak ${name} ${size(bytes)}`,
      stroke: color("text"),
      row: index + 1,
    })),
    ...phaseMarks(phases, step),
  ];
  const options = {
    name: "Memory timeline",
    height: 290,
    padding: [18 + 15 * peaks.length, 22, 0, 0],
    series: [{}, ...categories.map(area).reverse()],
    scales: { y: { range: () => [0, highest * 1.05] } },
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
      const line = (name) => [categoryName(name), ` ${size(series[name][index])}`];
      return [
        el("strong", size(totals[index])),
        phase && memoryPhaseName(phase.name, { step }),
        ...categories.map(line).reverse(),
      ];
    },
  };
  const drawn = chart(options, [times, ...[...layers].reverse()]);
  const mapped = memory.load_mode === "mmap" && highest > memory.peak_heap_bytes;
  const caption = [
    mapped
      ? `The chart stacks the heap and the mapped files, which together reach ${size(highest)}.`
      : "The chart stacks the heap: every byte that was asked for, touched or not.",
    memory.rss_peak && "RSS counts the resident pages of the whole process, so only its peak's moment is marked.",
    "Drag to zoom, and double-click to zoom out.",
  ];
  const title = step ? `Memory timeline of loading, prefill${step.name === "decode" ? " and decode steps" : ""}` : "Memory timeline";
  return card(title, legend(categories.map(categoryKey)), drawn, note(caption.filter(Boolean).join(" ")));
}

/** One row for each category, and one column for each peak. */
function peaksTable(peaks) {
  const parts = (peak) => ({
    ...peak.categories,
    process_before_loading: peak.baseline_bytes,
    unexplained: peak.unexplained_bytes,
  });
  const largest = (name) => Math.max(...peaks.map((peak) => Math.abs(parts(peak)[name] ?? 0)));
  const onHeap = (name) => name in peaks[0].categories;
  const names = [...new Set(peaks.flatMap((peak) => Object.keys(parts(peak))))]
    .filter(largest)
    .sort((a, b) => onHeap(b) - onHeap(a) || largest(b) - largest(a));
  const column = (peak) => ({
    title: `At peak ${peak.name}`,
    value: (name) => (name ? parts(peak)[name] : peak.bytes),
    show: (bytes, name) =>
      bytes == null
        ? el("span.muted", "not heap")
        : [el(name ? "span" : "strong", size(bytes)), " ", shareBar(bytes / peak.bytes, categoryBackground(name ?? "other"))],
  });
  const category = { title: "Category", text: true, value: (name) => (name ? categoryName(name) : el("strong", "Total")) };
  return plainTable([category, ...peaks.map(column)], [...names, null]);
}

function blocksCard(peak, step) {
  const columns = [
    { title: "Block", text: true, value: (block) => [block.name, el("small", categoryName(block.category))] },
    { title: "Owner", text: true, value: (block) => block.owner ?? memoryPhaseName(block.phase ?? "", { step }) },
    { title: "Size", value: (block) => size(block.bytes) },
  ];
  return card(`Largest blocks at the ${peak.name} peak`, null, plainTable(columns, peak.blocks));
}

function peakCards({ memory, prefill, generation, step }) {
  const peaks = namedPeaks(memory);
  if (!peaks.length) return null;
  const state = memory.heap_peak?.categories.state;
  const lines = [
    state > 0 && `${generation?.kv_cache_bytes === state ? "KV cache" : "State"}: ${size(state)} allocated.`,
    prefill?.memory.inference &&
      memory.steady &&
      `Heap at most: ${size(prefill.memory.inference.peak_heap_bytes)} in prefill, ` +
        `${size(memory.steady.peak_heap_bytes)} in decode.`,
  ];
  const moment = ({ name, time_ms, phase, owner }) =>
    `Peak ${name} is reached ${time_ms == null ? "" : `at ${duration(time_ms)}, `}in ${memoryPhaseName(phase ?? "start-up", { step })}${owner ? `, in ${owner}` : ""}.`;
  const difference = peaks.length > 1 && "The heap counts bytes that were asked for. RSS counts only the pages that were touched, and adds the rest of the process.";
  const title = peaks.map(({ name, bytes }) => `Peak ${name}: ${size(bytes)}`).join(" · ");
  return [
    card(title, null, peaksTable(peaks), note(peaks.map(moment).join(" ")), [difference, ...lines].map(note)),
    el(".pair", peaks.map((peak) => blocksCard(peak, step))),
  ];
}

function planChart(arena) {
  const drawTensors = (plot) => {
    const { ctx } = plot;
    const colors = Object.fromEntries(arena.tensors.map(({ category }) => [category, null]));
    for (const category in colors) colors[category] = categoryPattern(ctx, category);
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
    const life = found && `instructions ${found.first_step} to ${found.last_step}`;
    return found && [el("strong", found.name), `${found.category}, ${size(found.bytes)}`, life];
  };
  const steps = Math.max(1, arena.steps);
  const options = {
    name: `Memory plan of arena ${arena.memory_id}`,
    series: [{}, { show: false }],
    scales: { x: { range: () => [0, steps] }, y: { range: () => [0, arena.bytes] } },
    axes: [{ ...xAxis("count", "instruction"), incrs: WHOLE_STEPS }, yAxis("bytes")],
    cursor: { x: false, y: false, drag: { x: false } },
    hooks: { draw: [drawTensors] },
    tip,
  };
  return chart(options, [
    [0, steps],
    [0, arena.bytes],
  ]);
}

function planCard({ memory, step, memory_chart: { plan } }) {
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
  const keys = legend([...categories].map(categoryKey));
  return arenas.length > 0 && card(ofStep("Memory plan", { step }), keys, arenas.map(section));
}

function memoryCards(result) {
  const charted = result.memory_chart;
  return [charted && memoryTimelineCard(result), peakCards(result), charted && planCard(result)];
}

SECTIONS.push(memoryCards);
