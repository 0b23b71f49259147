// The time by PyTorch module, each heavy operator against the device's limits, and what to change.

const OPEN_FROM_SHARE = 0.5;
const MOST_FALLBACKS = 8;
const WIDEST_ROOFLINE = 640;
const ROOF_DASHES = ["none", "6 3", "2 3"];

function adviceCard({ advice }) {
  const finding = ({ message }) => el(".finding.warn", el("p", message));
  return advice?.length > 0 && card("Advice", null, advice.map(finding));
}

/** The address holds the branches that the reader has opened or closed against the usual. */
function moduleTree(modules, key) {
  const toggled = () => new Set(stateOf(key)?.split("|"));
  const parentOf = ({ module }) => (module ? module.slice(0, Math.max(module.lastIndexOf("."), 0)) : null);
  const parts = new Map(groups(modules, parentOf));
  const branch = (row) => {
    const inside = parts.get(row.module) ?? [];
    const line = el(
      "span.module",
      el("span", { title: row.module }, row.module.split(".").at(-1) || "the model"),
      el("span.muted", row.flops ? `${quantity(row.flops)}FLOP` : null),
      el("span", duration(row.total_ms)),
      shareBar(row.share, "var(--delegate)"),
    );
    if (inside.length === 0) return el(".leaf", line);
    const [name, isUsuallyOpen] = [row.module || ".", !row.module || row.share >= OPEN_FROM_SHARE];
    const ontoggle = ({ target }) => {
      const names = toggled();
      if (!target.isConnected || names.has(name) === (target.open !== isUsuallyOpen)) return;
      if (!names.delete(name)) names.add(name);
      setState(key, [...names].join("|"));
    };
    const open = isUsuallyOpen !== toggled().has(name) && "";
    return el("details", { open, ontoggle }, el("summary", line), inside.map(branch));
  };
  return el(".tree", parts.get(null).map(branch));
}

function fallbackTable(causes) {
  const name = (cause) => [cause.torch_op ?? "unnamed", el("small", cause.module)];
  const why = (cause) => [cause.kernels.join(", "), el("small", cause.refusals.join("; "))];
  const columns = [
    { title: "Fell back", text: true, value: name },
    { title: "CPU kernels, and why", text: true, value: why },
    { title: "Share", value: (cause) => shareBar(cause.share, "var(--parameter)") },
  ];
  return plainTable(columns, causes.slice(0, MOST_FALLBACKS));
}

function modulesCard(profile, title, phase) {
  if (!profile?.by_module?.length) return null;
  const causes = profile.fallback_causes;
  return card(
    title,
    null,
    moduleTree(profile.by_module, `${stateKey(title)}.branches`),
    note(`A module's time and FLOPs are per ${phase}, and include the modules inside it.`),
    causes.length > 0 && fallbackTable(causes),
  );
}

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return fill(node, children);
}

/** Places values between two coordinates, from one whole power of ten to another. */
function logScale(values, start, end) {
  const low = Math.floor(Math.log10(Math.min(...values)));
  const high = Math.floor(Math.log10(Math.max(...values))) + 1;
  return {
    at: (value) => start + ((end - start) * (Math.log10(value) - low)) / (high - low),
    ticks: Array.from({ length: high - low + 1 }, (_, step) => Number(`1e${low + step}`)),
  };
}

/** Drawn anew at each width, so that its text keeps its size. */
function rooflineChart(roofline) {
  const box = el("", drawRoofline(roofline, WIDEST_ROOFLINE));
  let drawn = WIDEST_ROOFLINE;
  new ResizeObserver(() => {
    const width = Math.min(box.clientWidth, WIDEST_ROOFLINE);
    if (width === 0 || width === drawn) return;
    drawn = width;
    requestAnimationFrame(() => fill(box, drawRoofline(roofline, width)));
  }).observe(box);
  return box;
}

