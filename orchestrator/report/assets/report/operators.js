// Where the time goes: the operator table, and the counters of a whole inference.

const NOTABLE_LOSS = 0.1;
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

/** All the text of a row's first cell. */
function operatorText(row) {
  const origin = [row.id != null && `#${row.id}`, row.kind === "kernel" ? "CPU kernel" : row.backend];
  const details = [
    row.inputs && `${tensorList(row.inputs)} → ${tensorList(row.outputs)}`,
    [row.module, row.torch_ops?.join(", "), row.source?.split("/").slice(-2).join("/")].filter(Boolean).join(" · "),
    row.refusal,
    row.kind === "unattributed" && row.counters && "its counters cover the whole delegate call",
  ];
  return [row.name, origin.filter((part) => part && !row.name.startsWith(part)).join(" "), ...details.filter(Boolean)];
}

function operatorName(_, row) {
  const [name, origin, ...details] = operatorText(row);
  return [name, origin && el("span.muted", ` ${origin}`), details.map((line) => el("small", { title: row.source }, line))];
}

/** The FLOPs and bytes of one delegate call, as far as its listed operators tell. */
function workInside({ children, children_omitted: unlisted, calls }) {
  const known = children.filter((child) => child.flops != null);
  const total = (key) => (known.length && calls ? sum(known.map((child) => child[key] * child.calls)) / calls : null);
  return { flops: total("flops"), bytes: total("bytes"), atLeast: unlisted > 0 || known.length < children.length };
}

/** Rows whose shares add up to the whole, as those of a call's children add up to the call's. */
function instanceRows(profile) {
  const rest = (name, ms) => ({
    name,
    kind: "unattributed",
    self_ms: ms,
    share: profile.inference_ms ? ms / profile.inference_ms : null,
  });
  const omitted = (count, wholeMs, shown) => {
    const ms = wholeMs - sum(shown.map((row) => row.total_ms ?? row.self_ms));
    return count > 0 ? [rest(`${plural(count, "smaller operator")}, not listed`, Math.max(0, ms))] : [];
  };
  const inOrder = (rows) => rows.map((row, index) => ({ order: index + 1, ...row }));
  const withRest = (call) => {
    if (!call.children?.length && !call.children_omitted) return call;
    const inside = inOrder(call.children).map((child) => ({ ...child, within: call.order }));
    const children = [...inside, rest("unattributed", call.self_ms)];
    const unlisted = omitted(call.children_omitted, call.total_ms, children);
    // A call's source line is only that of its first operator.
    return { ...call, ...workInside(call), source: null, children: [...children, ...unlisted] };
  };
  const between = rest("Runtime between instructions", profile.unattributed_ms);
  const rows = [...inOrder(profile.operators).map(withRest), between];
  return [...rows, ...omitted(profile.omitted, profile.inference_ms, rows)];
}

/** Tests a row's text against what was typed, where * stands for part of a name and 1,128 for 1×128. */
function textMatcher(text) {
  const plain = (words) => words.toLowerCase().replace(/(\d)\s*[,×]\s*(?=\d)/g, "$1x").replaceAll("×", "x").replace(/\s+/g, " ");
  const [first, ...others] = plain(text).trim().split("*");
  const follows = (word, at) => others.every((part) => (at = word.indexOf(part, at)) >= 0 && (at += part.length) >= 0);
  const inLine = (line) => line.includes(first) && follows(line, line.indexOf(first) + first.length);
  return (lines) => (others.length ? lines : [lines.join(" ")]).map(plain).some(inLine);
}

/**
 * The rows that show `text`, and their share. A call stays for the sake of an operator inside it.
 * The reasons for a fallback name the delegate that did not run it, so they are searched last.
 */
function matchingOperators(rows, text) {
  const shows = textMatcher(text);
  const search = (linesOf) => {
    const matches = (row) => shows(linesOf(row).filter(Boolean));
    const kept = rows
      .map((row) => (matches(row) ? row : { ...row, children: row.children?.filter(matches) }))
      .filter((row) => matches(row) || row.children?.length);
    const counted = kept.flatMap((row) => (matches(row) ? [row] : row.children));
    return { kept, count: counted.length, share: sum(counted.map((row) => row.share ?? 0)) };
  };
  const found = search((row) => [...operatorText({ ...row, refusal: null }), row.source]);
  return found.count ? found : search((row) => [row.refusal]);
}

