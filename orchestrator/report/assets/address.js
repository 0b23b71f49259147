// The view's state lives in the address, as `#PLACE?key=value&...`, so a link or a reload shows the same.

const watchers = new Set();
let address = readAddress(location.hash);

function readAddress(hash) {
  const [, place, query] = hash.match(/^#?([^?]*)\??(.*)$/s);
  // Unlike decodeURIComponent, this decoder accepts a stray percent sign.
  const decoded = new URLSearchParams(`place=${place.replace(/[&+]/g, encodeURIComponent)}`).get("place");
  return { place: decoded, state: new URLSearchParams(query) };
}

/** A link to a place, in the present view. A zoom, a filter and opened branches belong to one result. */
function linkTo(place, keepsZoom = true) {
  const kept = [...address.state].filter(([key]) => keepsZoom || !/(zoom|filter|branches)$/.test(key));
  const query = String(new URLSearchParams(kept));
  return `#${encodeURIComponent(place)}${query && `?${query}`}`;
}

function stateKey(title) {
  return title.toLowerCase().replace(/[^a-z0-9]+/g, "-");
}

function stateOf(key) {
  return address.state.get(key);
}

function storeAddress() {
  try {
    history.replaceState(
      { scroll: scrollY },
      "",
      linkTo(address.place).replace(/^#$/, location.href.split("#")[0]),
    );
  } catch {
    // Safari refuses many changes in a row. The view still changes, and the next change stores it.
  }
}

/** An empty value stands for the default, and leaves the address. */
function setState(key, value) {
  if (value == null || value === "") address.state.delete(key);
  else address.state.set(key, value);
  storeAddress();
  tellWatchers();
}

/** Calls `update` with the keys' values, now and whenever one changes, for as long as `node` is on the page. */
function watchState(node, keys, update) {
  const values = keys.map(stateOf);
  watchers.add({ node, keys, update, values });
  update(...values);
  return node;
}

function tellWatchers() {
  for (const watcher of watchers) {
    const values = watcher.keys.map(stateOf);
    if (!watcher.node.isConnected) watchers.delete(watcher);
    else if (values.some((value, index) => value !== watcher.values[index])) {
      watcher.values = values;
      watcher.update(...values);
    }
  }
}

/**
 * Makes links within the page, Back and Forward work. `show(place)` draws a place, and gives the element to
 * scroll to. Returns the function that goes to a place.
 */
function followPlaces(show, sharesZoom = false) {
  const arrive = async (scroll, takeFocus) => {
    address = readAddress(location.hash);
    tellWatchers();
    const target = await show(address.place);
    if (scroll != null) scrollTo(0, scroll);
    else target?.scrollIntoView();
    if (takeFocus) target?.focus({ preventScroll: true });
  };
  const go = (place, takeFocus) => {
    storeAddress();
    if (place !== address.place) history.pushState(null, "", linkTo(place, sharesZoom));
    return arrive(null, takeFocus);
  };
  history.scrollRestoration = "manual";
  addEventListener("scrollend", storeAddress);
  addEventListener("popstate", () => arrive(history.state?.scroll));
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(readAddress(link.hash).place, true);
  });
  arrive(history.state?.scroll ?? (address.place ? null : 0));
  return go;
}

function placeLink(place, ...content) {
  return el("a", { href: `#${encodeURIComponent(place)}` }, content);
}

/** Which of the `[value, text]` pairs the address names, or else the usual one. */
function chosenOption(key, options, usual = options[0]?.[0]) {
  return options.find(([value]) => value === stateOf(key))?.[0] ?? usual;
}

function stateChooser(name, key, options, usual = options[0]?.[0]) {
  const select = chooser(name, options, (value) => setState(key, value === usual ? null : value));
  return watchState(select, [key], () => {
    select.selectedIndex = options.findIndex(([value]) => value === chosenOption(key, options, usual));
  });
}

function stateSearch(name, key, placeholder) {
  const oninput = () => setState(key, input.value);
  const input = el("input", { type: "search", placeholder, "aria-label": name, oninput });
  return watchState(input, [key], (text) => {
    if (input.value !== (text ?? "")) input.value = text ?? "";
  });
}
