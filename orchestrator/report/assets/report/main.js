// Lays the report out. Only the chosen result is unpacked and drawn, so a large run opens as fast as a small one.

const detailBox = el(".stack");
let shownIndex = 0;

async function unpack(detail) {
  if (typeof detail !== "string") return detail;
  const bytes = Uint8Array.from(atob(detail), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

function markChosenCell() {
  for (const cell of document.querySelectorAll(".cell")) {
    cell.ariaCurrent = cell.dataset.id === DATA.results[shownIndex].id ? "true" : null;
  }
}

async function showDetail() {
  const linked = DATA.results.findIndex((result) => `#${result.id}` === location.hash);
  const index =
    linked >= 0
      ? linked
      : Math.max(
          0,
          DATA.results.findIndex((result) => result.status === "ok"),
        );
  shownIndex = index;
  const result = await unpack(DATA.details[index]);
  if (index !== shownIndex) return;
  const status = el("p.note", { role: "status" });
  const names = DATA.results.map((entry) => [entry.id, resultName(entry)]);
  const picker = names.length > 1 && chooser("Result", names, (id) => (location.hash = id), result.id);
  fill(
    detailBox,
    el(".detail-head", el("h2", resultName(result)), el(".tools", picker, perfettoButtons(result, status))),
    status,
    failedLaunchesCard(result),
    tiles(result),
    names.length > 1 && warningsCard("Warnings for this result", result.warnings, Infinity),
    SECTIONS.map((section) => section(result)),
    el(".pair", conditionsCard(result), el(".stack", countersCard(result), filesCard(result))),
  );
  markChosenCell();
  releaseRemovedCharts();
}

function runTitle() {
  const some = (key, noun) => {
    const names = [...new Set(DATA.results.map((result) => result[key]))];
    return names.length === 1 ? names[0] : plural(names.length, noun);
  };
  return `${some("label", "model")} on ${some("device", "device")}`;
}

function drawReport() {
  const { commit, branch, subject, ci } = DATA.provenance;
  const facts = [
    utcTime(DATA.created),
    commit && [branch && `${branch} `, el("code", { title: subject }, commit.slice(0, 8))],
    ci && webLink(ci.url, `CI job ${ci.job ?? ci.run ?? ""}`),
  ];
  fill(
    document.body,
    el(
      "main",
      masthead(runTitle(), facts, showDetail),
      badges(),
      failuresCard(),
      warningsCard("Before you compare", DATA.warnings.slice(0, DATA.leading_warnings)),
      comparisonsCard(),
      overviewCard(markChosenCell),
      budgetsCard(),
      warningsCard("Warnings", DATA.warnings.slice(DATA.leading_warnings)),
      detailBox,
      reproduceCard(),
    ),
  );
  if (DATA.results.length) showDetail();
}

addEventListener("hashchange", async () => {
  await showDetail();
  detailBox.firstChild.scrollIntoView({ behavior: "smooth" });
});
drawReport();
