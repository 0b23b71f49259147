// What an app would get: the options that the model ran with, and where a cold start's time goes.

const LOAD_MODES = { read: "model read into memory", mmap: "model mapped" };

function appOptions({ app, threads }) {
  if (!app) return null;
  const options = [
    threads && plural(threads, "thread"),
    LOAD_MODES[app.load_mode] ?? `load mode ${app.load_mode}`,
    app.weight_cache && `weight cache ${app.weight_cache}`,
    threads > 1 && app.pool_spin && `${app.pool_spin} spin of idle threads`,
  ];
  return el("p.note.app", `Run like an app on ${app.like}: ${options.filter(Boolean).join(", ")}.`);
}

function coldStartCard(result) {
  const cold = result.cold_start_ms;
  if (cold?.starting == null) return null;
  const isMapped = result.app?.load_mode === "mmap";
  const parts = [
    ["Starting the process", cold.starting],
    [isMapped ? "Mapping the model" : "Reading the model", cold.reading],
    ["Preparing it", cold.preparing],
    [isLanguageModel(result) ? "Prefill of the prompt" : "First inference", cold.first_inference],
  ];
  const columns = [
    { title: "Part", text: true, value: ([name]) => name },
    { title: "Time", value: ([, ms]) => duration(ms) },
    { title: "Share", value: ([, ms]) => shareBar(ms / cold.median) },
  ];
  const caption = [
    "Nothing is in the page cache at first, so these take longer than the same steps of a warm launch.",
    cold.bytes_read && `${size(cold.bytes_read)} came from storage, the runner included.`,
  ];
  const title = `Cold start: ${duration(cold.median)}`;
  return card(title, null, plainTable(columns, parts), note(caption.filter(Boolean).join(" ")));
}

SECTIONS.push(coldStartCard);