function operatorTable(rows, byType, key) {
  const counted = (row) => Object.keys(row.counters ?? {}).filter((name) => row.counters[name] != null);
  const bar = (share, row) => shareBar(share, categoryBackground(KIND_COLORS[row.kind] ?? "delegate"));
  const time = {
    title: byType ? "Self time" : "Time",
    value: (row) => row.total_ms ?? row.self_ms,
    show: duration,
  };
  const order = {
    title: "Order",
    ascending: true,
    value: (row) => row.order,
    show: (place, row) => (row.within && place ? `${row.within} › ${place}` : place),
  };
  const work = (show) => (value, row) => (row.atLeast && value != null ? `≥ ${show(value)}` : show(value));
  const columns = [
    { title: "Operator", text: true, value: (row) => row.name, show: operatorName },
    time,
    { title: "Share", value: (row) => row.share, show: bar },
    { title: "Calls", value: (row) => row.calls, show: quantity },
    ...(byType ? [] : [order]),
    ...[
      { title: "FLOPs", value: (row) => row.flops, show: work(quantity) },
      { title: "Bytes", value: (row) => row.bytes, show: work(size) },
      { title: "Gain from threads", value: (row) => row.speedup, show: (gain) => (gain ? `${gain.toFixed(1)}×` : NOT_MEASURED) },
    ].filter((column) => rows.some((row) => [row, ...(row.children ?? [])].some((one) => column.value(one) != null))),
    ...[...new Set(rows.flatMap(counted))].map((name) => ({
      title: words(name),
      value: (row) => row.counters?.[name],
      show: (value) => counterFigure(name, value),
    })),
  ];
  return sortableTable(columns, rows, time, key);
}

/** As a share of the whole traced inference, where the rows' shares are of the rest. */
function lostTime({ lost_ms: lost, elapsed_ms: elapsed }) {
  if (!lost || lost < NOTABLE_LOSS * elapsed) return null;
  const words = `Lost to other processes, and in no row: ${duration(lost)} of ${duration(elapsed)}`;
  return el("p.lost", words, shareBar(lost / elapsed, "var(--warn)"));
}

function operatorsCard(result, title, key, phase) {
  const { profile } = result;
  if (!profile) return null;
  const box = el(".operators");
  const [groupKey, filterKey] = [`${key}.by`, `${key}.filter`];
  const found = el("p.note", { "aria-live": "polite" });
  const instances = instanceRows(profile);
  let grouped, rows;
  watchState(box, [groupKey, filterKey], (group, text) => {
    // Types have no modules, shapes or source lines.
    const finds = (among) => matchingOperators(among, text ?? "").count > 0;
    const onlyInstances = group !== "instance" && !finds(profile.by_type) && finds(instances);
    const byType = group !== "instance" && !onlyInstances;
    if (byType !== grouped) {
      [grouped, rows] = [byType, byType ? profile.by_type : instances];
      fill(box, operatorTable(rows, byType, key));
    }
    const { kept, count, share } = matchingOperators(rows, text ?? "");
    box.firstChild.showRows(kept);
    const total = count ? `Found ${plural(count, "row")}, with ${percent(share)} of the time.` : "No row matches.";
    const unlisted = !byType && profile.omitted > 0 && " The operators file lists every operator.";
    fill(found, text && total, onlyInstances && " No type matches, so these are instances.", unlisted);
  });
  const overhead =
    result.trace_overhead == null ? "" : `, at ${result.trace_overhead.toFixed(2)}× the untraced latency of that launch`;
  const lost = lostTime(profile);
  const traced = `${profile.inferences} traced ones of ${duration(profile.inference_ms)}${lost ? " of their own" : ""}`;
  const fallbacks = profile.fallbacks.map(({ name }) => name).join(", ");
  return card(
    title,
    [
      stateSearch("Filter operators", filterKey, "Filter"),
      stateChooser("Grouping", groupKey, [
        ["type", "By type"],
        ["instance", "By instance"],
      ]),
    ],
    legend([
      [`delegated ${percent(profile.delegated_share)}`, categoryBackground("delegate")],
      [`CPU kernels ${percent(profile.kernel_share)}`, categoryBackground("parameter")],
      [`between operators ${percent(profile.unattributed_share)}`, categoryBackground("other")],
    ]),
    lost,
    found,
    box,
    fallbacks ? note(`Fell back to CPU kernels: ${fallbacks}.`) : null,
    note([`Per ${phase}, over ${traced}${overhead}.`, ...profile.notes].join(" ")),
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
    `Counters per ${stepName(result)}`,
    null,
    factList(pairs),
    prefill.length > 0 && el("h4", "Per prefill call"),
    prefill.length > 0 && factList(prefill.map(([name, value]) => [words(name), counterFigure(name, value)])),
    reasons,
  );
}

SECTIONS.push(({ prefill, prefill_profile: profile }) =>
  operatorsCard({ ...prefill, profile }, `Operators of a prefill of ${plural(prefill?.tokens ?? 0, "token")}`, "prefill", "prefill call"),
);
SECTIONS.push((result) => operatorsCard(result, ofStep("Operators", result), "operators", stepName(result)));
