// Elements are built from strings as text nodes, never parsed as HTML, so any name stays text.

const DATA = JSON.parse(document.getElementById("data").textContent);

/** `el("td.number", {title: "..."}, child, ...)`. Children that are null or false are left out. */
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag || "div");
  if (classes.length) node.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  return fill(node, children);
}

function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

function card(title, tools, ...children) {
  return el("section.card", el("header", el("h3", title), tools && el(".tools", tools)), children);
}

function note(text) {
  return text ? el("p.note", text) : null;
}

/** A drop-down of `[value, text]` pairs. */
function chooser(name, options, onChange, chosen = options[0]?.[0]) {
  const select = el(
    "select",
    { "aria-label": name, onchange: () => onChange(options[select.selectedIndex][0]) },
    options.map(([value, text]) => el("option", { selected: value === chosen && "" }, text)),
  );
  return select;
}

/** A link to a web address that came with the data; anything else is shown as text. */
function webLink(url, text) {
  return /^https?:\/\//.test(url ?? "") ? el("a", { href: url, rel: "noreferrer" }, text) : text;
}

/** A command, and a button that copies it. Where the browser forbids that, the command is left selected. */
function copyable(command) {
  const text = el("pre", command);
  const onclick = () => {
    getSelection().selectAllChildren(text);
    navigator.clipboard?.writeText(command).catch(() => {});
  };
  return el(".command", text, el("button", { onclick }, "Copy"));
}

function masthead(title, facts) {
  document.title = `${title} · ptebench`;
  return el(
    "header.masthead",
    el(
      "",
      el(".brand", "ptebench"),
      el("h1", title),
      el(
        ".facts",
        facts.map((fact) => fact && el("span", fact)),
      ),
    ),
    themeButton(),
  );
}
