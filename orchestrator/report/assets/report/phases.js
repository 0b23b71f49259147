// What "one inference" stands for. A language model has several such things, so each figure names its own.

const isLanguageModel = (result) => Boolean(result.step || result.generation);

/** In the trace, counters, memory and stacks passes. */
function stepName({ step }) {
  if (!step) return "inference";
  return step.name === "prefill" ? "prefill call" : "decode step";
}

/** In the timing pass, which calls the method once with the inputs that the file describes. */
function callName(result) {
  if (!isLanguageModel(result)) return "inference";
  const tokens = result.conditions?.chosen.shapes?.[0]?.[1];
  return tokens ? `${tokens}-token call` : "call";
}

/** A card's title, such as "Flame graph of a decode step". */
function ofStep(title, result) {
  return result.step ? `${title} of a ${stepName(result)}` : title;
}

function memoryPhaseName(phase, { step }) {
  if (step?.name === "decode" && phase === "first_inference") return "prefill and first step";
  if (step && phase === "first_inference") return "first prefill call";
  return step && phase === "steady_state" ? `${stepName({ step })}s` : words(phase);
}
