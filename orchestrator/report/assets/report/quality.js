// How right a result is on the user's samples, which modules spoil it, and quality against time for a sweep.

const QUALITY_NAMES = ["kl_divergence", "perplexity", "agreement", "accuracy", "sqnr_db", "cosine"];
const QUALITY_REFERENCES = { eager: "eager PyTorch", file: "the file's outputs", base: "the base" };

const metricNamed = (name) => DATA.metrics.find((metric) => metric.name === name);

/** A similarity or a perplexity differs from its rivals' only in the fourth digit. */
function qualityFigure(unit, value) {
  return unit === "ratio" && value != null ? significant(value, 4) : figure(unit, value);
}

function qualityTile(quality, name) {
  const { title, unit } = metricNamed(name);
  const [value, bounds, own] = [quality[name], quality.ci95[name], quality[`reference_${name}`]];
  const spread = bounds
    ? `95%: ${bounds.map((bound) => qualityFigure(unit, bound)).join(" to ")}`
    : "one sample";
  const caption = own == null ? spread : `${spread}; the reference has ${qualityFigure(unit, own)}`;
  return value != null && [title[0].toUpperCase() + title.slice(1), qualityFigure(unit, value), caption];
}

function worstSamplesTable({ worst_figures: samples }) {
  const columns = QUALITY_NAMES.filter((name) => samples.some((sample) => sample[name] != null))
    .map(metricNamed)
    .map(({ name, title, unit }) => ({ title, value: (sample) => qualityFigure(unit, sample[name]) }));
  const index = { title: "Worst samples", value: (sample) => `index ${sample.index}`, text: true };
  return samples.length > 0 && plainTable([index, ...columns], samples);
}

function harmTable(modules) {
  const alone = (row) =>
    row.kl_divergence == null ? figure("dB", row.sqnr_db) : `KL ${figure("nats", row.kl_divergence)}`;
  const columns = [
    { title: "Most harmful modules", value: (row) => row.module || "(the model itself)", text: true },
    { title: "Share of the harm", value: (row) => percent(row.harm) },
    { title: "With it alone quantized", value: alone },
    { title: "Time", value: (row) => duration(row.ms) },
  ];
  return plainTable(columns, modules.slice(0, 12));
}

function qualityCard(result) {
  const { quality } = result;
  if (quality === undefined) return null;
  if (!quality) return card("Quality", null, note(prose(whyMissing(result, "quality"))));
  const counted = quality.tokens
    ? `${plural(quality.tokens, "token")} in ${plural(quality.samples, "passage")}`
    : plural(quality.samples, "sample");
  const against = quality.reference ? `against ${QUALITY_REFERENCES[quality.reference]}` : "no reference";
  return card(
    "Quality",
    null,
    note(`${counted}, ${against}. The intervals are over those.`),
    figureTiles(QUALITY_NAMES.map((name) => qualityTile(quality, name))),
    worstSamplesTable(quality),
    quality.by_module?.length > 0 && harmTable(quality.by_module),
    note(quality.first_difference?.text),
    quality.advice && [el("p", quality.advice.text), quality.advice.flag && copyable(quality.advice.flag)],
  );
}

/** Draws each result as a numbered dot, with its interval as a line through it. */
function drawTradeOff(points) {
  return (plot) => {
    const { ctx } = plot;
    const ratio = devicePixelRatio;
    ctx.save();
    ctx.font = `${12 * ratio}px system-ui, sans-serif`;
    ctx.textAlign = "left";
    ctx.lineWidth = 1.5 * ratio;
    for (const { time, value, bounds, number, broken } of points) {
      const x = plot.valToPos(time, "x", true);
      const [y, low, high] = [value, ...bounds].map((one) => plot.valToPos(one, "y", true));
      ctx.strokeStyle = color(broken ? "heat" : "accent");
      ctx.fillStyle = ctx.strokeStyle;
      ctx.beginPath();
      ctx.moveTo(x, low);
      ctx.lineTo(x, high);
      ctx.stroke();
      ctx.beginPath();
      ctx.arc(x, y, 4.5 * ratio, 0, 2 * Math.PI);
      ctx.fill();
      ctx.fillText(number, x + 8 * ratio, y);
    }
    ctx.restore();
  };
}

function tradeOffChart(results, speed, metric) {
  const points = results
    .filter((result) => metric.name in result.figures)
    .sort((one, other) => one.figures[speed.name] - other.figures[speed.name])
    .map((result, index) => {
      const value = result.figures[metric.name];
      const bounds = result.intervals[metric.name] ?? [value, value];
      const broken = result.status !== "ok" || result.budgets.some((budget) => budget.broken);
      return { result, value, bounds, broken, number: index + 1, time: result.figures[speed.name] };
    });
  const ends = points.flatMap((point) => point.bounds);
  const [low, high] = [Math.min(...ends), Math.max(...ends)];
  const room = (high - low || Math.abs(high) || 1) * 0.08;
  const described = ({ value, time }) =>
    `${qualityFigure(metric.unit, value)} at ${figure(speed.unit, time)}`;
  const options = {
    name: `${metric.title} against ${speed.title}`,
    tip: ({ cursor }) => [resultName(points[cursor.idx].result), described(points[cursor.idx])],
    cursor: { drag: { x: false } },
    scales: { x: { range: [0, points.at(-1).time * 1.1] }, y: { range: [low - room, high + room] } },
    axes: [xAxis(speed.unit, speed.title), yAxis(metric.unit)],
    series: [{}, { paths: () => null, points: { show: false } }],
    hooks: { draw: [drawTradeOff(points)] },
  };
  const named = (point) =>
    el("li", resultLink(point.result), `: ${described(point)}`, point.broken && " (does not qualify)");
  return [
    chart(options, [points.map((point) => point.time), points.map((point) => point.value)]),
    el("ol", points.map(named)),
  ];
}

/** For the overview. Null unless several results have both a quality and a speed. */
function tradeOffCard() {
  const rated = DATA.results.filter((result) => QUALITY_NAMES.some((name) => name in result.figures));
  const timed = (name) => rated.filter((result) => name in result.figures);
  const speed = metricNamed(timed("decode_tokens_per_s").length > 1 ? "decode_tokens_per_s" : "latency_ms");
  const results = timed(speed.name);
  if (results.length < 2) return null;
  const metrics = QUALITY_NAMES.filter((name) => results.some((result) => name in result.figures)).map(
    metricNamed,
  );
  const box = el(".stack");
  watchState(box, ["quality"], (name) => {
    fill(box, tradeOffChart(results, speed, metrics.find((metric) => metric.name === name) ?? metrics[0]));
  });
  const options = metrics.map((metric) => [metric.name, metric.title]);
  return card(
    `Quality against ${speed.title}`,
    stateChooser("Quality", "quality", options),
    box,
    note("Each line is a 95% interval over the samples."),
  );
}

SECTIONS.push(qualityCard);
