// The history page: one figure of one branch, a chart for each model and device, with its steps marked.

const RUNS = new Map(DATA.runs.map((run) => [run.run_id, run]));
const branchName = ({ branch }) => branch ?? "no branch";
const BRANCHES = [...new Set(DATA.runs.map(branchName))].map((name) => [name, name]);
const METRICS = [...new Map(DATA.series.map(({ metric, title }) => [metric, title]))];
const runBox = el(".stack", { tabindex: -1 });
let goTo;

const seriesName = (series) => `${series.label} on ${series.device}`;
const runName = (run) =>
  run.commit ? run.commit.slice(0, 7) + (run.dirty ? "+" : "") : run.created.slice(5, 16).replace("T", " ");
const runButton = (run, text = runName(run)) => el("button.link", { onclick: () => goTo(run.run_id, true) }, text);
const movesOf = ({ steps, unconfirmed }) => [...steps, ...(unconfirmed ? [{ ...unconfirmed, unconfirmed: true }] : [])];
const moveText = ({ ratio, worse, unconfirmed }) =>
  `${change(ratio)} ${worse ? "worse" : "better"}${unconfirmed ? ", unconfirmed" : ""}`;

/** A series' runs in order: each with its `point`, `value` and `level`, or failed and with its `error`. */
function slotsOf({ points, gaps, steps }) {
  const level = (index) => steps.findLast((step) => step.point <= index)?.after ?? steps[0]?.before ?? null;
  const failed = gaps.map(({ point, run, error }) => ({ at: point - 0.5, run: RUNS.get(run), error, failed: true }));
  const measured = points.map(({ runs, value }, at) => ({ at, run: RUNS.get(runs.at(-1)), value, level: level(at) }));
  return [...failed, ...measured].sort((a, b) => a.at - b.at);
}

const slotText = ({ failed, value }, unit) => (failed ? el("span.toned.bad", "failed") : figure(unit, value));

function seriesChart(series, slots) {
  const values = series.points.map((point) => point.value);
  const moves = movesOf(series).map((move) => ({
    x: slots.findIndex(({ at }) => at === move.point) - 0.5,
    text: moveText(move),
    stroke: color(move.worse ? "bad" : "good"),
    row: series.gaps.length ? 1 : 0,
  }));
  const failures = slots.flatMap(({ failed }, x) => (failed ? [{ x, text: "failed", stroke: color("bad") }] : []));
  const accent = color("accent");
  const names = (_, ticks) => ticks.map((tick) => (slots[tick] ? runName(slots[tick].run) : ""));
  // A point between two gaps has no line, so a series with gaps always shows its points.
  const dots = { show: slots.length <= 80 || failures.length > 0, size: 5, fill: accent };
  const options = {
    name: `${series.title} of ${seriesName(series)}`,
    padding: [failures.length ? 33 : 18, 22, 0, 0],
    series: [
      {},
      { stroke: color("other"), width: 1.5, paths: uPlot.paths.stepped({ align: 1 }), points: { show: false } },
      { stroke: accent, width: 1.5, points: dots },
    ],
    scales: {
      x: { range: (_, low, high) => [low - 0.5, high + 0.5] },
      y: { range: () => [Math.min(...values) * 0.96, Math.max(...values) * 1.04 || 1] },
    },
    axes: [axis({ values: names, incrs: WHOLE_STEPS, space: 85, size: 30, grid: { show: false } }), yAxis(series.unit)],
    hooks: { draw: [markers([...moves.reverse(), ...failures])] },
    tip: ({ cursor: { idx } }) => {
      const { run, error } = slots[idx];
      return [el("strong", slotText(slots[idx], series.unit)), error, `${runName(run)} ${run.subject ?? ""}`, utcTime(run.created)];
    },
    pick: (index) => goTo(slots[index].run.run_id, true),
  };
  const column = (key) => slots.map((slot) => slot[key] ?? null);
  return chart(options, [slots.map((_, index) => index), column("level"), column("value")]);
}

/** Drawn when it is opened, since a long history has many rows for each chart. */
function valuesTable(series, slots) {
  const columns = [
    { title: "Run", text: true, value: ({ run }) => [runButton(run), el("small", utcTime(run.created))] },
    { title: series.title, value: (slot) => slotText(slot, series.unit) },
  ];
  const key = `values.${seriesName(series)}`;
  const box = el(".values");
  const onclick = (event) => {
    event.preventDefault();
    setState(key, details.open ? null : "1");
  };
  const details = el("details", el("summary", { onclick }, "Values as a table"), box);
  return watchState(details, [key], (open) => {
    details.open = open != null;
    if (details.open && !box.firstChild) fill(box, plainTable(columns, [...slots].reverse()));
  });
}

function seriesCard(series) {
  const slots = slotsOf(series);
  const gaps = series.gaps.length > 0 && `${seriesName(series)} failed in ${plural(series.gaps.length, "run")}, shown as gaps.`;
  const newest = el("strong", slotText(slots.at(-1), series.unit));
  return card(seriesName(series), newest, seriesChart(series, slots), note(gaps), valuesTable(series, slots));
}

