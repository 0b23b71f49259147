"""Reads a report in the browser as a user would."""

PHONE = {"width": 390, "height": 800}
FAINT = """() => {
  const pen = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const luminance = (layers) => {
    for (const layer of layers) Object.assign(pen, { fillStyle: layer }).fillRect(0, 0, 1, 1);
    const [red, green, blue] = [...pen.getImageData(0, 0, 1, 1).data].map((byte) => byte / 255)
      .map((part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  };
  const behind = (node) =>
    node ? [...behind(node.parentElement), getComputedStyle(node).backgroundColor] : [];
  return [...document.querySelectorAll("main :not(:disabled)")].filter((node) => {
    if (![...node.childNodes].some((child) => child.data?.trim())) return false;
    const ratio = luminance(behind(node)) / luminance([getComputedStyle(node).color]);
    return Math.max(ratio, 1 / ratio) < 4.5;
  }).map((node) => node.textContent);
}"""
COLORS = """canvas => new Set(new Uint32Array(
  canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer))"""


def show(page, run, address=""):
    page.goto((run.path / "report.html").as_uri() + address)
    page.wait_for_selector(".tiles")


def card(page, title):
    return page.locator(".card", has=page.get_by_role("heading", name=title, level=3))


def text(locator):
    return locator.inner_text().replace("\xa0", " ")


def paints(page, chart, variable):
    """Whether a chart's canvas holds the theme's colour of that name."""
    canvas = page.get_by_role("img", name=chart).locator("canvas")
    return canvas.evaluate(
        f"""(canvas, name) => {{
          const wanted = parseInt("ff" + color(name).slice(1).match(/../g).reverse().join(""), 16);
          return ({COLORS})(canvas).has(wanted);
        }}""",
        variable,
    )


def in_view(locator):
    """Whether all of it is on the screen."""
    return locator.evaluate(
        """node => {
          const { width, top, left, bottom, right } = node.getBoundingClientRect();
          return width > 0 && top >= 0 && left >= 0 && bottom <= innerHeight && right <= innerWidth;
        }"""
    )


def has_focus(locator):
    return locator.evaluate("node => node === document.activeElement")


def off_screen(page):
    """The texts of the table cells that reach beyond the screen's width."""
    return page.locator("td").evaluate_all(
        "all => all.filter(td => td.getBoundingClientRect().right > innerWidth).map(td => td.innerText)"
    )


def faint_texts(page):
    """The texts whose contrast with what lies behind them is under WCAG's 4.5:1."""
    return page.evaluate(FAINT)
