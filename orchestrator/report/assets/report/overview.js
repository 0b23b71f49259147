// Models by devices, for one metric. With one device the checks are columns, and with more they join the cells.

function overviewCell({ result, index }, metric, largest, checks) {
  const value = result.figures[metric.name];
  const interval = figureRange(metric.unit, result.intervals[metric.name], value);
  const link = placeLink(
    result.id,
    el(
      "",
      (value != null || result.status === "ok") && el("strong", figure(metric.unit, value)),
      interval && el("small", interval),
      result.status !== "ok" && el("strong.toned.bad", "failed"),
      result.warnings > 0 && el("small.toned.warn", plural(result.warnings, "warning")),
    ),
    el("span.track", el("span", { style: { width: `${(100 * (value ?? 0)) / (largest || 1)}%` } })),
    checks.map(([title, texts]) => texts[index] && el("small", `${title}: `, checkText(texts[index]))),
  );
  link.className = "cell";
  link.dataset.id = result.id;
  return link;
}

function checkText(text) {
  return text === "broken" ? el("span.toned.bad", text) : text;
}

function overviewTable(metric) {
  const entries = DATA.results.map((result, index) => ({ result, index }));
  const devices = [...new Set(DATA.results.map((result) => result.device))];
  const largest = Math.max(...DATA.results.map((result) => result.figures[metric.name] ?? 0));
  const [axes, checks] = [DATA.axes, DATA.checks].map(Object.entries);
  const [columns, inCells] = devices.length > 1 ? [[], checks] : [checks, []];
  const row = ([label, own]) => {
    const text = ([title, texts]) => el("td.fact", { "data-title": title }, checkText(texts[own[0].index]));
    const cells = (device) =>
      own
        .filter(({ result }) => result.device === device)
        .map((one) => overviewCell(one, metric, largest, inCells));
    return el(
      "tr",
      el("th", { scope: "row" }, axes.length > 0 ? own[0].result.model : label),
      axes.map(text),
      devices.map((device) =>
        el("td.figures", { "data-title": devices.length > 1 && device }, cells(device)),
      ),
      columns.map(text),
    );
  };
  const heading = ([title]) => el("th.fact", title);
  const head = el(
    "tr",
    el("th", "Model"),
    axes.map(heading),
    devices.map((device) => el("th", device)),
    columns.map(heading),
  );
  const rows = groups(entries, ({ result }) => result.label).map(row);
  return el("table.matrix.wide", el("thead", head), el("tbody", rows));
}

function overviewCard(afterDraw) {
  const metrics = DATA.metrics.filter(
    (metric, index) => index === 0 || DATA.results.some((result) => metric.name in result.figures),
  );
  const box = el(".scroll");
  watchState(box, ["metric"], (name) => {
    fill(box, overviewTable(metrics.find((metric) => metric.name === name) ?? metrics[0]));
    afterDraw();
  });
  const options = metrics.map((metric) => [metric.name, metric.title]);
  const standing =
    "Standing" in DATA.checks &&
    "A tie was not shown to be worse than the best. No other result beats an unbeaten one on both time and peak RSS.";
  return card(
    "Overview",
    stateChooser("Metric", "metric", options),
    box,
    [standing, ...DATA.caveats].map(note),
  );
}
