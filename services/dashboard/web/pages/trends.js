// Trends from night to night: the finished batches that have one label.

// The commonest first.
function labelsIn(batches) {
  const uses = new Map();
  for (const label of batches.flatMap(labelsOf)) uses.set(label, (uses.get(label) ?? 0) + 1);
  return [...uses.keys()].sort((a, b) => uses.get(b) - uses.get(a));
}

const passRate = (night) => ratio(night.counts.outcomes.pass ?? 0, judgedIn(night));
const looseRate = (night) => ratio(night.counts.loose_accepted, judgedIn(night));

// A change between two shares, in percentage points.
function shift(before, after) {
  if (isAbsent(before) || isAbsent(after)) return "–";
  const points = Number((100 * (after - before)).toFixed(1));
  return points === 0
    ? "no change"
    : `${points > 0 ? "▲" : "▼"} ${Math.abs(points).toFixed(1)} points`;
}

// Days, with the hour if any two nights share one.
function nightNames(nights) {
  const days = nights.map((night) => when(night.created_at, DAY));
  return new Set(days).size === days.length ? days : nights.map((night) => when(night.created_at));
}

function checkTrendsCard(nights, names) {
  const failing = nights.flatMap((night) => night.counts.checks).filter(({ count }) => count);
  const checks = [...new Map(failing.map(({ id, title }) => [id, title]))].sort();
  const cell = (night, id) => {
    const { count, of } = night.counts.checks.find((check) => check.id === id) ?? {};
    if (!of) return h("td.muted", "–");
    const href = address("batch", { batch: night.batch_id, check: id });
    const link = { href, tabindex: -1, title: `${whole(count)} of ${whole(of)}` };
    const rounded = count && count / of < 0.005 ? "<1" : Math.round((100 * count) / of);
    return h("td", h("a.heat", link, { vars: { part: count / of } }, rounded));
  };
  const row = ([id, title]) =>
    h(
      "tr",
      h("th.nowrap", { scope: "row" }, h("span.id", id), ` ${title}`),
      nights.map((night) => cell(night, id)),
    );
  return card(
    "Failures by check",
    "in percent of the kernels to which it applies",
    checks.length
      ? table(["Check", ...names], checks.map(row), "heat-map")
      : h("p.muted", "No check has failed."),
  );
}

function nightsCard(nights, label) {
  const row = (night, i) => {
    const earlier = nights[i - 1];
    const link = earlier && address("compare", { old: earlier.batch_id, new: night.batch_id });
    return h(
      "tr",
      h("td.nowrap", when(night.created_at)),
      h("td", batchLink(night.batch_id)),
      h(
        "td",
        labelsOf(night).map((other) => other !== label && h("span.chip", other)),
      ),
      h("td.number", whole(night.total)),
      acceptedCells(night),
      h("td.number", earlier && shift(passRate(earlier), passRate(night))),
      h("td.number", link && h("a", { href: link }, "Compare")),
    );
  };
  const headings = ["Submitted", "Batch", "Other labels", ">Kernels", ...ACCEPTED];
  headings.push(">Change", ">With the one before");
  return card("Batches", null, table(headings, nights.map(row).reverse()));
}

async function trendsPage(parameters) {
  const labels = labelsIn((await ask("choices")).batches);
  const label = parameters.label ?? labels[0];
  const hint =
    "Give each night's batch the same label, and its rates are drawn here once it has finished.";
  const example = `assay submit kernels.jsonl --label ${label && /^[\w.=-]+$/.test(label) ? label : "system=mine"} --server ${serverAddress}`;
  if (!label)
    return {
      title: "Trends",
      live: true,
      body: [pageHead("Trends"), emptyCard("Nights", "No batch has a label", hint, example)],
    };
  // A link that is copied must still mean this label next week.
  if (!parameters.label) history.replaceState(null, "", here({ label }));
  const { points } = await ask("trend", { label });
  const nights = points.toReversed();
  const names = nightNames(nights);
  const series = [
    { name: "The loose test accepts", kind: "loose", values: nights.map(looseRate) },
    { name: "Kernel Assay accepts", kind: "ours", values: nights.map(passRate) },
  ];
  const choices = [...new Set([...labels, label])].map((one) => [one, one]);
  return {
    title: `Trends for ${label}`,
    live: true,
    body: [
      pageHead(
        "Trends",
        h("span", counted(nights.length, "finished batch", "finished batches")),
        menu("Label", label, choices, (one) => go({ label: one })),
      ),
      nights.length
        ? [
            card("Kernels accepted", "of those judged", lineChart(names, series)),
            checkTrendsCard(nights, names),
            nightsCard(nights, label),
          ]
        : emptyCard("Nights", "No finished batch has this label", hint, example),
    ],
  };
}
