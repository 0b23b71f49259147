// A language model: its three speeds, its cache, and each decode step's time against its position.

function generationTiles(result) {
  const { generation } = result;
  const tile = (title, key, value, caption) =>
    el(
      ".tile",
      el("small", title),
      el("strong", value),
      el("small", caption ?? whyMissing(result, `generation.${key}`)),
    );
  const speed = (title, key, unit) => {
    const { median, ci95 } = generation[key];
    const caption = ci95 ? `95%: ${figureRange(unit, ci95, median)}` : median && "one launch";
    return tile(title, key, figure(unit, median), caption);
  };
  const { kv_cache_bytes: cache, between_tokens_ms: between } = generation;
  const context = cache == null ? null : `for ${plural(generation.context_tokens, "token")}`;
  return el(
    ".tiles",
    speed("Time to first token", "ttft_ms", "ms"),
    speed("Prefill rate", "prefill_tokens_per_s", "tokens/s"),
    speed("Decode rate", "decode_tokens_per_s", "tokens/s"),
    tile(
      "Decode step, p50",
      "between_tokens_ms",
      duration(between.p50),
      between.p99 && `p99 ${duration(between.p99)}`,
    ),
    tile("KV cache", "kv_cache_bytes", size(cache), context),
  );
}

function decodeChart({ token_ms: times, stride, depth, prompt_tokens: prompt }) {
  const positions = times.map((_, index) => depth + prompt + index * stride);
  const accent = color("accent");
  const options = {
    name: "Decode time against position",
    series: [{}, { stroke: accent, width: 1.5, points: { show: times.length <= 80, size: 5, fill: accent } }],
    scales: { y: { range: (_plot, _low, high) => [0, high * 1.1 || 1] } },
    axes: [{ ...xAxis("count", "position in the context"), incrs: WHOLE_STEPS }, yAxis("ms")],
    cursor: { y: false },
    tip: ({ cursor: { idx } }) => [el("strong", duration(times[idx])), `position ${positions[idx]}`],
  };
  return chart(options, [positions, times]);
}

function generationCard(result) {
  const { generation } = result;
  if (!generation) return null;
  const { depth, decode_bytes_per_s: rate, text } = generation;
  const typical = generation.between_tokens_ms.p50;
  const facts = [
    `${plural(generation.prompt_tokens, "prompt token")} in ${plural(generation.prefill_calls, "call")}` +
      `${depth ? ` after ${depth} in the cache` : ""}, and ${generation.generated} generated.`,
    typical &&
      Object.keys(DATA.pairs).length === 0 &&
      "The decode rate counts all the time between the first token and the last, stalls included. " +
        `Steps that all took the p50 would give ${figure("tokens/s", 1000 / typical)}.`,
    rate && `Each point is a decode step's median time. Decoding reads ${size(rate)}/s of weights and cache.`,
  ];
  return card(
    "Generation",
    null,
    generationTiles(result),
    generation.token_ms.length > 0 && decodeChart(generation),
    note(facts.filter(Boolean).join(" ")),
    text != null && el("pre.text", text),
  );
}
