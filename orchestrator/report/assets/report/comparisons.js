// Each change between two sides, with its interval on a scale whose middle is "no change".

const VERDICT_TONES = { faster: ".good", slower: ".bad", inconclusive: ".warn", missing: ".warn" };
const REACHES = [0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1];

function level({ confidence }) {
  return `${Number((confidence * 100).toFixed(2))}%`;
}

/** The least round reach that holds every interval and band. It ends at 100%, where a figure is zero. */
function reachOf(comparisons) {
  const ends = comparisons.flatMap((c) =>
    c.ratio == null ? [] : [c.ratio, 1 + c.threshold, ...(c.ci95 ?? [])],
  );
  return REACHES.find((reach) => ends.every((end) => Math.abs(end - 1) < reach)) ?? 1;
}

function intervalBar(comparison, reach) {
  const { ratio, ci95, threshold, threshold_amount: amount, unit } = comparison;
  if (ratio == null) return null;
  const at = (value) => Math.min(100, Math.max(0, 50 + (50 * (value - 1)) / reach));
  const span = (kind, low, high) =>
    el(kind, { style: { left: `${at(low)}%`, width: `${at(high) - at(low)}%` } });
  const highest = ci95?.[1] ?? ratio;
  const isCut = highest > 1 + reach;
  const limit =
    amount != null && unit in UNITS
      ? `${figure(unit, amount)}, or ${percent(threshold)}`
      : percent(threshold);
  return [
    el(
      `.interval${VERDICT_TONES[comparison.verdict] ?? ""}`,
      span(".band", 1 / (1 + threshold), 1 + threshold),
      el(".zero"),
      ci95 && span(".range", ...ci95),
      ratio <= 1 + reach && el(".point", { style: { left: `${at(ratio)}%` } }),
      isCut && el(".cut"),
    ),
    el(
      ".scale",
      el("small", `threshold ${limit}`),
      isCut && el("small", `cut: goes on to ${change(highest)}`),
    ),
  ];
}

function pairSection([name, comparisons]) {
  const reach = reachOf(comparisons);
  const verdict = (c) => el(`span.badge${VERDICT_TONES[c.verdict] ?? ""}`, c.verdict_text);
  const sides = (c) => (c.base?.value ?? c.new?.value) != null && `${c.base_text} → ${c.new_text}`;
  const medians = (c) => c.medians_text && el("small", `own medians ${c.medians_text}`);
  const estimate = (c) => [
    el("strong", change(c.ratio)),
    c.ci95 && el("small", c.ci95[0] === c.ci95[1] ? "exact" : c.ci95.map(change).join(" to ")),
  ];
  const whole = Math.round(reach * 100);
  const ticks = [`−${whole}%`, "0", `+${whole}%`].map((tick) => el("span", tick));
  const columns = [
    { title: "Metric", text: true, value: (c) => [c.title, el("small", sides(c)), medians(c)] },
    { title: "Verdict", value: verdict },
    { title: "Change", value: estimate },
    { title: el(".scale.ticks", ticks), value: (c) => intervalBar(c, reach) },
  ];
  const remarks = comparisons.flatMap((c) => c.remarks).map((remark) => note(prose(remark)));
  const told = blamedInAnswer();
  const layers = comparisons.filter((c) => !told.includes(c)).map((c) => blameTable(c, false));
  return [el("h4", name), el(".comparisons", plainTable(columns, comparisons)), remarks, layers];
}

function comparisonsCard() {
  const pairs = Object.entries(DATA.pairs);
  const all = pairs.flatMap(([, pair]) => pair);
  const levels = groups(
    all.filter((c) => c.ci95),
    level,
  );
  const named = ([text, those]) =>
    levels.length > 1 ? `${text} for ${[...new Set(those.map((c) => c.title))].join(", ")}` : text;
  const key = [
    levels.length > 0 && `The confidence of each interval is ${levels.map(named).join("; ")}.`,
    levels.some(([text]) => text !== "95%") &&
      "That is high enough for all those of one pair to hold together at 95%.",
    "The grey band is the threshold: a change inside it is too small to matter.",
    all.some((c) => c.medians_text) &&
      "The figure after the arrow is the base's times the paired change, so it can differ from that side's own median.",
  ];
  return (
    pairs.length > 0 && card("Comparisons", null, pairs.map(pairSection), note(key.filter(Boolean).join(" ")))
  );
}
