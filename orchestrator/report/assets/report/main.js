// Lays the report out. Only the chosen result is unpacked and drawn, so a large run opens as fast as a small one.

const detailBox = el(".stack");
const detailTitle = el("h2");
const detailButtons = el(".tools");
const detailHead = el(".detail-head", { tabindex: -1 });
const overviewBox = el(".stack", { tabindex: -1 });
let picker = null;
let shownId = null;

async function unpack(detail) {
  if (typeof detail !== "string") return detail;
  const bytes = Uint8Array.from(atob(detail), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

function markChosenCell() {
  for (const cell of document.querySelectorAll(".cell")) {
    cell.ariaCurrent = cell.dataset.id === shownId ? "true" : null;
  }
}

function drawResult(result) {
  const status = el("p.note", { role: "status" });
  fill(detailTitle, resultName(result));
  fill(detailButtons, perfettoButtons(result, status));
  fill(
    detailBox,
    status,
    failedLaunchesCard(result),
    appOptions(result),
    generationCard(result),
    tiles(result),
    DATA.results.length > 1 && warningsCard("Warnings for this result", result.warnings, Infinity),
    SECTIONS.map((section) => section(result)),
    el(".pair", conditionsCard(result), el(".stack", countersCard(result), filesCard(result))),
  );
}

function drawUnknown(id) {
  fill(detailTitle, "No such result");
  fill(detailButtons);
  const links = DATA.results.map((result) => el("li", resultLink(result)));
  const message = el("p", { role: "alert" }, "This run has no result ", el("code", id), ". It has these:");
  fill(detailBox, el("section.card", el(".finding.bad", message, el("ul", links))));
}

/** An address without a result is the overview, with the best or the first measured result beneath it. */
async function showPlace(place) {
  const id = place || DATA.opening;
  if (id !== shownId && id != null) {
    shownId = id;
    const index = DATA.results.findIndex((result) => result.id === id);
    const result = index >= 0 && (await unpack(DATA.details[index]));
    if (id !== shownId) return null;
    if (result) drawResult(result);
    else drawUnknown(id);
    if (picker) picker.selectedIndex = index;
    markChosenCell();
    releaseRemovedCharts();
  }
  return place ? detailHead : overviewBox;
}

function runTitle() {
  const some = (key, noun) => {
    const names = [...new Set(DATA.results.map((result) => result[key]))];
    return names.length === 1 ? names[0] : plural(names.length, noun);
  };
  return `${some("model", "model")} on ${some("device", "device")}`;
}

function drawReport() {
  const { commit, branch, subject, ci } = DATA.provenance;
  const facts = [
    utcTime(DATA.created),
    commit && [branch && `${branch} `, el("code", { title: subject }, commit.slice(0, 8))],
    ci && webLink(ci.url, `CI job ${ci.job ?? ci.run ?? ""}`),
  ];
  const names = DATA.results.map((result) => [result.id, resultName(result)]);
  picker = names.length > 1 && chooser("Result", names, (id) => go(id));
  const back = names.length > 1 && placeLink("", "↑ Overview");
  fill(
    document.body,
    el(
      "main",
      masthead(runTitle(), facts),
      answerCard(),
      badges(),
      failuresCard(),
      warningsCard("Before you compare", DATA.warnings.slice(0, DATA.leading_warnings)),
      comparisonsCard(),
      fill(overviewBox, overviewCard(markChosenCell)),
      tradeOffCard(),
      budgetsCard(),
      warningsCard("Warnings", DATA.warnings.slice(DATA.leading_warnings), 3, repeatedWarningsNote()),
      fill(detailHead, detailTitle, el(".tools", back, picker, detailButtons)),
      detailBox,
      reproduceCard(),
    ),
  );
  const go = followPlaces(showPlace);
}

drawReport();
