// What the report says of the whole run: its outcome, failures, comparisons, budgets and overview.

const SECTIONS = [];
const VERDICT_TONES = { faster: ".good", slower: ".bad", missing: ".warn" };

const resultName = (result) => `${result.label} on ${result.device}`;
const resultLink = (result) => el("a", { href: `#${result.id}` }, resultName(result));
const failedResults = () => DATA.results.filter((result) => result.status !== "ok");
const allBudgets = () =>
  DATA.results.flatMap((result) => result.budgets.map((budget) => ({ ...budget, result })));

function badges() {
  const failed = failedResults().length;
  const passed = DATA.results.length - failed;
  const count = (verdict) =>
    Object.values(DATA.pairs)
      .flat()
      .filter((c) => c.verdict === verdict).length;
  const broken = allBudgets().filter((budget) => budget.broken).length;
  const all = [
    [failed, ".bad", `${failed} failed`],
    [count("slower"), ".bad", plural(count("slower"), "regression")],
    [broken, ".bad", plural(broken, "broken budget")],
    [count("faster"), ".good", plural(count("faster"), "improvement")],
    [passed, ".good", `${passed} measured`],
    [DATA.warnings.length, ".warn", plural(DATA.warnings.length, "warning")],
  ];
  return el(
    ".badges",
    all.map(([number, tone, text]) => number > 0 && el(`span.badge${tone}`, text)),
  );
}

/** A dead device fails all its models alike, so each error is told once. */
function failuresCard() {
  const entries = groups(failedResults(), (result) => result.error).map(([error, results]) =>
    el(".finding.bad", el("h4.facts", results.map(resultLink)), el("p", prose(error))),
  );
  return entries.length > 0 && card("Failures", null, entries);
}

function warningsCard(title, warnings, unfolded = 3) {
  const entries = warnings.map(({ message, remedy, where }) =>
    el(".finding.warn", el("p", prose(message)), note(prose(remedy)), DATA.results.length > 1 && note(where)),
  );
  const rest = entries.splice(unfolded);
  const folded = rest.length > 0 && el("details", el("summary", `${rest.length} more`), el(".stack", rest));
  return entries.length > 0 && card(title, null, entries, folded);
}

function intervalBar(comparison, reach) {
  if (comparison.ratio == null) return null;
  const at = (ratio) => Math.min(100, Math.max(0, 50 + (50 * (ratio - 1)) / reach));
  const span = (kind, low, high) =>
    el(kind, { style: { left: `${at(low)}%`, width: `${at(high) - at(low)}%` } });
  return el(
    `.interval${VERDICT_TONES[comparison.verdict] ?? ""}`,
    span(".band", 1 / (1 + comparison.threshold), 1 + comparison.threshold),
    el(".zero"),
    comparison.ci95 && span(".range", ...comparison.ci95),
    el(".point", { style: { left: `${at(comparison.ratio)}%` } }),
  );
}

function pairSection([name, comparisons]) {
  const reach = Math.min(1, Math.max(0.05, ...comparisons.map((c) => 2 * Math.abs((c.ratio ?? 1) - 1))));
  const verdict = (c) => el(`span.badge${VERDICT_TONES[c.verdict] ?? ""}`, c.verdict_text);
  const sides = (c) => (c.base?.value ?? c.new?.value) != null && `${c.base_text} → ${c.new_text}`;
  const estimate = (c) => [el("strong", change(c.ratio)), el("small", c.ci95?.map(change).join(" to "))];
  const columns = [
    { title: "Metric", text: true, value: (c) => [c.title, el("small", sides(c))] },
    { title: "Verdict", value: verdict },
    { title: "Change", value: estimate },
    {
      title: el(
        ".scale",
        [1 - reach, 1 + reach].map((end) => el("span", change(end))),
      ),
      value: (c) => intervalBar(c, reach),
    },
  ];
  const remarks = comparisons.flatMap((c) => c.remarks).map((remark) => note(prose(remark)));
  return [el("h4", name), plainTable(columns, comparisons), remarks];
}

function comparisonsCard() {
  const pairs = Object.entries(DATA.pairs);
  const key = note("Each change has its 95% interval. One inside the grey band is too small to matter.");
  return pairs.length > 0 && card("Comparisons", null, pairs.map(pairSection), key);
}

function budgetsCard() {
  const budgets = allBudgets().sort((a, b) => b.broken - a.broken);
  const state = (text, { broken }) =>
    el(`span.badge${broken ? ".bad" : text === "met" ? ".good" : ""}`, text);
  const columns = [
    { title: "Result", text: true, value: (budget) => resultLink(budget.result) },
    { title: "Budget", text: true, value: (budget) => budget.title },
    { title: "Measured", value: (budget) => budget.value },
    { title: "Limit", value: (budget) => budget.limit },
    { title: "State", value: (budget) => budget.state, show: state },
  ];
  return budgets.length > 0 && card("Budgets", null, plainTable(columns, budgets));
}

function overviewCell(result, metric, largest) {
  const value = result.figures[metric.name];
  const interval = figureRange(metric.unit, result.intervals[metric.name], value);
  return el(
    "a.cell",
    { href: `#${result.id}`, "data-id": result.id },
    el(
      "",
      (value != null || result.status === "ok") && el("strong", figure(metric.unit, value)),
      interval && el("small", interval),
      result.status !== "ok" && el("strong.toned.bad", "failed"),
      result.warnings > 0 && el("small.toned.warn", plural(result.warnings, "warning")),
    ),
    el("span.track", el("span", { style: { width: `${(100 * (value ?? 0)) / (largest || 1)}%` } })),
  );
}

function overviewTable(metric) {
  const distinct = (key) => [...new Set(DATA.results.map((result) => result[key]))];
  const devices = distinct("device");
  const largest = Math.max(...DATA.results.map((result) => result.figures[metric.name] ?? 0));
  const row = (label) => {
    const own = DATA.results.filter((result) => result.label === label);
    const cells = (device) =>
      own.filter((r) => r.device === device).map((r) => overviewCell(r, metric, largest));
    return el(
      "tr",
      el("th", { scope: "row" }, label),
      devices.map((device) => el("td", cells(device))),
    );
  };
  const head = el(
    "thead",
    el(
      "tr",
      ["Model", ...devices].map((title) => el("th", title)),
    ),
  );
  return el("table.matrix", head, el("tbody", distinct("label").map(row)));
}

function overviewCard(afterDraw) {
  const metrics = DATA.metrics.filter(
    (metric, index) => index === 0 || DATA.results.some((result) => metric.name in result.figures),
  );
  const box = el(".scroll", overviewTable(metrics[0]));
  const choose = (metric) => {
    fill(box, overviewTable(metric));
    afterDraw();
  };
  return card(
    "Overview",
    chooser(
      "Metric",
      metrics.map((metric) => [metric, metric.title]),
      choose,
    ),
    box,
    DATA.caveats.map(note),
  );
}
