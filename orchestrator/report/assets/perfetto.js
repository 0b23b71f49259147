// Hands a trace to the Perfetto UI: PING until it answers PONG, then post the bytes, once.

const PERFETTO = "https://ui.perfetto.dev";
const PERFETTO_PATIENCE_MS = 60000;

async function fetchTrace(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  return response.arrayBuffer();
}

/** Must be called in a click, or the browser blocks the window. `bytes` may be a promise. */
async function openInPerfetto(bytes, title) {
  const ui = window.open(PERFETTO);
  if (!ui) throw new Error("the browser blocked the new window");
  try {
    const buffer = await bytes;
    await perfettoAnswers(ui);
    ui.postMessage({ perfetto: { buffer, title } }, PERFETTO);
  } catch (error) {
    ui.close();
    throw error;
  }
}

async function perfettoAnswers(ui) {
  let answered = false;
  const listen = (event) => {
    answered ||= event.source === ui && event.data === "PONG";
  };
  addEventListener("message", listen);
  const deadline = Date.now() + PERFETTO_PATIENCE_MS;
  while (!answered && !ui.closed && Date.now() < deadline) {
    // The window is blank at first, so the ping cannot name an origin. It tells nothing.
    ui.postMessage("PING", "*");
    await new Promise((wake) => setTimeout(wake, 50));
  }
  removeEventListener("message", listen);
  if (!answered) throw new Error(`${PERFETTO} did not answer`);
}
