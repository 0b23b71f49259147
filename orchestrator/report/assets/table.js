// Tables. A column is `{title, value(row), show?(value, row), text?}`; `text` marks one that holds no number.

const FIRST_ROWS = 15;
const MOST_COLUMNS_ON_A_PHONE = 3;

function headerCell(column, ...content) {
  return el(column.text ? "th" : "th.number", ...content);
}

/** On a phone a wide table's cells wrap, so each carries its column's title. */
function tableRow(columns, row, kind = "tr") {
  const cell = (column, index) => {
    const value = column.value(row);
    const title = index > 0 && typeof column.title === "string" && column.title;
    const selector = `${column.text ? "td.text" : "td.number"}${value == null ? ".blank" : ""}`;
    return el(selector, { "data-title": title }, column.show ? column.show(value, row) : value);
  };
  return el(kind, columns.map(cell));
}

function tableOf(headings, body) {
  const kind = headings.length > MOST_COLUMNS_ON_A_PHONE ? "table.wide" : "table";
  return el(".scroll", el(kind, el("thead", el("tr", headings)), body));
}

function plainTable(columns, rows) {
  const headings = columns.map((column) => headerCell(column, column.title));
  return tableOf(headings, el("tbody", rows.map((row) => tableRow(columns, row))));
}

/**
 * Sorts by a click on a heading. A row's `children` stay beneath it. The order and "Show all" are kept in the
 * address under `key`, and `showRows` on the result replaces the rows.
 */
function sortableTable(columns, rows, usual, key = stateKey(columns[0].title)) {
  const [sortKey, allKey] = [`${key}.sort`, `${key}.all`];
  let sortedBy, descending;

  const ordered = (entries) =>
    [...entries].sort((first, second) => {
      const [a, b] = [sortedBy.value(first), sortedBy.value(second)];
      if (a == null || b == null) return (a == null) - (b == null);
      const order = typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : a - b;
      return descending ? -order : order;
    });

  const headings = columns.map((column) => {
    const onclick = () => {
      const down = column === sortedBy ? !descending : !column.text && !column.ascending;
      setState(sortKey, `${stateKey(column.title)}.${down ? "down" : "up"}`);
    };
    return headerCell(column, el("button", { onclick }, column.title));
  });
  const body = el("tbody");
  const toggle = () => {
    setState(allKey, stateOf(allKey) ? null : "1");
    if (!stateOf(allKey)) more.scrollIntoView({ block: "nearest" });
  };
  const more = el("button.more", { onclick: toggle });

  function draw() {
    const [title, direction] = (stateOf(sortKey) ?? "").split(".");
    const named = columns.find((column) => stateKey(column.title) === title);
    [sortedBy, descending] = named ? [named, direction !== "up"] : [usual, !usual.ascending];
    headings.forEach((heading, index) => {
      heading.ariaSort = columns[index] !== sortedBy ? null : descending ? "descending" : "ascending";
    });
    const flat = ordered(rows).flatMap((row) => [
      [row, "tr"],
      ...ordered(row.children ?? []).map((child) => [child, "tr.child"]),
    ]);
    const expanded = stateOf(allKey) != null;
    fill(body, (expanded ? flat : flat.slice(0, FIRST_ROWS)).map((entry) => tableRow(columns, ...entry)));
    fill(more, expanded ? "Show fewer" : `Show all ${flat.length} rows`).hidden = flat.length <= FIRST_ROWS;
  }
  const box = watchState(el("", tableOf(headings, body), more), [sortKey, allKey], draw);
  box.showRows = (others) => {
    rows = others;
    draw();
  };
  return box;
}

function shareBar(share, background) {
  const width = `${Math.min(1, Math.max(0, share ?? 0)) * 100}%`;
  return el("span.share", el("span.track", el("span", { style: { width, background } })), percent(share));
}

/** `[term, description]` pairs; one without a description is left out. */
function factList(pairs) {
  const known = pairs.filter(([, value]) => value != null && value !== false && value !== "");
  return el(
    "dl",
    known.map(([term, value]) => [el("dt", term), el("dd", value)]),
  );
}
