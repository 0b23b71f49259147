// The history page: one figure of one branch, a chart for each model and device, with its steps marked.

const RUNS = new Map(DATA.runs.map((run) => [run.run_id, run]));
const branchName = ({ branch }) => branch ?? "no branch";
const BRANCHES = [...new Set(DATA.runs.map(branchName))].map((name) => [name, name]);
const HEADLINE = "headline";
const METRICS = [[HEADLINE, "headline figures"], ...new Map(DATA.series.map(({ metric, title }) => [metric, title]))];
const TONES = { pass: "", undecided: ".warn", regression: ".bad", failed: ".bad" };
const TICK_SPACE = 85;
const MARKER_REACH = 8;
let goTo;
// A dialog leaves the page where it is, closes on Escape, and gives the focus back.
const runBox = el("dialog.run", {
  "aria-label": "Run",
  onclose: () => address.place && !runBox.open && goTo(""),
  onclick: ({ target }) => target === runBox && runBox.close(),
});

const seriesName = (series) => `${series.label} on ${series.device}`;
const figureName = ({ title, detail }) => (detail ? `${title} (${detail})` : title);
const runTime = (run) => `${run.created.slice(0, 19).replace("T", " ")} UTC`;

/** By run, the shortest name that no other run has, as its lines. */
function uniqueNames() {
  const choices = (run) => {
    const commit = run.commit ? [run.commit.slice(0, 7) + (run.dirty ? "+" : "")] : [];
    const [minute, second] = [16, 19].map((end) => [...commit, run.created.slice(5, end).replace("T", " ")]);
    return [commit, minute, second, [...second, run.run_id.slice(-8)]].filter((lines) => lines.length);
  };
  const counts = new Map(groups(DATA.runs.flatMap(choices), String));
  const unique = (run) => choices(run).find((lines) => counts.get(String(lines)).length === 1) ?? [run.run_id];
  return new Map(DATA.runs.map((run) => [run, unique(run)]));
}
const NAMES = uniqueNames();
const runName = (run) => NAMES.get(run).join(" ");
const runButton = (run, text = runName(run)) => el("button.link", { onclick: () => goTo(run.run_id) }, text);

const stepsOf = (series) => [...series.steps, series.unconfirmed].filter(Boolean).map((move) => ({ ...move, of: series }));
const deviceMovesOf = (series) => series.device_moves.map((move) => ({ ...move, of: series, ofDevice: true }));
const movesOf = (series) => [...stepsOf(series), ...deviceMovesOf(series)];
const moveTone = ({ ofDevice, confirmed, worse }) => (ofDevice ? "muted" : !confirmed ? "warn" : worse ? "bad" : "good");
const moveBadge = (move) => el(`span.badge.${moveTone(move)}`, moveText(move));

function moveText({ ratio, worse, confirmed, ofDevice }) {
  const amount = ratio == null ? "" : `${change(ratio)} `;
  return ofDevice ? `${amount}device` : `${amount}${worse ? "worse" : "better"}${confirmed ? "" : ", unconfirmed"}`;
}

/** A series' runs in order: each with its `value`, `track` and `level`, or failed and with its `error`. */
function slotsOf({ points, gaps, steps, device_moves, tracks }) {
  const moves = [...steps, ...device_moves.filter((move) => move.confirmed)].sort((a, b) => a.point - b.point);
  const level = (index, track) => {
    const own = moves.filter((move) => move.track === track);
    return own.findLast((move) => move.point <= index)?.after ?? own[0]?.before;
  };
  const failed = gaps.map(({ point, run, error }) => ({ at: point - 0.5, run: RUNS.get(run), error, failed: true }));
  const measured = points.map(({ runs, value, track }, at) => {
    return { at, run: RUNS.get(runs.at(-1)), value, track, doubts: tracks[track].doubts.join(", "), level: level(at, track) };
  });
  return [...failed, ...measured].sort((a, b) => a.at - b.at);
}

const slotText = ({ failed, value }, unit) => (failed ? el("span.toned.bad", "failed") : figure(unit, value));

