// Words figures as the terminal does.

const NOT_MEASURED = "–";

function significant(value, digits = 3) {
  if (value === 0) return "0";
  const magnitude = Math.floor(Math.log10(Math.abs(Number(value.toPrecision(digits)))));
  return value.toFixed(Math.min(12, Math.max(0, digits - 1 - magnitude)));
}

function unitFor(kind, value) {
  return UNITS[kind].find(([scale]) => Math.abs(value) >= scale) ?? UNITS[kind].at(-1);
}

function figure(kind, value) {
  if (value == null) return NOT_MEASURED;
  const [scale, unit] = unitFor(kind, value);
  const whole = ["bytes", "count"].includes(kind) && scale === 1 && Number.isInteger(value);
  return `${whole ? value : significant(value / scale)}\u00a0${unit}`.trim();
}

const duration = (ms) => figure("ms", ms);
const size = (bytes) => figure("bytes", bytes);
const quantity = (count) => figure("count", count);
const percent = (share) => (share == null ? NOT_MEASURED : `${(share * 100).toFixed(1)}%`);
const words = (name) => name.replaceAll("_", " ");
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const sum = (values) => values.reduce((total, value) => total + value, 0);
const utcTime = (iso) => `${iso.slice(0, 16).replace("T", " ")} UTC`;

/** `[key, entries]` pairs, in the order that the keys first appear. */
function groups(entries, keyOf) {
  const found = new Map(entries.map((entry) => [keyOf(entry), []]));
  for (const entry of entries) found.get(keyOf(entry)).push(entry);
  return [...found];
}

function change(ratio) {
  if (ratio == null) return NOT_MEASURED;
  return `${ratio < 1 ? "−" : "+"}${percent(Math.abs(ratio - 1))}`;
}

const durationRange = (bounds, like) => figureRange("ms", bounds, like);

function figureRange(kind, bounds, like) {
  if (!bounds) return null;
  const [scale, unit] = unitFor(kind, like);
  const [low, high] = bounds.map((bound) => bound / scale);
  const digits = significant(low) === significant(high) ? 4 : 3;
  return `${significant(low, digits)} to ${significant(high, digits)}\u00a0${unit}`;
}

/** Text in which `backticks` mark a command. */
function prose(text) {
  return (text ?? "").split("`").map((part, index) => (index % 2 ? el("code", part) : part));
}
