// Tables. A column is `{title, value(row), show?(value, row), text?}`; `text` marks one that holds no number.

const FIRST_ROWS = 15;

function headerCell(column, ...content) {
  return el(column.text ? "th" : "th.number", ...content);
}

function tableRow(columns, row, kind = "tr") {
  const cell = (column) => {
    const value = column.value(row);
    return el(column.text ? "td.text" : "td.number", column.show ? column.show(value, row) : value);
  };
  return el(kind, columns.map(cell));
}

function plainTable(columns, rows) {
  const head = el(
    "thead",
    el(
      "tr",
      columns.map((column) => headerCell(column, column.title)),
    ),
  );
  return el(
    ".scroll",
    el(
      "table",
      head,
      el(
        "tbody",
        rows.map((row) => tableRow(columns, row)),
      ),
    ),
  );
}

/** Sorts by a click on a heading. A row's `children` stay beneath it. */
function sortableTable(columns, rows, sortedBy) {
  const box = el("");
  let descending = true;
  let expanded = false;

  const ordered = (entries) =>
    [...entries].sort((first, second) => {
      const [a, b] = [sortedBy.value(first), sortedBy.value(second)];
      if (a == null || b == null) return (a == null) - (b == null);
      const order = typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : a - b;
      return descending ? -order : order;
    });

  const heading = (column, index) => {
    const onclick = () => {
      descending = column === sortedBy ? !descending : !column.text;
      sortedBy = column;
      const scrolled = box.firstChild.scrollLeft;
      draw();
      box.firstChild.scrollLeft = scrolled;
      box.querySelectorAll("th button")[index].focus({ preventScroll: true });
    };
    const order = column === sortedBy && (descending ? "descending" : "ascending");
    return headerCell(column, { "aria-sort": order }, el("button", { onclick }, column.title));
  };

  const toggle = () => {
    expanded = !expanded;
    draw();
  };

  function draw() {
    const flat = ordered(rows).flatMap((row) => [
      [row, "tr"],
      ...ordered(row.children ?? []).map((child) => [child, "tr.child"]),
    ]);
    const shown = (expanded ? flat : flat.slice(0, FIRST_ROWS)).map((entry) => tableRow(columns, ...entry));
    fill(
      box,
      el(".scroll", el("table", el("thead", el("tr", columns.map(heading))), el("tbody", shown))),
      flat.length > FIRST_ROWS &&
        el("button.more", { onclick: toggle }, expanded ? "Show fewer" : `Show all ${flat.length} rows`),
    );
  }
  draw();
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
