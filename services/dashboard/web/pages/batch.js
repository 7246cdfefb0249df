// A batch: its progress, the loose test against ours, failures by check, and the grid.

// Task defects and the service's own errors say nothing about a kernel.
const judgedIn = ({ counts: { outcomes } }) =>
  sum(["pass", "fail", "inconclusive"].map((outcome) => outcomes[outcome] ?? 0));

// The shares that the loose test and we accept, under the headings ACCEPTED.
const ACCEPTED = [">Loose test", ">Kernel Assay"];
const acceptedCells = (batch) => [
  h("td.number", percent(batch.counts.loose_accepted, judgedIn(batch))),
  h("td.number", h("strong", percent(batch.counts.outcomes.pass ?? 0, judgedIn(batch)))),
];

function batchFacts(batch, grid) {
  return [
    h("span", counted(batch.total, "kernel")),
    batch.created_at &&
      h("span", when(batch.created_at), batch.user && [" by ", named(batch.user)]),
    grid.devices.length > 0 && h("span", grid.devices.map(deviceName).join("; ")),
    grid.policies.length > 0 && h("span", `policy ${grid.policies.join("; ")}`),
    labelChips(batch),
  ];
}

function progressCard({ batch, status }) {
  const queue = status && `${whole(status.running)} running, ${whole(status.queued)} queued`;
  return card(
    "Outcomes",
    [`${whole(batch.finished)} of ${whole(batch.total)}`, queue || batchState(batch)].join(" · "),
    h(".tall", outcomeBar(batch.counts.outcomes, batch.total)),
    outcomeLegend(batch.counts.outcomes),
    status?.warning && notice(status.warning),
    batch.shortfall && notice(`Incomplete: ${batch.shortfall}.`),
  );
}

function looseTestCard(batch) {
  const { outcomes, loose_accepted, missed, tolerance_free } = batch.counts;
  const judged = judgedIn(batch);
  const row = (name, count, kind) =>
    h(
      ".versus",
      h(
        ".spread",
        h("span", name),
        h("span", h("strong", whole(count)), h("span.muted", ` (${percent(count, judged)})`)),
      ),
      bar(count, judged, kind),
    );
  const showMissed = here({ show: "missed", check: "", q: "", offset: "" });
  return card(
    "The loose test against ours",
    `of ${whole(judged)} judged`,
    row("The loose test accepts", loose_accepted, "loose"),
    row("Kernel Assay accepts", outcomes.pass ?? 0, "pass"),
    h(
      ".tiles",
      tile(
        "Missed by the loose test",
        whole(missed),
        `${percent(missed, loose_accepted)} of those it accepts`,
        showMissed,
      ),
      tile(
        "Wrong at any tolerance",
        whole(tolerance_free),
        `${percent(tolerance_free, outcomes.fail)} of the failures`,
      ),
    ),
  );
}

function failuresCard(batch, chosen) {
  const failing = batch.counts.checks
    .filter(({ count }) => count)
    .sort((a, b) => b.count - a.count);
  const row = ({ id, title, count, of, low, high }) => {
    const interval = `95% interval: ${percent(low, 1)} to ${percent(high, 1)}`;
    return h(
      "a.check-row",
      {
        href: here({ check: id === chosen ? "" : id, offset: "" }),
        "aria-current": id === chosen && "true",
        title: `${percent(count, of)} of those to which it applies. ${interval}`,
      },
      h("span.clipped", h("span.id", id), ` ${title}`),
      bar(count, failing[0].count, "fail"),
      h("strong.number", whole(count)),
      h("span.nowrap.muted", `of ${whole(of)}`),
    );
  };
  const none = judgedIn(batch) ? "No check has failed." : "No kernel has been judged.";
  return card(
    "Failures by check",
    failing.length > 0 && "Choose one to filter the kernels",
    failing.length ? h(".check-rows", failing.map(row)) : h("p.muted", none),
  );
}