/** The axis names the runs in `first` before any other, as far as there is room. */
function runAxis(slots, first) {
  const splits = (plot, _, low, high) => {
    const apart = (TICK_SPACE * (high - low) * devicePixelRatio) / plot.bbox.width;
    const ticks = [];
    for (const x of [...first, ...[...slots.keys()].reverse()]) {
      if (x >= low && x <= high && ticks.every((tick) => Math.abs(tick - x) >= apart)) ticks.push(x);
    }
    return ticks.sort((a, b) => a - b);
  };
  const values = (_, ticks) => ticks.map((tick) => NAMES.get(slots[tick].run).join("\n"));
  const lines = Math.max(...slots.map(({ run }) => NAMES.get(run).length));
  return axis({ splits, values, size: 14 + 17 * lines, grid: { show: false } });
}

/** The doubts that set a track apart, since some other track had fewer. */
const apartFor = ({ doubts }, { tracks }) => (tracks.some((other) => other.doubts.length < doubts.length) ? doubts : []);

/** A line for each track, so that unlike runs are never joined. Those that a doubt sets apart are grey dots. */
function trackLines(series, slots) {
  const dots = slots.length <= 80 || series.gaps.length > 0 || series.tracks.length > 1;
  return series.tracks.map((own, track) => {
    const isApart = apartFor(own, series).length > 0;
    const stroke = color(isApart ? "other" : "accent");
    return {
      style: { stroke, width: isApart ? 0 : 1.5, points: { show: dots, size: 5, width: 1, fill: stroke } },
      // uPlot breaks a line at null, and passes over undefined.
      values: slots.map((slot) => (slot.failed ? null : slot.track === track ? slot.value : undefined)),
    };
  });
}

function seriesChart(series, slots) {
  const values = series.points.map((point) => point.value);
  const slotOf = (point) => slots.findIndex(({ at }) => at === point);
  const moves = [...stepsOf(series).reverse(), ...deviceMovesOf(series).reverse()].map((move) => ({
    x: slotOf(move.point),
    text: moveText(move),
    stroke: color(moveTone(move)),
  }));
  const others = [
    ...slots.flatMap(({ failed }, x) => (failed ? [{ x, text: "failed", stroke: color("bad"), row: 1 }] : [])),
    ...series.breaks.map(({ point }) => ({ x: slotOf(point) - 0.5, text: "not comparable", row: 1 })),
  ];
  const lines = trackLines(series, slots);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  let drawn;
  const options = {
    name: `${series.title} of ${seriesName(series)}`,
    padding: [others.length ? 33 : 18, 40, 0, 0],
    series: [
      {},
      { stroke: color("other"), width: 1.5, paths: uPlot.paths.stepped({ align: 1 }), points: { show: false } },
      ...lines.map(({ style }) => style),
    ],
    scales: {
      x: { range: (_, first, last) => [first - 0.5, last + 0.5] },
      y: { range: () => [low - Math.abs(low) * 0.04, high + Math.abs(high) * 0.04 || 1] },
    },
    axes: [runAxis(slots, moves.map(({ x }) => x)), yAxis(series.unit)],
    hooks: { draw: [markers([...moves, ...others]), (plot) => (drawn = plot)] },
    tip: ({ cursor: { idx } }) => {
      const { run, error, doubts } = slots[idx];
      const value = el("strong", slotText(slots[idx], series.unit));
      return [value, error, doubts && `With ${doubts}`, `${runName(run)} ${run.subject ?? ""}`, runTime(run)];
    },
    pick: (index) => goTo(slots[index].run.run_id),
  };
  const columns = [[...slots.keys()], slots.map(({ level }) => level), ...lines.map((line) => line.values)];
  const box = el("", chart(options, columns));
  let pressedAt;
  const openMarked = (event) => {
    const mark = Math.abs(event.clientX - pressedAt) < 4 && markAt(drawn, moves, event);
    if (!mark) return;
    event.stopPropagation();
    goTo(slots[mark.x].run.run_id);
  };
  box.addEventListener("pointerdown", (event) => (pressedAt = event.clientX));
  box.addEventListener("click", openMarked, { capture: true });
  return box;
}

/** The mark whose line or label was clicked. In a long history, other runs lie within a finger's width of it. */
function markAt(plot, marks, { clientX, clientY }) {
  const area = plot.over.getBoundingClientRect();
  const offset = ({ x }) => clientX - area.left - plot.valToPos(x, "x");
  const onLabel = (mark) => {
    const width = 6 * mark.text.length;
    const beyondTheEdge = Math.max(0, clientX - offset(mark) + width - plot.root.getBoundingClientRect().right);
    return clientY < area.top && offset(mark) > -beyondTheEdge && offset(mark) < width;
  };
  return marks.find((mark) => Math.abs(offset(mark)) <= MARKER_REACH) ?? marks.find(onLabel);
}