function stepEntry(step) {
  const [good, bad] = [step.last_good, step.first_bad].map((id) => RUNS.get(id));
  const place = (run) => [runButton(run), el("small", run.subject)];
  const columns = [
    { title: "Figure", text: true, value: ({ of }) => [of.title, el("small", seriesName(of))] },
    { title: "Last seen before", text: true, value: () => place(good) },
    { title: "First seen at", text: true, value: () => place(bad) },
    { title: "Change", value: () => el(`span.badge${step.unconfirmed ? ".warn" : step.worse ? ".bad" : ".good"}`, moveText(step)) },
    { title: "Before", value: () => figure(step.of.unit, step.before) },
    { title: "After", value: () => figure(step.of.unit, step.after) },
  ];
  return el(".step", plainTable(columns, [step]), note(`${step.cause} To confirm it:`), copyable(step.command));
}

function stepsCard(ofBranch, metric, branch) {
  const moved = ofBranch.filter((series) => movesOf(series).length);
  const steps = moved.filter((one) => one.metric === metric).flatMap((of) => movesOf(of).map((move) => ({ ...move, of })));
  const others = METRICS.filter(([name]) => name !== metric && moved.some((one) => one.metric === name));
  const none = others.length ? "This metric has not moved to a new level." : "No figure has moved to a new level.";
  return card(
    "Steps",
    null,
    steps.length ? steps.map(stepEntry) : note(none),
    others.length > 0 && note(`Other metrics with steps: ${others.map(([, title]) => title).join(", ")}.`),
    DATA.notes.filter((one) => branchName(one) === branch).map(({ text }) => note(text)),
  );
}

function failingCard(failing) {
  const entry = (one) =>
    el(
      ".finding.bad",
      el("h4", seriesName(one)),
      el("p", one.runs > 1 ? `It failed in its last ${one.runs} runs, since ` : "It failed in its last run, ", runButton(RUNS.get(one.since)), "."),
      note(one.error),
    );
  return failing.length > 0 && card("Failing now", null, failing.map(entry));
}

/** By run, what failed in it and why. A model that never ran has no series, and so no gaps. */
function failuresByRun() {
  const failures = new Map(DATA.runs.map((run) => [run.run_id, new Map()]));
  for (const one of DATA.failing) failures.get(one.since).set(seriesName(one), one.error);
  for (const series of DATA.series) {
    for (const { run, error } of series.gaps) failures.get(run).set(seriesName(series), error);
  }
  return failures;
}
const FAILURES = failuresByRun();

function showRun(id) {
  const run = RUNS.get(id);
  runBox.hidden = !id;
  if (!id) return null;
  const close = el("button", { onclick: () => goTo("") }, "Close");
  if (!run) return fill(runBox, card("No such run", close, el("p", { role: "alert" }, "This history has no run ", el("code", id), ".")));
  const facts = factList([
    ["Measured", utcTime(run.created)],
    ["Branch", run.branch],
    ["Commit", run.commit && [el("code", runName(run)), ` ${run.subject ?? ""}`]],
    ["CI job", run.ci && webLink(run.ci.url, run.ci.job ?? run.ci.run)],
    ["Stored at", run.url],
    ...[...FAILURES.get(id)].map(([name, error]) => ["Failed", `${name}. ${error ?? ""}`]),
  ]);
  return fill(runBox, card(`Run ${id}`, close, facts, note("This command opens its report:"), copyable(run.command)));
}

function runsCard(runs) {
  const outcome = (failed, run) =>
    failed ? el("span.toned.bad", `${failed} of ${run.results} failed`) : `${run.results} ok`;
  const withNames = (failed, run) => [outcome(failed, run), [...FAILURES.get(run.run_id).keys()].map((name) => el("small", name))];
  const commit = (hash, run) => [
    hash && el("code", hash.slice(0, 8) + (run.dirty ? "+" : "")),
    el("small", run.subject),
  ];
  const columns = [
    {
      title: "Run",
      text: true,
      value: (run) => run.created,
      show: (time, run) => [runButton(run, utcTime(time)), el("small", run.url)],
    },
    { title: "Commit", text: true, value: (run) => run.commit, show: commit },
    {
      title: "CI job",
      text: true,
      value: (run) => run.ci?.job,
      show: (job, run) => webLink(run.ci?.url, job),
    },
    { title: "Results", text: true, value: (run) => run.failed, show: withNames },
  ];
  return card("Runs", null, sortableTable(columns, runs, columns[0]));
}

function drawHistory() {
  const [failing, figures, runs] = [el(".stack"), el(".stack"), el(".stack")];
  const branch = () => chosenOption("branch", BRANCHES, branchName(DATA));
  const ofBranch = (entries) => entries.filter((entry) => branchName(entry) === branch());
  const tools = el(
    ".tools",
    stateChooser("Branch", "branch", BRANCHES, branchName(DATA)),
    stateChooser("Metric", "metric", METRICS),
  );
  const facts = [DATA.url, plural(DATA.runs.length, "run")];
  fill(document.body, el("main", masthead("History", facts), tools, failing, runBox, figures, runs));
  watchState(figures, ["branch", "metric"], () => {
    const [series, metric] = [ofBranch(DATA.series), chosenOption("metric", METRICS)];
    const cards = series.filter((one) => one.metric === metric).map(seriesCard);
    const hint = cards.length ? "Click a point to see its run." : "No run of this branch has this metric.";
    fill(figures, el(".pair", cards), note(hint), stepsCard(series, metric, branch()));
    releaseRemovedCharts();
  });
  watchState(runs, ["branch"], () => {
    fill(failing, failingCard(ofBranch(DATA.failing))).hidden = !failing.firstChild;
    fill(runs, runsCard(ofBranch(DATA.runs)));
  });
  goTo = followPlaces(showRun, true);
}

drawHistory();
