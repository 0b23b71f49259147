// Joules above idle, the watts behind them, and each rail's part.

function railTable({ rails, per }) {
  const name = (rail) => (rail.counted ? rail.name : `${rail.name} (overlaps others, not added)`);
  const column = (title, key, unit) => ({ title, value: (rail) => figure(unit, rail[key]) });
  const columns = [
    { title: "Rail", value: name, text: true },
    column(`One ${per}`, "joules_per_inference", "J"),
    column("Working", "watts", "W"),
    column("Idle", "idle_watts", "W"),
  ];
  return plainTable(columns, rails);
}

function energyCard(result) {
  const { energy } = result;
  if (!energy) return null;
  if (!energy.source) return card("Energy", null, note(prose(whyMissing(result, "energy"))));
  const { median, ci95 } = energy.joules_per_inference;
  const spread = ci95 ? `95%: ${figureRange("J", ci95, median)}` : "one launch";
  const caption = median == null ? whyMissing(result, "energy.joules_per_inference") : spread;
  return card(
    "Energy",
    null,
    figureTiles([
      [`One ${energy.per}, above idle`, figure("J", median), caption],
      ["Working", figure("W", energy.watts), `in windows of ${figure("s", energy.window_s)}`],
      ["Idle", figure("W", energy.idle_watts), "between them"],
    ]),
    energy.rails.length > 1 && railTable(energy),
    note(`The source is ${energy.meter}; that leaves out ${energy.leaves_out}.`),
  );
}

SECTIONS.push(energyCard);
