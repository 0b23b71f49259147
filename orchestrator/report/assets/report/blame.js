// The layers behind a change between two sides, or the types of operator where layers have no names.

const MOST_BLAMED_PAIRS = 3;
const FIRST_BLAMED = 5;
const BLAMED_STEPS = { decode_rate: "a decode step", prefill_rate: "a prefill call" };

const signed = (ms) => `${ms < 0 ? "−" : "+"}${duration(Math.abs(ms))}`;
const hasChanged = ({ verdict }) => verdict === "slower" || verdict === "faster";

function blamedRows(comparison) {
  if (comparison.modules?.length) return comparison.modules;
  return (hasChanged(comparison) && comparison.operators) || [];
}

/** Those whose layers stand in the answer: what became worse first. The others keep theirs under the pair. */
function blamedInAnswer() {
  return Object.values(DATA.pairs)
    .flat()
    .filter((one) => one.verdict !== "same" && blamedRows(one).length > 0)
    .sort((a, b) => (b.verdict === "slower") - (a.verdict === "slower"))
    .slice(0, MOST_BLAMED_PAIRS);
}

function blameTable(comparison, namesPair) {
  const rows = blamedRows(comparison);
  if (rows.length === 0) return note(comparison.programs_text);
  const byLayer = "module" in rows[0];
  const calls = (row) =>
    row.base_calls !== row.new_calls && `${quantity(row.base_calls)} → ${quantity(row.new_calls)} calls`;
  const name = (row) =>
    byLayer
      ? [row.module || "the model's own forward", el("small", row.difference?.replaceAll("->", "→"))]
      : [row.name, el("small", calls(row))];
  const amount = (row) => [
    el("strong", signed(row.change_ms)),
    row.ci95 && el("small", row.ci95.map(signed).join(" to ")),
  ];
  const columns = [
    { title: byLayer ? "Layer, and what differs there" : "Type of operator", text: true, value: name },
    { title: `Change in ${BLAMED_STEPS[comparison.metric] ?? "an inference"}`, value: amount },
  ];
  const rest = rows.slice(FIRST_BLAMED);
  const where = namesPair ? `: ${comparison.name} on ${comparison.device}` : "";
  return el(
    ".blame.step",
    el("h4", `${byLayer ? "Layers" : "Operators"} that changed${where}`),
    plainTable(columns, rows.slice(0, FIRST_BLAMED)),
    rest.length > 0 && el("details", el("summary", `${rest.length} more`), plainTable(columns, rest)),
    note(comparison.programs_text),
  );
}
