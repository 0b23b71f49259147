// What a reader needs to trust a result or repeat it: failed launches, conditions, files and the command.

function failedLaunchesCard(result) {
  if (result.status === "ok") return null;
  const log = (title, text) => (text ? el("details", el("summary", title), el("pre", text)) : null);
  const launch = (failure) => {
    const facts = [words(failure.status), failure.signal, failure.phase && `in ${words(failure.phase)}`];
    return el(
      ".finding",
      el("h4", `${failure.pass} launch ${failure.launch}: ${facts.filter(Boolean).join(", ")}`),
      el("p", prose(failure.error)),
      el("p.muted", prose(failure.remedy)),
      log("The runner's log", failure.log),
      log("The system's log", failure.system_log),
    );
  };
  const reason = !result.failures.length && el(".finding.bad", el("p", prose(result.error)));
  return card("Why this failed", null, reason, result.failures.map(launch));
}

function conditionsCard(result) {
  const { device_info: device, device_state: state, runner, hashes } = result;
  const joined = (...parts) => parts.filter(Boolean).join(", ");
  const known = (value, show) => (value == null ? null : show(value));
  const digests = Object.entries(hashes).filter(([, digest]) => digest);
  return card(
    "Conditions",
    null,
    factList([
      [
        "Device",
        device && joined(device.model, device.arch, device.transport, device.simulated && "simulated"),
      ],
      ["SoC", device?.soc],
      ["OS", device?.os],
      ["Memory", known(device?.memory_bytes, size)],
      ["ExecuTorch", runner && `${runner.executorch}, ${runner.flavour} runner`],
      ["Export", result.export_text],
      ["Method", result.method],
      ["Inputs", result.inputs_text],
      ["Threads", result.threads],
      ["Cores", result.cpus?.join(", ")],
      ["Passes", result.settings.passes.join(", ")],
      ["Against its reference", result.output_check ?? "not checked: the model has no reference outputs"],
      ["Backends", result.backends && (result.backends.join(", ") || "none")],
      ["Hottest", known(state.max_temperature_c, (celsius) => `${celsius.toFixed(1)} °C`)],
      ["Battery", known(state.min_battery_percent, (charge) => `${charge}%`)],
      ["Other load", known(state.other_load_cores, (cores) => `${cores.toFixed(2)} cores`)],
      ...digests.map(([name, digest]) => [
        `Hash of ${name}`,
        el("code", { title: digest }, digest.slice(0, 16)),
      ]),
    ]),
  );
}

const fileUrl = (path) => `./${path.split("/").map(encodeURIComponent).join("/")}`;

function filesCard({ artifacts }) {
  const link = (path) => el("a", { href: fileUrl(path) }, path.split("/").at(-1));
  const pairs = Object.entries(artifacts).map(([name, path]) => [words(name), link(path)]);
  return pairs.length > 0 && card("Files", null, factList(pairs));
}

/** Why this page cannot fetch the files beside it, or null where it can. */
function traceObstacle() {
  if (location.protocol === "file:") return "A page opened as a file cannot hand a trace over.";
  return /Signature=/.test(location.search) ? "This link is signed for the report alone." : null;
}

function perfettoButtons(result, status) {
  const open = async (path, kind) => {
    const obstacle = traceObstacle();
    fill(
      status,
      obstacle && prose(`${obstacle} Run \`orchestrate view RUN\` on this run's folder or S3 address.`),
    );
    if (obstacle) return;
    try {
      await openInPerfetto(fetchTrace(fileUrl(path)), `${resultName(result)}: ${kind}`);
    } catch (error) {
      fill(status, `Cannot open the ${kind}: ${error.message}.`);
    }
  };
  return Object.entries(DATA.trace_artifacts).map(([artifact, kind], index) => {
    const path = result.artifacts[artifact];
    return (
      path &&
      el(index ? "button" : "button.primary", { onclick: () => open(path, kind) }, `Open ${kind} in Perfetto`)
    );
  });
}

function reproduceCard() {
  const { commit, dirty } = DATA.provenance;
  const where = commit ? `At commit ${commit}${dirty ? ", with uncommitted changes" : ""}. ` : "";
  const about = note(`${where}Run ${DATA.run_id}, by ptebench ${DATA.ptebench}.`);
  return card("Reproduce this run", null, copyable(DATA.command), about);
}
