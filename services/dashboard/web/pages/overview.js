// The overview: the queue, throughput, batches, and workers with their cards.

const WORKERS_SHOWN = 24;
const SPANS = [
  ["", "Hour"],
  ["24", "Day"],
  ["168", "Week"],
];

function queueTiles({ status, last_minute }) {
  const working = status.workers.filter((worker) => worker.state === "active");
  const ready = working.flatMap((worker) => worker.devices).filter((device) => !device.trouble);
  const devices = sum(status.workers.map((worker) => worker.devices.length));
  const wait =
    status.queued &&
    last_minute &&
    `about ${duration(60 * Math.ceil(status.queued / last_minute), 2)} at this rate`;
  return h(
    ".tiles",
    tile(
      "Queued",
      whole(status.queued),
      wait || `in ${counted(status.batches.length, "batch", "batches")}`,
    ),
    tile(
      "Running",
      whole(status.running),
      `of ${counted(sum(ready.map((device) => device.slots)), "slot")}`,
    ),
    tile("Verdicts", whole(last_minute), "in the last minute"),
    tile(
      "Devices ready",
      whole(ready.length),
      `of ${whole(devices)}, on ${counted(status.workers.length, "worker")}`,
    ),
  );
}

function batchState(batch) {
  if (batch.cancelled) return "cancelled";
  return batch.finished < batch.total ? `${percent(batch.finished, batch.total)} done` : "finished";
}

function batchRow(batch) {
  return h(
    "tr",
    h("td", batchLink(batch.batch_id)),
    h("td", labelChips(batch)),
    h(
      "td.nowrap",
      when(batch.created_at),
      batch.user && h("span.muted", " by ", named(batch.user)),
    ),
    h("td.number", whole(batch.total)),
    h("td.wide", outcomeBar(batch.counts.outcomes, batch.total)),
    h("td.nowrap", batchState(batch)),
    acceptedCells(batch),
  );
}

function batchesCard({ batches, more }, { before, label }) {
  if (!batches.length && (before || label))
    return card(
      "Batches",
      h("a", { href: address("") }, "Show all"),
      empty("No such batches", "None is older, or has this label."),
    );
  if (!batches.length) {
    const hint = "Submit kernels to this coordinator, and their verdicts appear here as they come.";
    const example = `assay submit kernels.jsonl --server ${serverAddress}`;
    return emptyCard("Batches", "No batches yet", hint, example);
  }
  const headings = ["Batch", "Labels", "Submitted", ">Kernels", "Outcomes", "State", ...ACCEPTED];
  const key = (outcome) => h("span", h("span.swatch.fill", { class: outcome }), spaced(outcome));
  return card(
    "Batches",
    label
      ? [h("span.chip", label), h("a", { href: address("") }, "Show all")]
      : "With the share of kernels that each test accepts",
    table(headings, batches.map(batchRow)),
    h(
      "footer",
      h(".legend", OUTCOMES.map(key)),
      (more || before) &&
        h(
          ".actions",
          pageLink("Newest", before && { before: "" }),
          pageLink("Older", more && { before: batches.at(-1).batch_id }),
        ),
    ),
  );
}

// Each is {view, doubt}, two functions of a device. Later scripts add theirs.
const SELF_CHECKS = [];

// As [status, words].
function healthOf(device, worker) {
  if (worker.state === "silent") return ["inconclusive", "not heard from"];
  if (device.trouble) return ["fail", "out of service"];
  const doubt = SELF_CHECKS.map((check) => check.doubt(device)).find(Boolean);
  return doubt ? ["inconclusive", doubt] : ["pass", "healthy"];
}

function deviceView(device, worker) {
  const facts = [
    device.memory_bytes > 0 && `${Math.round(device.memory_bytes / 2 ** 30)} GiB`,
    device.architecture,
    counted(device.slots, "slot"),
    device.cuda_compiler && "nvcc",
  ];
  return h(
    ".device",
    h(
      ".spread",
      h(
        "",
        h("strong", named(deviceName(device.name))),
        h(".muted", facts.filter(Boolean).join(" · ")),
      ),
      badge(...healthOf(device, worker)),
    ),
    device.trouble && notice(device.trouble),
    SELF_CHECKS.map((check) => check.view(device)),
  );
}

function workerView(worker) {
  const state = { active: "pass", draining: "not_applicable" }[worker.state] ?? "fail";
  return h(
    "article.worker",
    h(
      "header.spread",
      h("h3", named(worker.name)),
      h(
        "span.nowrap",
        h("span.muted", `${whole(worker.running)} running `),
        badge(state, worker.state),
      ),
    ),
    worker.devices.map((device) => deviceView(device, worker)),
  );
}

const needsCare = (worker) =>
  worker.devices.some((device) => healthOf(device, worker)[0] !== "pass");

function workersCard(workers, all) {
  if (!workers.length) {
    const hint = "Nothing is audited until one connects. On each machine that has a card, run:";
    return emptyCard("Workers", "No workers", hint, `assay worker --server ${serverAddress}`);
  }
  const shown = workers
    .toSorted((a, b) => needsCare(b) - needsCare(a))
    .slice(0, all ? undefined : WORKERS_SHOWN);
  return card(
    "Workers",
    counted(workers.length, "worker"),
    h(".workers", shown.map(workerView)),
    shown.length < workers.length &&
      h("footer", pageLink(`Show all ${whole(workers.length)}`, { workers: "all" })),
  );
}

async function overviewPage(parameters) {
  const { hours = "", before, label } = parameters;
  const data = await ask("overview", { hours, before, label });
  const warning = (batch) =>
    batch.warning && notice(batchLink(batch.batch_id), `: ${batch.warning}`);
  const ailing = data.status.workers.filter(needsCare).length;
  return {
    title: "Overview",
    live: true,
    body: [
      pageHead("Overview"),
      h(
        ".notices",
        ailing > 0 &&
          notice(`${counted(ailing, "worker needs", "workers need")} attention; see below.`),
        data.status.batches.slice(0, 5).map(warning),
      ),
      queueTiles(data),
      card(
        [
          "Throughput ",
          h(
            "span.muted",
            `verdicts per ${duration(data.throughput.step).replace(/^1 min$/, "minute")}`,
          ),
        ],
        switcher("Span of time", "hours", hours, SPANS),
        throughputChart(data.throughput),
      ),
      batchesCard(data, parameters),
      workersCard(data.status.workers, parameters.workers),
    ],
  };
}
