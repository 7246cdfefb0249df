// The difference between two batches, as `assay diff` gives it.

const CHANGES = [
  ["newly_failing", "Newly failing"],
  ["fixed", "Fixed"],
  ["slower", "Slower"],
  ["undecided", "Undecided now"],
  ["newly_decided", "Newly decided"],
  ["added", "Added"],
  ["removed", "Removed"],
];

const shownOf = (shown, total) =>
  shown < total ? `The first ${shown} of ${whole(total)}; assay diff lists all` : whole(total);

function changesCard(title, changes, total, batches) {
  const side = (change, name) =>
    h(
      "td",
      change[name]
        ? h("a", { href: kernelAddress(batches[name], change.id) }, badge(change[name].outcome))
        : "–",
    );
  const detail = (change) => {
    if (change.old?.timing && change.new?.timing)
      return `speed-up ${figure(change.old.timing.speedup)}× → ${figure(change.new.timing.speedup)}×`;
    return change.new?.reason || (change.old?.reason && `was ${change.old.reason}`);
  };
  const edited = ({ id, edited: what, old: before, new: after }) =>
    before && after ? h("a.edited", { href: here({ id }) }, what ?? "unknown") : "–";
  const row = (change) =>
    h(
      "tr",
      h(
        "td.change",
        h(
          "a",
          { href: kernelAddress(change.new ? batches.new : batches.old, change.id) },
          named(change.id),
        ),
      ),
      side(change, "old"),
      side(change, "new"),
      h("td", edited(change)),
      h("td.muted.reason", detail(change)),
    );
  return card(
    title,
    shownOf(changes.length, total),
    table(["Kernel", "Old", "New", "Edited", "Reason"], changes.map(row)),
  );
}

function ratesCard(title, rates, total = rates.length) {
  const rate = ({ count, of }) =>
    h("td.number", percent(count, of), h("span.muted", ` (${whole(count)} of ${whole(of)})`));
  const value = ({ count, of }) => ratio(count, of);
  const row = (one) =>
    h(
      "tr",
      h("td.rate", named(one.name)),
      rate(one.old),
      rate(one.new),
      h("td.number", shift(value(one.old), value(one.new))),
      h("td.number", figure(one.p, 2)),
      h("td.number", one.regressed ? badge("fail", "regressed") : h("span.muted", "no evidence")),
    );
  const headings = ["Failing", ">Old", ">New", ">Change", ">Corrected p", ">Rise"];
  return (
    total > 0 &&
    card(
      title,
      rates.length < total && shownOf(rates.length, total),
      table(headings, rates.map(row)),
    )
  );
}

function conclusionBadge({ regressions, incomplete }) {
  if (regressions > 0) return badge("fail", counted(regressions, "regression"));
  return incomplete ? badge("error", "Incomplete results") : badge("pass", "No regression");
}

// What was edited in one kernel, beside what its new verdict found.
async function editView(batches, id) {
  const [before, after] = await Promise.all(
    [batches.old, batches.new].map((batch) => ask("kernel", { batch, id })),
  );
  const found = verdictTop(after).filter(Boolean);
  const diff = (title, side) => diffCard(title, before.pair[side], after.pair[side]);
  return h(
    "section.stack.edits",
    { class: currentRoute().parameters.id && "chosen" },
    h(
      "h2",
      h("a", { href: kernelAddress(batches.new, id) }, named(id)),
      [" ", badge(before.verdict?.outcome), " → ", badge(after.verdict?.outcome)],
    ),
    h(
      ".halves",
      h(
        ".stack",
        diff("Candidate", "candidate"),
        before.pair.reference !== after.pair.reference && diff("Task", "reference"),
      ),
      found.length > 0 && h(".stack", found),
    ),
  );
}

function comparisonView(data, batches, edit) {
  if (data.pending) return card("Comparing", null, h("p.muted", "Reading both batches' verdicts."));
  const { rates, totals } = data;
  const difference = (one) => notice(`The ${one.what} differs: ${one.old} → ${one.new}`);
  const changed = CHANGES.filter(([name]) => totals[name]);
  const lists = rates
    ? [
        ratesCard("Overall", [rates.overall, ...(rates.undecided.new.count ? [rates.undecided] : [])]),
        ratesCard("By check", rates.checks),
        ratesCard("By task", rates.tasks, totals.tasks),
      ]
    : changed.map(([name, title]) => changesCard(title, data[name], totals[name], batches));
  const summary = rates
    ? `Each task is tested against itself, with at most a ${percent(rates.alpha, 1)} chance of any false alarm.`
    : changed.map(([name, title]) => `${whole(totals[name])} ${title.toLowerCase()}`).join(", ") ||
      "No kernel's outcome changed.";
  return [
    h("p.conclusion", conclusionBadge(data), summary),
    h(
      ".notices",
      data.lost_passes > 0 &&
        notice(`Passes that are now undecided or removed: ${whole(data.lost_passes)}.`),
      data.differences.map(difference),
      data.warnings.map((warning) => notice(warning)),
    ),
    edit,
    lists,
  ];
}

function sideCard(title, batch) {
  return card(
    [`${title} `, batchLink(batch.batch_id)],
    [labelChips(batch), when(batch.created_at)],
    h(".tall", outcomeBar(batch.counts.outcomes, batch.total)),
    outcomeLegend(batch.counts.outcomes),
  );
}

// The one before it that shares the most labels.
function likelyOld(batches, id) {
  const at = batches.findIndex((batch) => batch.batch_id === id);
  const labels = new Set(at < 0 ? [] : labelsOf(batches[at]));
  const shared = (batch) => labelsOf(batch).filter((label) => labels.has(label)).length;
  const older = batches.slice(at + 1).sort((a, b) => shared(b) - shared(a));
  return (older[0] ?? batches.find((batch) => batch.batch_id !== id))?.batch_id;
}

async function comparePage(parameters) {
  const labelled = (await ask("choices", { label: parameters.label })).batches;
  const offered = labelled.filter((batch) => batch.finished === batch.total);
  const batches = { new: parameters.new ?? offered[0]?.batch_id };
  batches.old = parameters.old ?? likelyOld(offered, batches.new);
  if (!batches.old || !batches.new) {
    const hint =
      "Once two batches have finished, this page shows which kernels broke and which were fixed.";
    return {
      title: "Compare",
      live: true,
      body: [pageHead("Compare"), emptyCard("Batches", "Nothing to compare yet", hint)],
    };
  }
  // A link that is copied must still mean these two next week.
  if (!parameters.old || !parameters.new) history.replaceState(null, "", here(batches));
  const { by = "" } = parameters;
  const data = await ask("difference", { ...batches, by });
  const shown = !data.pending && !by && (parameters.id ?? [...data.newly_failing, ...data.slower][0]?.id);
  const edit = shown && (await editView(batches, shown));
  const choices = new Map(
    [...offered, ...data.batches].map((one) => [
      one.batch_id,
      [when(one.created_at), one.batch_id.slice(0, 8), ...labelsOf(one)].join(" · "),
    ]),
  );
  return {
    title: "Compare",
    pending: data.pending,
    body: [
      pageHead("Compare", null, [
        menu("Old", batches.old, [...choices], (id) => go({ old: id, id: "" })),
        menu("New", batches.new, [...choices], (id) => go({ new: id, id: "" })),
        switcher("Compare", "by", by, [
          ["", "Kernel by kernel"],
          ["rates", "By rates"],
        ]),
      ]),
      h(".halves", sideCard("Old", data.batches[0]), sideCard("New", data.batches[1])),
      comparisonView(data, batches, edit),
    ],
  };
}
