// The flame graph, root at the top. A click zooms to a frame.

const FRAME_HEIGHT = 21;
const NARROWEST_FRAME = 0.002;

function flameTree({ total, names, stacks }) {
  const root = { name: "all", weight: total, children: new Map(), parent: null };
  for (const [weight, frames] of stacks) {
    let node = root;
    for (const name of frames.map((index) => names[index])) {
      if (!node.children.has(name))
        node.children.set(name, { name, weight: 0, children: new Map(), parent: node });
      node = node.children.get(name);
      node.weight += weight;
    }
  }
  return root;
}

function frameColor(name) {
  const hash = [...name].reduce((mixed, letter) => (mixed * 31 + letter.codePointAt(0)) % 9973, 7);
  return `hsl(${12 + (hash % 38)} 88% ${62 + (hash % 11)}%)`;
}

function flameCard({ flame }) {
  if (!flame?.total) return null;
  const box = el(".flame");
  const search = el("input", {
    type: "search",
    placeholder: "Highlight",
    "aria-label": "Highlight functions",
  });
  let focus = flameTree(flame);

  function draw() {
    const frames = [];
    let deepest = 0;
    const add = (node, depth, left, width) => {
      const top = `${depth * FRAME_HEIGHT}px`;
      const style = {
        top,
        left: `${left * 100}%`,
        width: `${width * 100}%`,
        background: frameColor(node.name),
      };
      const dim = !node.name.toLowerCase().includes(search.value.toLowerCase());
      const title = `${node.name}: ${percent(node.weight / flame.total)}`;
      frames.push(el(dim ? "button.dim" : "button", { style, title, onclick: () => zoom(node) }, node.name));
      deepest = Math.max(deepest, depth);
    };
    const addChildren = (node, depth, start) => {
      let left = start;
      for (const child of [...node.children.values()].sort((a, b) => b.weight - a.weight)) {
        const width = child.weight / focus.weight;
        if (width < NARROWEST_FRAME) break;
        add(child, depth, left, width);
        addChildren(child, depth + 1, left);
        left += width;
      }
    };
    const path = [];
    for (let node = focus; node; node = node.parent) path.unshift(node);
    path.forEach((node, depth) => add(node, depth, 0, 1));
    addChildren(focus, path.length, 0);
    fill(box, frames).style.height = `${(deepest + 1) * FRAME_HEIGHT}px`;
  }
  function zoom(node) {
    focus = node;
    draw();
  }
  search.oninput = draw;
  draw();
  const omitted = 1 - sum(flame.stacks.map(([weight]) => weight)) / flame.total;
  const rest = omitted > 0 ? ` The rarest stacks, ${percent(omitted)} in all, are not drawn.` : "";
  return card("Flame graph", search, box, note(`Steady-state inference. Click a frame to zoom.${rest}`));
}

SECTIONS.push(flameCard);
