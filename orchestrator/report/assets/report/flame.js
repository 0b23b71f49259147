// The flame graph, root at the top. A click zooms to a frame.

const FRAME_HEIGHT = 21;
const NARROWEST_FRAME = 0.002;
const PLAINLY_SEEN = 0.05;
const OPERATOR = "XNNPACK: ";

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
  if (name.startsWith(OPERATOR)) return name.slice(OPERATOR.length).replace(/ \([^()]*\)/, "");
  if (name.startsWith("[")) return name.replace(/\.so[.\d]*\]$/, "]");
  let short = name.replaceAll("(anonymous namespace)::", "").replace(/@.*/, "").replaceAll("operator()", "operator\0");
  for (let before; before !== short; ) {
    before = short;
    short = short.replace(/\([^()]*\)( const)?/g, "").replace(/<([^<>]*)>/g, (_, inside) => `\x01${inside.length > 12 || inside.includes("::") ? "…" : inside}\x02`);
  }
  const end = short.replace(/(::\{lambda[^}]*\})::operator\0/g, "$1").split("::").slice(-2).join("::");
  return end.replaceAll("\0", "()").replaceAll("\x01", "<").replaceAll("\x02", ">") || name;
}

/** The outermost frames at or beneath `node` that `isHit`. */
function framesOf(node, isHit) {
  return isHit(node) ? [node] : [...node.children.values()].flatMap((child) => framesOf(child, isHit));
}

/** A frame that is too narrow to draw still gets a sliver if the search hits it. */
function flameFrames(root, zoomed, zoom, isHit) {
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
    frames.push({ node, depth, button: el(isHit(node) ? "button.hit" : "button", attributes, el("bdi", shortName(node.name))) });
  };
  const addChildren = (node, depth, start) => {
    let left = start;
    for (const child of [...node.children.values()].sort((a, b) => b.weight - a.weight)) {
      const width = child.weight / zoomed.weight;
      if (width >= NARROWEST_FRAME) {
        add(child, depth, left, width);
        addChildren(child, depth + 1, left);
      } else for (const hit of framesOf(child, isHit)) add(hit, pathTo(hit).length - 1, left, hit.weight / zoomed.weight);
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

function meaningOf(name) {
  if (name.startsWith(OPERATOR)) return "an operator inside XNNPACK";
  if (!name.startsWith("[")) return null;
  if (/threadpool/.test(name)) return "not one function: the thread pool's unnamed code, where threads wait for work";
  return "not one function: all of this library's code that has no name in its file";
}

function hottestTable({ hottest, total }, choose) {
  const find = (name) => [el("button.link", { title: name, onclick: () => choose(name) }, shortName(name)), el("small", meaningOf(name))];
  const own = { title: "Itself", value: (row) => row[1] / total, show: (share) => shareBar(share) };
  const columns = [
    { title: "Function", text: true, value: ([name]) => name, show: find },
    own,
    { title: "With callees", value: (row) => row[2] / total, show: percent },
  ];
  return el(".hottest", el("h4", "Hottest functions"), sortableTable(columns, hottest, own));
}

function flameCard({ flame, stacks, step }) {
  if (!flame?.total) return null;
  const root = flameTree(flame);
  const omitted = 1 - sum(flame.stacks.map(([weight]) => weight)) / flame.total;
  const zoom = (node) => setState("flame.zoom", pathTo(node).slice(1).map(({ index }) => index).join("."));
  const box = el(".flame", { onkeydown: (event) => event.key === "Escape" && zoom(root) });
  const reset = el("button", { onclick: () => zoom(root) }, "Reset zoom");
  const status = el("p.note.flame-status", { "aria-live": "polite" });
  let frames, zoomed;

  /** Highlights it, and zooms in as far as its widest frame needs to be seen. */
  function choose(name) {
    const [widest] = framesOf(root, (node) => node.name === name).sort((a, b) => b.weight - a.weight);
    zoom(pathTo(widest ?? root).find((node) => (widest ?? root).weight >= PLAINLY_SEEN * node.weight));
    setState("flame.search", name);
    (frames.find(({ node }) => node === widest)?.button ?? status).scrollIntoView({ block: "center" });
  }

  function drawFrames(isHit) {
    const hadFocus = [box, reset].some((part) => part.contains(document.activeElement));
    frames = flameFrames(root, zoomed, zoom, isHit);
    const depth = frames.reduce((deepest, frame) => Math.max(deepest, frame.depth), 0);
    fill(box, frames.map(({ button }) => button)).style.height = `${(depth + 1) * FRAME_HEIGHT}px`;
    if (hadFocus) frames.find(({ node }) => node === zoomed).button.focus({ preventScroll: true });
    reset.disabled = zoomed === root;
  }
  watchState(box, ["flame.zoom", "flame.search"], (path, text) => {
    zoomed = (path?.split(".") ?? []).reduce((node, index) => node.children.get(Number(index)) ?? node, root);
    const wanted = (text ?? "").toLowerCase();
    const hits = new Set(flame.names.filter((name) => `${name}\n${shortName(name)}`.toLowerCase().includes(wanted)));
    drawFrames((node) => Boolean(text) && hits.has(node.name));
    box.classList.toggle("searched", Boolean(text));
    const found = sum(flame.stacks.map(([weight, stack]) => (stack.some((index) => hits.has(flame.names[index])) ? weight : 0)));
    fill(
      status,
      zoomed === root ? "Click a frame to zoom. " : `Zoomed to ${shortName(zoomed.name)}, with ${percent(zoomed.weight / flame.total)} of all samples. `,
      text && omitted > 0 && hits.size === 0 ? "It is in none of the stacks that are drawn." : text && `The search matches ${omitted > 0 ? "at least " : ""}${percent(found / flame.total)} of all samples.`,
    );
  });
  const lost = stacks?.lost_callers_share;
  const caption = [
    `${plural(flame.total, "sample")} of steady ${stepName({ step })}s, over all threads. The operator table shares out elapsed time instead.`,
    lost === 0 && "Every stack has its callers.",
    omitted > 0 && `The rarest stacks, ${percent(omitted)} in all, are not drawn.`,
  ];
  const loss = `${lost < 0.001 ? "Under 0.1%" : percent(lost)} of the samples lost their callers. They stand under [callers lost], so a caller's true share can be that much higher.`;
  return card(
    ofStep("Flame graph", { step }),
    [stateSearch("Highlight functions", "flame.search", "Search"), reset],
    lost > 0 && el(".finding.warn", el("p", loss)),
    status,
    box,
    note(caption.filter(Boolean).join(" ")),
    hottestTable(flame, choose),
  );
}

SECTIONS.push(flameCard);
