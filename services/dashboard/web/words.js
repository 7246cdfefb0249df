// Figures, times and outcomes in words.

const MARKS = {
  pass: "✓",
  fail: "✕",
  inconclusive: "?",
  task_defect: "T",
  error: "!",
  refused: "R",
  not_applicable: "·",
};
const OUTCOMES = ["pass", "fail", "inconclusive", "task_defect", "error"];
// By their numbers in Check.Status.
const STATUSES = [null, "pass", "fail", "refused", "not_applicable", "inconclusive"];

const spaced = (name) => (name ?? "unknown").replaceAll("_", " ");
const capitalised = (text) => text.replace(/^./, (letter) => letter.toUpperCase());
const ratio = (count, of) => (of ? count / of : null);
const whole = (number) => number.toLocaleString("en-US");
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const counted = (count, noun, many = `${noun}s`) => `${whole(count)} ${count === 1 ? noun : many}`;
const deviceName = (name) => (name === "cpu" ? "CPU, interpreted" : name);
const labelsOf = (batch) =>
  Object.entries(batch.settings?.labels ?? {}).map((one) => one.join("="));

// Only none and all are shown as 0% and 100%.
function percent(count, of) {
  if (!of) return "–";
  const share = (100 * count) / of;
  if (count > 0 && share < 0.1) return "<0.1%";
  if (count < of && share > 99.9) return ">99.9%";
  return `${Number(share.toFixed(1))}%`;
}

// NaN and the infinities arrive as strings.
function figure(value, digits = 3) {
  if (typeof value !== "number") return value ?? "–";
  const rounded = Number(value.toPrecision(digits));
  const plain = rounded === 0 || (Math.abs(rounded) >= 1e-3 && Math.abs(rounded) < 1e7);
  return plain ? String(rounded) : rounded.toExponential();
}

function duration(seconds, digits = 3) {
  if (typeof seconds !== "number" || seconds === 0) return figure(seconds);
  const units = [
    [3600, "h"],
    [60, "min"],
    [1, "s"],
    [1e-3, "ms"],
    [1e-6, "µs"],
  ];
  const [size, unit] = units.find(([least]) => seconds >= least) ?? units.at(-1);
  return `${figure(seconds / size, digits)} ${unit}`;
}

const DAY = { month: "short", day: "numeric" };
const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const when = (seconds, form = { ...DAY, ...CLOCK }) =>
  new Date(seconds * 1000).toLocaleString("en-US", form);
