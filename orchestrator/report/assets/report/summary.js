// What the report says of the whole run: its outcome, failures, warnings and budgets.

const SECTIONS = [];

const resultName = (result) => `${result.label} on ${result.device}`;
const resultLink = (result) => placeLink(result.id, resultName(result));
const failedResults = () => DATA.results.filter((result) => result.status !== "ok");
const allBudgets = () =>
  DATA.results.flatMap((result) => result.budgets.map((budget) => ({ ...budget, result })));

/** Each result's warnings count, as in its cell, so the header's number is the cells' sum. */
const resultWarnings = () => sum(DATA.results.map((result) => result.warnings));
const comparisonWarnings = () =>
  sum(Object.values(DATA.pairs).map((pair) => new Set(pair.flatMap((c) => c.warnings ?? []).map((w) => w.message)).size));

function repeatedWarningsNote() {
  const all = resultWarnings() + comparisonWarnings();
  return all > DATA.warnings.length && note("A warning that several results have is told once, with their names.");
}

function answerCard() {
  const { answer, conclusions } = DATA;
  const reasons = answer?.reasons.map((reason) => el("li", prose(reason)));
  const rest = reasons?.splice(5) ?? [];
  return [
    answer &&
      el(
        `section.card.answer.${answer.tone}`,
        el("h2.toned", answer.headline),
        el("ul", reasons),
        rest.length > 0 && el("details", el("summary", `${rest.length} more`), el("ul", rest)),
        blamedInAnswer().map((one) => blameTable(one, Object.keys(DATA.pairs).length > 1)),
      ),
    conclusions.length > 0 && el("section.card.answer", conclusions.map((text) => el("p", text))),
  ];
}

function badges() {
  const failed = failedResults().length;
  const passed = DATA.results.length - failed;
  const count = (verdict) =>
    Object.values(DATA.pairs)
      .flat()
      .filter((c) => c.verdict === verdict).length;
  const broken = allBudgets().filter((budget) => budget.broken).length;
  // Nothing is green beneath an answer that is not.
  const cheer = (DATA.answer?.tone ?? "good") === "good" ? ".good" : "";
  const all = [
    [failed, ".bad", `${failed} failed`],
    [count("slower"), ".bad", plural(count("slower"), "regression")],
    [broken, ".bad", plural(broken, "broken budget")],
    [count("inconclusive"), ".warn", `${count("inconclusive")} inconclusive`],
    [count("missing"), "", `${count("missing")} not compared`],
    [count("faster"), cheer, plural(count("faster"), "improvement")],
    [passed, cheer, `${passed} measured`],
    [resultWarnings(), ".warn", plural(resultWarnings(), "warning")],
    [comparisonWarnings(), ".warn", plural(comparisonWarnings(), "comparison warning")],
  ];
  return el(
    ".badges",
    all.map(([number, tone, text]) => number > 0 && el(`span.badge${tone}`, text)),
    DATA.unjudged && el("span.note", DATA.unjudged),
  );
}

/** A dead device fails all its models alike, so each error is told once. */
function failuresCard() {
  const entries = groups(failedResults(), (result) => result.error).map(([error, results]) =>
    el(".finding.bad", el("h4.facts", results.map(resultLink)), el("p", prose(error))),
  );
  return entries.length > 0 && card("Failures", null, entries);
}

function warningsCard(title, warnings, unfolded = 3, remark = null) {
  const entries = warnings.map(({ message, remedy, where }) =>
    el(".finding.warn", el("p", prose(message)), note(prose(remedy)), DATA.results.length > 1 && note(where)),
  );
  const rest = entries.splice(unfolded);
  const folded = rest.length > 0 && el("details", el("summary", `${rest.length} more`), el(".stack", rest));
  return entries.length > 0 && card(title, null, remark, entries, folded);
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
