// Where the time goes: the operator table, and the counters of a whole inference.

const KIND_COLORS = {
  kernel: "parameter",
  delegate: "delegate",
  delegate_operator: "delegate",
  unattributed: "other",
};

function counterFigure(name, value) {
  if (name.includes("_rate")) return percent(value);
  return name.includes("-clock") && value != null ? duration(value / 1e6) : quantity(value);
}

function tensorList(tensors) {
  return tensors.map(({ dtype, shape }) => `${dtype}[${shape.join("×")}]`).join(", ");
}

function operatorName(name, row) {
  const details = [
    row.inputs && `${tensorList(row.inputs)} → ${tensorList(row.outputs)}`,
    [row.module, row.torch_ops?.join(", "), row.source].filter(Boolean).join(" · "),
    row.refusal,
    row.kind === "unattributed" && row.counters && "its counters cover the whole delegate call",
    row.children_omitted > 0 && `${plural(row.children_omitted, "smaller operator")} of this call not shown`,
  ];
  const origin = row.id != null ? `#${row.id}` : row.kind === "delegate_operator" && row.backend;
  return [
    name,
    origin && el("span.muted", ` ${origin}`),
    details.map((line) => (line ? el("small", line) : null)),
  ];
}

/** A delegate call's own time, beside its operators, is what they leave unattributed. */
function withUnattributed(operator) {
  if (!operator.children?.length) return operator;
  const share = operator.total_ms ? (operator.share * operator.self_ms) / operator.total_ms : null;
  const rest = { name: "unattributed", kind: "unattributed", self_ms: operator.self_ms, share };
  return { ...operator, children: [...operator.children, rest] };
}

function operatorTable(rows, byType) {
  const counted = (row) => Object.keys(row.counters ?? {}).filter((name) => row.counters[name] != null);
  const bar = (share, row) => shareBar(share, `var(--${KIND_COLORS[row.kind] ?? "delegate"})`);
  const time = {
    title: byType ? "Self time" : "Time",
    value: (row) => row.total_ms ?? row.self_ms,
    show: duration,
  };
  const order = { title: "Order", value: (row) => (row.id == null ? null : rows.indexOf(row) + 1) };
  const columns = [
    { title: "Operator", text: true, value: (row) => row.name, show: operatorName },
    time,
    { title: "Share", value: (row) => row.share, show: bar },
    { title: "Calls", value: (row) => row.calls, show: quantity },
    ...(byType ? [] : [order]),
    ...[
      { title: "FLOPs", value: (row) => row.flops, show: quantity },
      { title: "Bytes", value: (row) => row.bytes, show: size },
      { title: "Gain from threads", value: (row) => row.speedup, show: (gain) => (gain ? `${gain.toFixed(1)}×` : NOT_MEASURED) },
    ].filter((column) => rows.some((row) => [row, ...(row.children ?? [])].some((one) => column.value(one) != null))),
    ...[...new Set(rows.flatMap(counted))].map((name) => ({
      title: words(name),
      value: (row) => row.counters?.[name],
      show: (value) => counterFigure(name, value),
    })),
  ];
  return sortableTable(columns, rows, time);
}

function operatorsCard(result, title) {
  const { profile } = result;
  if (!profile) return null;
  const box = el(".operators");
  let byType = true;
  const search = el("input", {
    type: "search",
    placeholder: "Filter",
    "aria-label": "Filter operators",
    oninput: draw,
  });
  function draw() {
    const text = search.value.toLowerCase();
    const matches = (row) => `${row.name} ${row.module ?? ""}`.toLowerCase().includes(text);
    const rows = (byType ? profile.by_type : profile.operators.map(withUnattributed))
      .map((row) => (matches(row) ? row : { ...row, children: row.children?.filter(matches) }))
      .filter((row) => matches(row) || row.children?.length);
    const omitted = !byType && profile.omitted > 0;
    fill(
      box,
      operatorTable(rows, byType),
      omitted &&
        note(`${plural(profile.omitted, "smaller operator")} not shown; the operators file has them all.`),
    );
  }
  const group = (chosen) => {
    byType = chosen;
    draw();
  };
  draw();
  const overhead =
    result.trace_overhead == null ? "" : `, at ${result.trace_overhead.toFixed(2)}× the untraced latency`;
  const fallbacks = profile.fallbacks.map(({ name }) => name).join(", ");
  return card(
    title,
    [
      search,
      chooser(
        "Grouping",
        [
          [true, "By type"],
          [false, "By instance"],
        ],
        group,
      ),
    ],
    legend([
      [`delegated ${percent(profile.delegated_share)}`, "var(--delegate)"],
      [`CPU kernels ${percent(profile.kernel_share)}`, "var(--parameter)"],
      [`between operators ${percent(profile.unattributed_share)}`, "var(--other)"],
    ]),
    box,
    fallbacks ? note(`Fell back to CPU kernels: ${fallbacks}.`) : null,
    note([`Per inference, over ${profile.inferences} traced${overhead}.`, ...profile.notes].join(" ")),
  );
}

function countersCard(result) {
  if (!result.settings.passes.includes("counters")) return null;
  const counters = Object.entries(result.counters);
  const pairs = counters.map(([name, value]) => [
    words(name),
    value == null ? null : counterFigure(name, value),
  ]);
  const missing = counters.filter(([, value]) => value == null).map(([name]) => name);
  const reasons = groups(missing, (name) => whyMissing(result, `counters.${name}`)).map(([reason, names]) =>
    note(prose(`No ${names.map(words).join(", ")}: ${reason}`)),
  );
  const prefill = Object.entries(result.prefill?.counters ?? {}).filter(([, value]) => value != null);
  return card(
    `Counters per ${result.step ? `${result.step.name} step` : "inference"}`,
    null,
    factList(pairs),
    prefill.length > 0 && el("h4", "Per prefill call"),
    prefill.length > 0 && factList(prefill.map(([name, value]) => [words(name), counterFigure(name, value)])),
    reasons,
  );
}

SECTIONS.push(({ prefill, prefill_profile: profile }) =>
  operatorsCard({ ...prefill, profile }, `Operators of a prefill of ${plural(prefill?.tokens ?? 0, "token")}`),
);
SECTIONS.push((result) => operatorsCard(result, result.step ? `Operators of a ${result.step.name} step` : "Operators"));
