// Which layers ran on which processor, for a model that uses a GPU or an NPU.

const processorBackground = (processor) => categoryBackground(processor === "CPU" ? "parameter" : "delegate");

function processorsTable(layers) {
  const name = (_, layer) => [
    layer.layer,
    el("small", layer.operators.join(", ")),
    layer.refusals.map((reason) => el("small", reason)),
  ];
  const bar = (share, layer) =>
    share == null ? NOT_MEASURED : shareBar(share, processorBackground(layer.processor));
  const order = { title: "Order", ascending: true, value: (layer) => layer.order };
  const amounts = [
    { title: "Time", value: (layer) => layer.ms, show: duration },
    { title: "Cycles", value: (layer) => layer.cycles, show: quantity },
  ];
  const columns = [
    { title: "Layer", text: true, value: (layer) => layer.layer, show: name },
    { title: "Ran on", text: true, value: (layer) => layer.processor },
    { title: "Share", value: (layer) => layer.share, show: bar },
    ...amounts.filter((column) => layers.some((layer) => column.value(layer) != null)),
    order,
  ];
  const rows = layers.map((layer, index) => ({ ...layer, order: index + 1 }));
  return sortableTable(columns, rows, order, "processors");
}

function processorsCard({ processors, simulated }) {
  if (!processors) return null;
  const { layers, notes, omitted } = processors;
  const counts = groups(layers, (layer) => layer.processor).map(([processor, own]) => [
    `${plural(own.length, "layer")} on the ${processor}`,
    processorBackground(processor),
  ]);
  return card(
    "Layers by processor",
    null,
    legend(counts),
    processorsTable(layers),
    simulated && note("Shares are of the simulator's cycles, so a layer on the CPU has none."),
    omitted > 0 && note(`${plural(omitted, "lighter layer")} did not fit on this page.`),
    notes.map((text) => note(text)),
  );
}

SECTIONS.push(processorsCard);
