// A training run over its steps, or over time: reward, shares and failing checks, and their kernels.

const MOST_SPANS = 30;
const RUN_READING_MILLISECONDS = 300;
const KERNELS_A_PAGE = 50;
const RUN_SHARES = [
  { of: "pass", name: "Pass", kind: "pass" },
  { of: "decoy", name: "Decoy", kind: "decoy" },
  { of: "masked", name: "Masked", kind: "loose" },
];
const RUN_REWARD = { of: "rewarded", name: "Mean reward", kind: "reward" };

// Of the run that was shown last, by the row that each starts after.
let runParts = { key: "", parts: new Map() };

// A part that is full and finished is not asked for again.
async function readRun(run, by) {
  const key = `${by} ${run}`;
  if (runParts.key !== key) runParts = { key, parts: new Map() };
  const { parts } = runParts;
  const deadline = performance.now() + RUN_READING_MILLISECONDS;
  const points = [];
  for (let after = 0; ; ) {
    const known = parts.get(after);
    const part = known?.finished && known.next ? known : await ask("run", { run, by, after });
    parts.set(after, part);
    points.push(...part.points);
    after = part.next;
    if (!after || (!known && performance.now() > deadline)) return { points, pending: after > 0 };
  }
}

// "3" or "3-7", as [from, to].
function rangeIn(text) {
  const [, from, to = from] = /^(\d{1,15})(?:-(\d{1,15}))?$/.exec(text) ?? [];
  if (!from) throw new Refusal(400, "a range of steps is written 3 or 3-7");
  return [Number(from), Number(to)];
}

const rangeText = ({ from, to }) => (from === to ? `${from}` : `${from}-${to}`);
const pointsIn = (points, [from, to]) => points.filter(({ place }) => place >= from && place <= to);

function spanOf(points, from, to) {
  const span = { from, to, first: Infinity, last: 0, verdicts: 0, reward_sum: 0, counts: new Map() };
  for (const point of points) {
    span.first = Math.min(span.first, point.first);
    span.last = Math.max(span.last, point.last);
    span.verdicts += point.verdicts;
    span.reward_sum += point.reward_sum;
    for (const [of, count] of Object.entries(point.counts))
      span.counts.set(of, countIn(span, of) + count);
  }
  return span;
}

const countIn = (span, of) => span.counts.get(of) ?? 0;
const meanReward = (span) => ratio(span.reward_sum, countIn(span, "rewarded"));

// Of a round width, so that they stay put while the run grows. `points` are in order.
function spansOf(points) {
  const [least, most] = [points[0].place, points.at(-1).place];
  const fewest = (most - least + 1) / MOST_SPANS;
  const width = fewest <= 1 ? 1 : roundTop(fewest);
  const groups = Map.groupBy(points, ({ place }) => place - (place % width));
  return [...groups].map(([from, some]) =>
    spanOf(some, Math.max(from, least), Math.min(from + width - 1, most)),
  );
}

const placeName = (place, by) => (by === "time" ? when(place * 60) : `${place}`);
const spanName = ({ from, to }, by) =>
  from === to ? placeName(from, by) : `${placeName(from, by)} to ${placeName(to, by)}`;
const kernelsOf = (span, of) => here({ at: rangeText(span), of, offset: "" });

function runCharts(spans, by) {
  const ticks = spans.map((span) => placeName(span.from, by));
  const names = spans.map((span) => spanName(span, by));
  const series = (one, value) => ({
    ...one,
    values: spans.map(value),
    links: spans.map((span) => kernelsOf(span, one.of)),
  });
  const reward = series(RUN_REWARD, meanReward);
  const shares = RUN_SHARES.map((one) =>
    series(one, (span) => countIn(span, one.of) / span.verdicts),
  );
  const range = [Math.floor(Math.min(0, ...reward.values)), Math.ceil(Math.max(1, ...reward.values))];
  return [
    card(
      "Reward",
      "of the kernels that are not masked",
      lineChart(ticks, [reward], { by, names, range, words: figure, height: 190 }),
    ),
    card("Shares", "of all verdicts", lineChart(ticks, shares, { by, names, height: 190 })),
  ];
}

