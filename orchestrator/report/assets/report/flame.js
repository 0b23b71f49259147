// The flame graph, root at the top. A click zooms to a frame.

const FRAME_HEIGHT = 21;
const NARROWEST_FRAME = 0.002;

function flameTree({ total, names, stacks }) {
  const root = { name: "all", weight: total, children: new Map(), parent: null };
  for (const [weight, frames] of stacks) {
    let node = root;
    for (const index of frames) {
      if (!node.children.has(index))
        node.children.set(index, { name: names[index], weight: 0, children: new Map(), parent: node, index });
      node = node.children.get(index);
      node.weight += weight;
    }
  }
  return root;
}

function frameColor(name) {
  const hash = [...name].reduce((mixed, letter) => (mixed * 31 + letter.codePointAt(0)) % 9973, 7);
  return `hsl(${12 + (hash % 38)} 88% ${62 + (hash % 11)}%)`;
}

/** Without parameters, long template arguments and outer namespaces, which many names share. */
function shortName(name) {
  if (name.startsWith("[")) return name.replace(/\.so[.\d]*\]$/, "]");
  let short = name.replaceAll("(anonymous namespace)::", "").replace(/@.*/, "").replaceAll("operator()", "operator\0");
  for (let before; before !== short; ) {
    before = short;
    short = short.replace(/\([^()]*\)( const)?/g, "").replace(/<([^<>]*)>/g, (_, inside) => `\x01${inside.length > 12 || inside.includes("::") ? "…" : inside}\x02`);
  }
  const end = short.replace(/(::\{lambda[^}]*\})::operator\0/g, "$1").split("::").slice(-2).join("::");
  return end.replaceAll("\0", "()").replaceAll("\x01", "<").replaceAll("\x02", ">") || name;
}

function flameFrames(root, zoomed, zoom) {
  const frames = [];
  const add = (node, depth, left, width) => {
    const style = {
      top: `${depth * FRAME_HEIGHT}px`,
      left: `${left * 100}%`,
      width: `${width * 100}%`,
      backgroundColor: frameColor(node.name),
    };
    const attributes = {
      style,
      title: `${node.name}: ${percent(node.weight / root.weight)}`,
      "aria-label": node.name,
      "aria-current": node === zoomed && node !== root && "true",
      onclick: () => zoom(node),
    };
    frames.push({ node, depth, button: el("button", attributes, el("bdi", shortName(node.name))) });
  };
  const addChildren = (node, depth, start) => {
    let left = start;
    for (const child of [...node.children.values()].sort((a, b) => b.weight - a.weight)) {
      const width = child.weight / zoomed.weight;
      if (width < NARROWEST_FRAME) break;
      add(child, depth, left, width);
      addChildren(child, depth + 1, left);
      left += width;
    }
  };
  const path = pathTo(zoomed);
  path.forEach((node, depth) => add(node, depth, 0, 1));
  addChildren(zoomed, path.length, 0);
  return frames;
}

function pathTo(frame) {
  const path = [];
  for (let node = frame; node; node = node.parent) path.unshift(node);
  return path;
}

function hottestTable({ hottest, total }) {
  const find = (name) => el("button.link", { title: name, onclick: () => setState("flame.search", name) }, shortName(name));
  const own = { title: "Itself", value: (row) => row[1] / total, show: (share) => shareBar(share) };
  const columns = [
    { title: "Function", text: true, value: ([name]) => name, show: find },
    own,
    { title: "With callees", value: (row) => row[2] / total, show: percent },
  ];
  return el(".hottest", el("h4", "Hottest functions"), sortableTable(columns, hottest, own));
}

function flameCard({ flame, stacks }) {
  if (!flame?.total) return null;
  const root = flameTree(flame);
  const omitted = 1 - sum(flame.stacks.map(([weight]) => weight)) / flame.total;
  const zoom = (node) => setState("flame.zoom", pathTo(node).slice(1).map(({ index }) => index).join("."));
  const box = el(".flame", { onkeydown: (event) => event.key === "Escape" && zoom(root) });
  const reset = el("button", { onclick: () => zoom(root) }, "Reset zoom");
  const status = el("p.note.flame-status", { "aria-live": "polite" });
  let frames, zoomed;

  function drawFrames() {
    const hadFocus = [box, reset].some((part) => part.contains(document.activeElement));
    frames = flameFrames(root, zoomed, zoom);
    const depth = frames.reduce((deepest, frame) => Math.max(deepest, frame.depth), 0);
    fill(box, frames.map(({ button }) => button)).style.height = `${(depth + 1) * FRAME_HEIGHT}px`;
    if (hadFocus) frames.find(({ node }) => node === zoomed).button.focus({ preventScroll: true });
    reset.disabled = zoomed === root;
  }
  watchState(box, ["flame.zoom", "flame.search"], (path, text) => {
    const named = (path?.split(".") ?? []).reduce((node, index) => node.children.get(Number(index)) ?? node, root);
    if (named !== zoomed) {
      zoomed = named;
      drawFrames();
    }
    const wanted = (text ?? "").toLowerCase();
    const hits = new Set(flame.names.filter((name) => `${name}\n${shortName(name)}`.toLowerCase().includes(wanted)));
    for (const { node, button } of frames) button.classList.toggle("dim", Boolean(text) && !hits.has(node.name));
    const found = sum(flame.stacks.map(([weight, stack]) => (stack.some((index) => hits.has(flame.names[index])) ? weight : 0)));
    fill(
      status,
      zoomed === root ? "Click a frame to zoom. " : `Zoomed to ${shortName(zoomed.name)}, with ${percent(zoomed.weight / flame.total)} of all samples. `,
      text && `The search matches ${omitted > 0 ? "at least " : ""}${percent(found / flame.total)} of all samples.`,
    );
  });
  const lost = stacks?.lost_callers_share;
  const caption = [
    `${plural(flame.total, "sample")} of steady inference, over all threads. The operator table shares out elapsed time instead.`,
    lost === 0 && "Every stack has its callers.",
    omitted > 0 && `The rarest stacks, ${percent(omitted)} in all, are not drawn.`,
  ];
  const loss = `${lost < 0.001 ? "Under 0.1%" : percent(lost)} of the samples lost their callers. They stand under [callers lost], so a caller's true share can be that much higher.`;
  return card(
    "Flame graph",
    [stateSearch("Highlight functions", "flame.search", "Search"), reset],
    lost > 0 && el(".finding.warn", el("p", loss)),
    status,
    box,
    note(caption.filter(Boolean).join(" ")),
    hottestTable(flame),
  );
}

SECTIONS.push(flameCard);