/** Drawn when it is opened, since a long history has many rows for each chart. */
function valuesTable(series, slots) {
  const columns = [
    { title: "Run", text: true, value: ({ run }) => [runButton(run), el("small", runTime(run))] },
    { title: series.title, value: (slot) => [slotText(slot, series.unit), slot.doubts ? el("small", slot.doubts) : null] },
  ];
  const key = `values.${series.metric}.${seriesName(series)}`;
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
  const doubts = new Set(series.tracks.flatMap((track) => apartFor(track, series)));
  const grey = doubts.size > 0 && `Grey dots are runs with ${[...doubts].join(" or ")}. They are not compared with the line.`;
  const newest = [el("span.muted", figureName(series)), el("strong", slotText(slots.at(-1), series.unit))];
  return card(seriesName(series), newest, seriesChart(series, slots), note(gaps), note(grey), valuesTable(series, slots));
}

function movesTable(moves) {
  const place = (id) => [runButton(RUNS.get(id)), el("small", RUNS.get(id).subject)];
  const columns = [
    { title: "Figure", text: true, value: ({ of }) => [figureName(of), el("small", seriesName(of))] },
    { title: "Last seen before", text: true, value: (move) => place(move.last_good) },
    { title: "First seen at", text: true, value: (move) => place(move.first_bad) },
    { title: "Change", value: moveBadge },
    { title: "Before", value: (move) => figure(move.of.unit, move.before) },
    { title: "After", value: (move) => figure(move.of.unit, move.after) },
  ];
  return plainTable(columns, moves);
}

const explanation = (step) => [note(`${step.cause} ${step.confirm ?? ""}`), step.command && copyable(step.command)];
const stepEntry = (step) => el(".step", movesTable([step]), explanation(step));
const isShown = (series, metric) => (metric === HEADLINE ? series.headline : series.metric === metric);

function stepsCard(ofBranch, metric, branch) {
  const shown = ofBranch.filter((series) => isShown(series, metric));
  const steps = shown.flatMap(stepsOf);
  const others = new Map(ofBranch.filter((one) => !isShown(one, metric) && stepsOf(one).length).map((one) => [one.metric, one.title]));
  const choose = ([name, title], index) => [index > 0 && ", ", el("button.link", { onclick: () => setState("metric", name) }, title)];
  const none = shown.some((series) => series.device_moves.length)
    ? "No move here came with a change of model, runner or settings."
    : "No step was found here among the runs that can be compared.";
  return card(
    "Steps",
    null,
    steps.length ? steps.map(stepEntry) : note(none),
    others.size > 0 && el("p.note", "Other metrics with steps: ", [...others].map(choose), "."),
    DATA.notes.filter((one) => branchName(one) === branch).map(({ text }) => note(text)),
  );
}

function deviceCard(ofBranch, metric) {
  const moves = ofBranch.filter((series) => isShown(series, metric)).flatMap(deviceMovesOf);
  return moves.length > 0 && card("The device's moves", null, note(moves[0].cause), movesTable(moves));
}