function drawRoofline({ gflops_per_s: best, gb_per_s: bandwidth, operators }, width) {
  // The roofs are named above the plot, where no dot can reach.
  const top = 20 + 16 * Object.keys(best).length;
  const [left, right, bottom] = [40, width - 18, top + 246];
  const points = operators.filter((point) => point.gflops_per_s > 0);
  const intensity = (point) => point.gflops_per_s / point.gb_per_s;
  const peaks = Object.values(best);
  const x = logScale([...points.map(intensity), ...peaks.map((peak) => peak / bandwidth), 1], left, right);
  const lowest = x.ticks[0];
  const y = logScale([...points.map((p) => p.gflops_per_s), ...peaks, lowest * bandwidth], bottom, top);
  const label = (across, down, anchor, text) =>
    svg("text", { x: across, y: down, "text-anchor": anchor }, text);
  const roof = ([kind, peak], index) => {
    const corners = [lowest, peak / bandwidth, x.ticks.at(-1)];
    const path = corners.map((at) => `${x.at(at)},${y.at(Math.min(peak, at * bandwidth))}`);
    const stroke = (points) =>
      svg("polyline", { class: "roof", points, "stroke-dasharray": ROOF_DASHES[index] });
    const down = 8 + 16 * index;
    return [
      stroke(path.join(" ")),
      stroke(`${left},${down} ${left + 24},${down}`),
      label(left + 30, down + 4, "start", `${kind}, ${significant(peak)} GFLOP/s`),
    ];
  };
  const dot = (point) =>
    svg(
      "circle",
      { cx: x.at(intensity(point)), cy: y.at(point.gflops_per_s), r: 3 + 14 * Math.sqrt(point.share) },
      svg("title", {}, `${point.module || point.name}: ${significant(point.gflops_per_s)} GFLOP/s`),
    );
  return svg(
    "svg",
    {
      class: "roofline",
      viewBox: `0 0 ${width} ${bottom + 38}`,
      display: "block",
      role: "img",
      "aria-label": "Roofline",
    },
    x.ticks.map((tick) => [
      svg("line", { x1: x.at(tick), x2: x.at(tick), y1: top, y2: bottom }),
      label(x.at(tick), bottom + 16, "middle", String(tick)),
    ]),
    y.ticks.map((tick) => [
      svg("line", { x1: left, x2: right, y1: y.at(tick), y2: y.at(tick) }),
      label(left - 6, y.at(tick) + 4, "end", String(tick)),
    ]),
    label((left + right) / 2, bottom + 34, "middle", "GFLOP/s against FLOPs for each byte"),
    Object.entries(best).map(roof),
    points.map(dot),
  );
}

function rooflineTable(points, key) {
  const name = (_, point) => [point.module || point.name, point.module && el("small", point.name)];
  const limit = (share, point) => [percent(share), el("small", `of ${point.bound}`)];
  const share = { title: "Share", value: (point) => point.share, show: percent };
  const columns = [
    { title: "Layer", text: true, value: (point) => point.module || point.name, show: name },
    share,
    { title: "GFLOP/s", value: (point) => point.gflops_per_s, show: (rate) => significant(rate) },
    { title: "GB/s", value: (point) => point.gb_per_s, show: (rate) => significant(rate) },
    { title: "Of its limit", value: (point) => point.share_of_limit, show: limit },
  ];
  return sortableTable(columns, points, share, key);
}

function limitsCard(profile, title) {
  if (!profile?.roofline && !profile?.limits_text?.length) return null;
  const { roofline } = profile;
  return card(
    title,
    null,
    roofline && rooflineChart(roofline),
    profile.limits_text.map(note),
    roofline && rooflineTable(roofline.operators, stateKey(title)),
  );
}

SECTIONS.unshift(adviceCard);
SECTIONS.push(({ prefill_profile: prefill, profile, step }) => [
  modulesCard(prefill, "Modules of a prefill", "prefill call"),
  limitsCard(prefill, "A prefill against the device's limits"),
  modulesCard(profile, ofStep("Modules", { step }), stepName({ step })),
  limitsCard(profile, `${step ? `A ${stepName({ step })} against` : "Against"} the device's limits`),
]);
