// Bars, columns and lines. Fills differ in pattern as well as in colour.

const bar = (count, of, kind) =>
  h(
    ".bar",
    { "aria-hidden": "true" },
    h(".fill", { class: kind, vars: { part: ratio(count, of) ?? 0 } }),
  );

function outcomeBar(outcomes, total) {
  const present = OUTCOMES.filter((outcome) => outcomes[outcome]);
  const words = present
    .map((outcome) => `${whole(outcomes[outcome])} ${spaced(outcome)}`)
    .join(", ");
  const part = (outcome) =>
    h(".fill", { class: outcome, vars: { part: outcomes[outcome] / total } });
  return h(
    ".bar",
    { role: "img", "aria-label": words || "No verdicts", title: words },
    present.map(part),
  );
}

function outcomeLegend(outcomes) {
  const entry = (outcome) =>
    h(
      "span",
      h("span.swatch.fill", { class: outcome }),
      `${whole(outcomes[outcome])} ${spaced(outcome)}`,
    );
  return h(".legend", OUTCOMES.filter((outcome) => outcomes[outcome]).map(entry));
}

// The least of 2, 4, 6, 10, 20, 40... that is at least `value`.
function roundTop(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 2)));
  return [2, 4, 6, 10].map((lead) => lead * power).find((top) => top >= value);
}

function throughputChart({ counts, step, end }) {
  const top = roundTop(Math.max(...counts));
  const form = step * counts.length > 86400 ? { ...DAY, ...CLOCK } : CLOCK;
  const start = (i) => when(end - (counts.length - i) * step, form);
  const column = (count, i) =>
    h(
      "",
      { title: `${start(i)}: ${counted(count, "verdict")}` },
      count > 0 && h("", { vars: { part: count / top } }),
    );
  const summary = `${counted(sum(counts), "verdict")} since ${start(0)}`;
  const ticks = [0, 1, 2, 3].map((quarter) => start((quarter * counts.length) / 4));
  return h(
    ".columns",
    { role: "img", "aria-label": summary },
    h(
      ".scale",
      [top, top / 2, 0].map((value) => h("span", whole(value))),
    ),
    h(".plot", counts.map(column)),
    h(
      ".ticks",
      [...ticks, "now"].map((tick) => h("span", tick)),
    ),
  );
}

// Each series is {name, kind, values, links}, with a value or null for each of the ticks. Unless the
// options say otherwise, the values are shares.
function lineChart(ticks, series, options = {}) {
  const { by = "batch", names = ticks, range: [least, most] = [0, 1], height = 280 } = options;
  const { words = (value) => percent(value, 1) } = options;
  const [width, left, right, top, bottom] = [1180, 46, 30, 12, 28];
  const x = (i) => left + ((i + 0.5) * (width - left - right)) / ticks.length;
  const y = (value) => top + ((most - value) / (most - least)) * (height - top - bottom);
  const rule = (value) => [
    svg("line.rule", { x1: left, x2: width - right, y1: y(value), y2: y(value) }),
    svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, words(value)),
  ];
  const every = Math.ceil(ticks.length / 10);
  const tick = (text, i) =>
    (ticks.length - 1 - i) % every === 0 &&
    svg("text", { x: x(i), y: height - 6, "text-anchor": "middle" }, text);
  const line = ({ name, kind, values, links }) => {
    const points = values.flatMap((value, i) => (value === null ? [] : [[i, value]]));
    const dot = ([i, value]) =>
      svg(
        links ? "a" : "g",
        links && { href: links[i], tabindex: -1 },
        svg(
          "circle",
          { cx: x(i), cy: y(value), r: 4 },
          svg("title", `${names[i]}: ${name} ${words(value)}`),
        ),
      );
    const path = points.map(([i, value]) => `${x(i)},${y(value)}`).join(" ");
    return svg("g.series", { class: kind }, svg("polyline", { points: path }), points.map(dot));
  };
  const key = ({ name, kind }) => h("span", h("span.stroke", { class: kind }), name);
  const label = `${series.map(({ name }) => name).join(" and ")}, by ${by}. The table below has the figures.`;
  return [
    h(".legend", series.map(key)),
    h(
      ".scroll",
      svg(
        "svg.lines",
        { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
        [0, 0.25, 0.5, 0.75, 1].map((part) => rule(least + part * (most - least))),
        ticks.map(tick),
        series.map(line),
      ),
    ),
  ];
}