function failingCard(failing) {
  const entry = (one) =>
    el(
      ".finding.bad",
      el("h4", seriesName(one)),
      el("p", one.runs > 1 ? `It failed in its last ${one.runs} runs, since ` : "It failed in its last run, ", runButton(RUNS.get(one.since)), "."),
      note(one.error),
      one.cause && el("p", one.cause, " It last worked in ", runButton(RUNS.get(one.last_good)), "."),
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

function outcomeOf({ failed, answer, outcome }) {
  const tone = failed ? ".bad" : TONES[answer?.kind];
  return tone ? el(`span.toned${tone}`, outcome) : outcome;
}

/** A run's figures, a table for each model, with the moves that start there. */
function runFigures(run) {
  const rows = DATA.series.flatMap((of) => {
    const point = of.points.find(({ runs }) => runs.includes(run.run_id));
    return point ? [{ of, point, move: movesOf(of).find((move) => move.first_bad === run.run_id) }] : [];
  });
  const table = ([name, figures]) => {
    const doubts = new Set(figures.flatMap(({ of, point }) => of.tracks[point.track].doubts));
    const columns = [
      { title: "Figure", text: true, value: ({ of }) => figureName(of) },
      { title: "Value", value: ({ of, point }) => figure(of.unit, point.value) },
      ...(figures.some(({ move }) => move) ? [{ title: "Starts here", value: ({ move }) => move && moveBadge(move) }] : []),
    ];
    return el(".step", el("h4", name), note(doubts.size > 0 && `Measured with ${[...doubts].join(", ")}.`), plainTable(columns, figures));
  };
  const steps = rows.map(({ move }) => move).filter((move) => move && !move.ofDevice);
  const foremost = ([name, [step]]) =>
    el(
      `.finding.${moveTone(step)}`,
      el("h4", `${step.confirmed ? "A step" : "An unconfirmed step"} starts here`),
      el("p", `${name}: ${figureName(step.of)} ${moveText({ ...step, confirmed: true })}, against `, runButton(RUNS.get(step.last_good)), "."),
      explanation(step),
    );
  return { steps: groups(steps, ({ of }) => seriesName(of)).map(foremost), tables: groups(rows, ({ of }) => seriesName(of)).map(table) };
}

function runCard(id) {
  const run = RUNS.get(id);
  const close = el("button", { onclick: () => runBox.close() }, "Close");
  if (!run) return card("No such run", close, el("p", { role: "alert" }, "This history has no run ", el("code", id), "."));
  const reasons = run.answer?.kind === "pass" || run.failed ? [] : (run.answer?.reasons ?? []);
  const facts = factList([
    ["Measured", runTime(run)],
    ["Branch", run.branch],
    ["Commit", run.commit && [el("code", NAMES.get(run)[0]), ` ${run.subject ?? ""}`]],
    ["CI job", run.ci && webLink(run.ci.url, run.ci.job ?? run.ci.run)],
    ["Stored at", run.url],
    ["Results", [outcomeOf(run), reasons.map((reason) => el("", reason))]],
    ...[...FAILURES.get(id)].map(([name, error]) => ["Failed", `${name}. ${error ?? ""}`]),
  ]);
  const { steps, tables } = runFigures(run);
  return card(`Run ${id}`, close, steps, facts, note("This command opens its report:"), copyable(run.command), tables);
}

function showRun(id) {
  if (!id) return runBox.close();
  fill(runBox, runCard(id));
  if (runBox.open) runBox.querySelector("button").focus();
  else runBox.showModal();
  runBox.scrollTop = 0;
}

function runsCard(runs) {
  const withNames = (_, run) => [outcomeOf(run), [...FAILURES.get(run.run_id).keys()].map((name) => el("small", name))];
  const commit = (hash, run) => [
    hash && el("code", hash.slice(0, 8) + (run.dirty ? "+" : "")),
    el("small", run.subject),
  ];
  const columns = [
    {
      title: "Run",
      text: true,
      value: (run) => run.created,
      show: (_, run) => [runButton(run, run.run_id), el("small", runTime(run))],
    },
    { title: "Commit", text: true, value: (run) => run.commit, show: commit },
    {
      title: "CI job",
      text: true,
      value: (run) => run.ci?.job,
      show: (job, run) => webLink(run.ci?.url, job),
    },
    { title: "Results", text: true, value: (run) => run.outcome, show: withNames },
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
  fill(document.body, el("main", masthead("History", facts), tools, failing, figures, runs, runBox));
  watchState(figures, ["branch", "metric"], () => {
    const [series, metric] = [ofBranch(DATA.series), chosenOption("metric", METRICS)];
    const cards = series.filter((one) => isShown(one, metric)).map(seriesCard);
    const hint = cards.length ? "Click a point to see its run." : "No run of this branch has this metric.";
    fill(figures, el(".pair", cards), note(hint), stepsCard(series, metric, branch()), deviceCard(series, metric));
    releaseRemovedCharts();
  });
  watchState(runs, ["branch"], () => {
    fill(failing, failingCard(ofBranch(DATA.failing))).hidden = !failing.firstChild;
    fill(runs, runsCard(ofBranch(DATA.runs)));
  });
  goTo = followPlaces(showRun, true);
}

drawHistory();