function gridFilters({ batch, grid }, { q = "", show = "", check = "" }) {
  const { outcomes, missed } = batch.counts;
  const choices = [
    ["", "All", batch.finished],
    ["missed", "Missed by the loose test", missed],
    ...OUTCOMES.map((name) => [name, capitalised(spaced(name)), outcomes[name] ?? 0]),
  ]
    .filter(([value, , count]) => count || !value || value === show)
    .map(([value, text, count]) => [value, [text, h("span.count", whole(count))]]);
  // Typing replaces the address, so that Back does not undo one letter at a time.
  const oninput = ({ target }) => location.replace(here({ q: target.value, offset: "" }));
  const checks = grid.columns.map(({ id, title }) => [id, `${id} ${title}`]);
  return h(
    ".filters",
    h("input", {
      id: "search",
      type: "search",
      value: q,
      oninput,
      placeholder: "Search id, task or reason  ( / )",
      "aria-label": "Search the kernels",
    }),
    switcher("Outcome", "show", show, choices, { offset: "" }),
    menu("Failed check", check, [["", "Any or none"], ...checks], (id) =>
      go({ check: id, offset: "" }),
    ),
  );
}

function gridTable(batchId, { columns, rows }) {
  const heading = ({ id, title }) => h("th.check", { scope: "col", title }, h("span", id));
  const cell = (row, { id }, column) => {
    const status = STATUSES[row.statuses[column]];
    if (!status) return h("td.cell");
    // The row's own link serves the keyboard, which would otherwise stop 19 times a row.
    const link = {
      href: kernelAddress(batchId, row.id, id),
      tabindex: -1,
      title: `${id}: ${spaced(status)}`,
    };
    return h("td.cell", h("a", link, mark(status), unseen(spaced(status))));
  };
  const line = (row) =>
    h(
      "tr",
      h(
        "th.kernel",
        { scope: "row" },
        h("a.clipped", { href: kernelAddress(batchId, row.id) }, named(row.id)),
        h(".clipped.muted", row.reason),
      ),
      h("td", badge(row.outcome)),
      h("td.muted", { true: "accepts", false: "rejects" }[row.loose_test] ?? "–"),
      columns.map((column, i) => cell(row, column, i)),
    );
  return table(["Kernel", "Outcome", "Loose test", ...columns.map(heading)], rows.map(line), "grid");
}

function gridCard(data, parameters) {
  const { batch, grid, page_size: size } = data;
  if (!batch.finished)
    return emptyCard("Kernels", "No verdicts yet", "Each kernel appears here once it is audited.");
  const offset = Number(parameters.offset ?? 0);
  const clear = h("a", { href: batchAddress(parameters.batch) }, "Show all kernels");
  const key = (status) => h("span", mark(status), spaced(status));
  return card(
    "Kernels",
    data.pending
      ? `Reading verdicts: ${percent(data.read, data.grid_rows)}`
      : counted(grid.matches, "match", "matches"),
    data.grid_rows < batch.finished &&
      notice(`Only the first ${whole(data.grid_rows)} verdicts are here; assay results has all.`),
    gridFilters(data, parameters),
    grid.rows.length
      ? gridTable(parameters.batch, grid)
      : empty(data.pending ? "Searching" : "No kernel matches", clear),
    h(
      "footer",
      h(".legend", STATUSES.slice(1).map(key)),
      grid.matches > size &&
        h(
          ".actions",
          grid.rows.length > 0 &&
            h("span.muted", `${whole(offset + 1)} to ${whole(offset + grid.rows.length)}`),
          pageLink("Previous", offset > 0 && { offset: Math.max(0, offset - size) }),
          pageLink("Next", offset + size < grid.matches && { offset: offset + size }),
        ),
    ),
  );
}

async function batchPage(parameters) {
  const data = await ask("batch", parameters);
  const { batch } = data;
  const compare = h(
    "a.button",
    { href: address("compare", { new: batch.batch_id }) },
    "Compare with another",
  );
  return {
    title: `Batch ${batch.batch_id}`,
    pending: data.pending,
    live: batch.finished < batch.total,
    body: [
      pageHead(
        ["Batch ", h("span.id", named(batch.batch_id))],
        batchFacts(batch, data.grid),
        !SAVED && batch.finished === batch.total && compare,
      ),
      h(
        ".halves",
        h(".stack", progressCard(data), looseTestCard(batch)),
        failuresCard(batch, parameters.check),
      ),
      gridCard(data, parameters),
    ],
  };
}