function runTable(spans, by, titles) {
  const failing = new Set(spans.flatMap((span) => [...span.counts.keys()]));
  for (const { of } of [RUN_REWARD, ...RUN_SHARES]) failing.delete(of);
  const cell = (span, of) => {
    const count = countIn(span, of);
    const link = { href: kernelsOf(span, of), title: `${whole(count)} of ${whole(span.verdicts)}` };
    if (of === RUN_REWARD.of) return h("td", h("a.heat", link, figure(meanReward(span), 2)));
    const part = count / span.verdicts;
    const rounded = count && part < 0.005 ? "<1" : Math.round(100 * part);
    return h("td", h("a.heat", link, { class: of === "pass" && "pass", vars: { part } }, rounded));
  };
  const row = (of, ...name) =>
    h(
      "tr",
      h("th.nowrap", { scope: "row" }, name),
      spans.map((span) => cell(span, of)),
    );
  const heading = (span) => {
    const zoom = { href: here({ only: rangeText(span) }), title: `Zoom to ${spanName(span, by)}` };
    const text = placeName(span.from, by);
    return h("th", { scope: "col" }, span.from < span.to ? h("a", zoom, text) : text);
  };
  const rows = [
    [RUN_REWARD, ...RUN_SHARES].map(({ of, name }) => row(of, name)),
    [...failing].sort().map((id) => row(id, h("span.id", id), ` ${titles[id] ?? ""}`)),
  ];
  return card(
    "Shares and failing checks",
    "in percent of all verdicts; each leads to its kernels",
    table([capitalised(by), ...spans.map(heading)], rows, "heat-map"),
  );
}

async function runKernelsCard(points, { run, by, at, of = RUN_REWARD.of, offset: skipped = 0 }) {
  const range = rangeIn(at);
  const span = spanOf(pointsIn(points, range), ...range);
  const [matches, offset] = [countIn(span, of), Number(skipped)];
  const { from, to, first, last } = span;
  const { rows } = matches
    ? await ask("run_kernels", { run, by, from, to, first, last, of, offset: skipped })
    : { rows: [] };
  const line = (row) =>
    h(
      "tr",
      h(
        "th.kernel",
        { scope: "row" },
        h("a.clipped", { href: kernelAddress(row.batch, row.id) }, named(row.id)),
        h(".clipped.muted", row.reason),
      ),
      h("td", badge(row.outcome)),
      h("td.number", row.reward === null ? "masked" : figure(row.reward)),
      h("td.nowrap", placeName(row.place, by)),
      h("td", batchLink(row.batch)),
    );
  const headings = ["Kernel", "Outcome", ">Reward", capitalised(by), "Batch"];
  const next = offset + KERNELS_A_PAGE;
  const list = card(
    `Kernels at ${by === "step" ? "step " : ""}${spanName(span, by)}: ${of}`,
    counted(matches, "match", "matches"),
    rows.length ? table(headings, rows.map(line), "grid") : h("p.muted", "There is none."),
    matches > KERNELS_A_PAGE &&
      h(
        "footer",
        h(
          ".actions",
          pageLink("Previous", offset > 0 && { offset: Math.max(0, offset - KERNELS_A_PAGE) }),
          pageLink("Next", next < matches && { offset: next }),
        ),
      ),
  );
  list.classList.add("chosen");
  return list;
}

async function runPage(parameters) {
  const { runs, titles } = await ask("runs");
  const run = parameters.run ?? runs[0]?.name;
  const hint = "The trainers' reward functions label each batch with its run and its step.";
  const example = `assay submit kernels.jsonl --label run=first --label step=0 --server ${serverAddress}`;
  if (!run) {
    const body = [pageHead("Runs"), emptyCard("Steps", "No batch has a run", hint, example)];
    return { title: "Runs", live: true, body };
  }
  const usual = runs.find(({ name }) => name === run)?.by;
  const by = (parameters.by ?? usual) === "time" ? "time" : "step";
  // A link that is copied must still mean this run next week.
  if (!parameters.run) history.replaceState(null, "", here({ run }));

  const { points, pending } = await readRun(run, by);
  const placed = points.filter(({ place }) => place !== null).sort((a, b) => a.place - b.place);
  const shown = parameters.only ? pointsIn(placed, rangeIn(parameters.only)) : placed;
  const verdictsIn = (some) => sum(some.map(({ verdicts }) => verdicts));
  const unplaced = verdictsIn(points) - verdictsIn(placed);
  const spans = shown.length ? spansOf(shown) : [];
  const names = [...new Set([...runs.map(({ name }) => name), run])].map((name) => [name, name]);
  const axes = ["step", "time"].map((axis) => [axis, `By ${axis}`]);
  const facts = [
    h("span", counted(verdictsIn(shown), "verdict"), pending && " read so far"),
    parameters.only && h("a", { href: here({ only: "" }) }, "Show the whole run"),
    h("a", { href: address("", { label: `run=${run}` }) }, "Its batches"),
  ];
  return {
    title: `Run ${run}`,
    pending,
    live: true,
    body: [
      pageHead(["Run ", named(run)], facts, [
        switcher("Axis", "by", by, axes, { only: "", at: "", of: "", offset: "" }),
        menu("Run", run, names, (one) => location.assign(address("run", { run: one }))),
      ]),
      unplaced > 0 &&
        notice(`Left out for want of a whole number as step: ${counted(unplaced, "verdict")}.`),
      spans.length
        ? [runCharts(spans, by), runTable(spans, by, titles)]
        : emptyCard("Steps", "No verdicts here yet", hint, example),
      parameters.at && (await runKernelsCard(placed, { ...parameters, run, by })),
    ],
  };
}
