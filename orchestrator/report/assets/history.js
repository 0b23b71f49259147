// The history page: one figure of one branch, a chart for each model and device, with its steps marked.

const RUNS = new Map(DATA.runs.map((run) => [run.run_id, run]));
const view = { branch: DATA.branch, metric: DATA.series[0]?.metric };
const body = el(".stack");

const seriesName = (series) => `${series.label} on ${series.device}`;
const runOf = (point) => RUNS.get(point.runs.at(-1));
const pointName = (point) => point.commit?.slice(0, 7) ?? runOf(point).created.slice(5, 16).replace("T", " ");

function levelsOf({ points, steps }) {
  const level = (index) => steps.findLast((step) => step.point <= index)?.after ?? steps[0]?.before ?? null;
  return points.map((_, index) => level(index));
}

function seriesCard(series) {
  const { points, steps, unit } = series;
  const values = points.map((point) => point.value);
  const marks = steps.map(({ point, ratio, worse }) => ({
    x: point - 0.5,
    text: change(ratio),
    stroke: color(worse ? "bad" : "good"),
  }));
  const accent = color("accent");
  const names = (_, ticks) => ticks.map((tick) => (points[tick] ? pointName(points[tick]) : ""));
  const options = {
    name: `${series.title} of ${seriesName(series)}`,
    series: [
      {},
      {
        stroke: color("other"),
        width: 1.5,
        paths: uPlot.paths.stepped({ align: 1 }),
        points: { show: false },
      },
      { stroke: accent, width: 1.5, points: { show: points.length <= 80, size: 5, fill: accent } },
    ],
    scales: {
      x: { range: (_, low, high) => [low - 0.5, high + 0.5] },
      y: { range: () => [Math.min(...values) * 0.96, Math.max(...values) * 1.04 || 1] },
    },
    axes: [
      axis({ values: names, incrs: WHOLE_STEPS, space: 85, size: 30, grid: { show: false } }),
      yAxis(unit),
    ],
    hooks: { draw: [markers(marks)] },
    tip: ({ cursor: { idx } }) => {
      const run = runOf(points[idx]);
      const repeats = points[idx].runs.length > 1 && `median of ${points[idx].runs.length} runs`;
      const commit = `${pointName(points[idx])} ${run.subject ?? ""}`;
      return [el("strong", figure(unit, values[idx])), commit, utcTime(run.created), repeats];
    },
  };
  const drawn = chart(options, [points.map((_, index) => index), levelsOf(series), values]);
  return card(seriesName(series), el("strong", figure(unit, values.at(-1))), drawn);
}

function stepsCard(series) {
  const steps = series.flatMap((one) =>
    one.steps.map((step) => ({ ...step, of: one, at: one.points[step.point] })),
  );
  const commit = ({ at }) => [el("code", pointName(at)), el("small", runOf(at).subject)];
  const columns = [
    { title: "Figure", text: true, value: ({ of }) => [of.title, el("small", seriesName(of))] },
    { title: "First seen at", text: true, value: commit },
    { title: "Change", value: ({ ratio, worse }) => el(`span.badge${worse ? ".bad" : ".good"}`, change(ratio)) },
    { title: "Before", value: (step) => figure(step.of.unit, step.before) },
    { title: "After", value: (step) => figure(step.of.unit, step.after) },
  ];
  return card(
    "Steps",
    null,
    steps.length ? plainTable(columns, steps) : note("No figure has moved to a new level."),
    DATA.notes.filter(({ branch }) => branch === view.branch).map(({ text }) => note(text)),
  );
}

function runsCard(runs) {
  const outcome = (failed, run) =>
    failed ? el("span.toned.bad", `${failed} of ${run.results} failed`) : `${run.results} ok`;
  const commit = (hash, run) => [
    hash && el("code", hash.slice(0, 8) + (run.dirty ? "+" : "")),
    el("small", run.subject),
  ];
  const columns = [
    {
      title: "Run",
      text: true,
      value: (run) => run.created,
      show: (time, run) => [utcTime(time), el("small", run.url)],
    },
    { title: "Commit", text: true, value: (run) => run.commit, show: commit },
    {
      title: "CI job",
      text: true,
      value: (run) => run.ci?.job,
      show: (job, run) => webLink(run.ci?.url, job),
    },
    { title: "Results", value: (run) => run.failed, show: outcome },
  ];
  return card("Runs", null, sortableTable(columns, runs, columns[0]));
}

function drawBranch() {
  const series = DATA.series.filter(({ branch }) => branch === view.branch);
  fill(
    body,
    el(".pair", series.filter(({ metric }) => metric === view.metric).map(seriesCard)),
    stepsCard(series),
    runsCard(DATA.runs.filter(({ branch }) => branch === view.branch)),
  );
  releaseRemovedCharts();
}

function drawHistory() {
  const choose = (key) => (value) => {
    view[key] = value;
    drawBranch();
  };
  const branches = new Map(DATA.runs.map(({ branch }) => [branch, branch ?? "no branch"]));
  const metrics = new Map(DATA.series.map(({ metric, title }) => [metric, title]));
  const tools = el(
    ".tools",
    chooser("Branch", [...branches], choose("branch"), view.branch),
    chooser("Metric", [...metrics], choose("metric"), view.metric),
  );
  const facts = [DATA.url, plural(DATA.runs.length, "run")];
  fill(document.body, el("main", masthead("History", facts, drawBranch), tools, body));
  drawBranch();
}

drawHistory();
