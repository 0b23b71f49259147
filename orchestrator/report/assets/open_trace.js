// The page behind a trace's link. The fragment holds the trace's address and title.

async function offerTrace() {
  const link = new URLSearchParams(location.hash.slice(1));
  const title = link.get("title") ?? "Trace";
  const status = el("p.note", { role: "status" }, "Fetching the trace…");
  const button = el("button.primary", { disabled: "" }, "Open in Perfetto");
  document.title = `${title} · ptebench`;
  fill(document.body, el("main.opener", el(".brand", "ptebench"), el("h1", title), button, status));
  if (!link.get("trace")) return fill(status, "This link names no trace. Was the part after # cut off?");

  let bytes;
  try {
    bytes = await fetchTrace(link.get("trace"));
  } catch (error) {
    const renew = "`orchestrate upload RUN URL --export-perfetto` renews a link that has expired.";
    return fill(status, `Cannot fetch the trace: ${error.message}. ${renew}`);
  }
  fill(status, "The trace goes from this page to Perfetto inside your browser.");
  button.disabled = false;
  button.focus();
  button.onclick = () =>
    openInPerfetto(bytes, title).then(
      () => fill(status, "Opened in Perfetto."),
      (error) => fill(status, `Cannot open the trace: ${error.message}.`),
    );
}

addEventListener("hashchange", offerTrace);
offerTrace();
