// The difference between two texts, line by line.

const CONTEXT_LINES = 3;
// Past this, all that lies between the first change and the last counts as replaced.
const MOST_LINE_PAIRS = 4_000_000;

// Each is {sign, text, old, new}. The sign is "-", "+" or " ", and lines are numbered from 1.
function lineEdits(before, after) {
  const shorter = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shorter && before[head] === after[head]) head++;
  while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const [rows, columns] = [before.length - head - tail, after.length - head - tail];

  // How many lines the changed parts have in common, from each two places on.
  const exact = rows * columns <= MOST_LINE_PAIRS;
  const table = new Uint16Array(exact ? (rows + 1) * (columns + 1) : 0);
  const common = (i, j) => table[i * (columns + 1) + j] ?? 0;
  const same = (i, j) => exact && i < rows && j < columns && before[head + i] === after[head + j];
  for (let i = exact ? rows - 1 : -1; i >= 0; i--) {
    for (let j = columns - 1; j >= 0; j--) {
      const without = Math.max(common(i + 1, j), common(i, j + 1));
      table[i * (columns + 1) + j] = same(i, j) ? common(i + 1, j + 1) + 1 : without;
    }
  }

  const edits = [];
  for (let [i, j] = [-head, -head]; i < rows + tail || j < columns + tail; ) {
    if (i < 0 || (i >= rows && j >= columns) || same(i, j))
      edits.push({ sign: " ", text: before[head + i], old: head + ++i, new: head + ++j });
    else if (i < rows && (j === columns || common(i + 1, j) >= common(i, j + 1)))
      edits.push({ sign: "-", text: before[head + i], old: head + ++i });
    else edits.push({ sign: "+", text: after[head + j], new: head + ++j });
  }
  return edits;
}

function diffCard(title, before, after) {
  const edits = lineEdits(...[before, after].map((text) => plainLines(text).split("\n")));
  const count = (sign) => edits.filter((edit) => edit.sign === sign).length;
  if (count(" ") === edits.length) {
    const words = before === after ? "It has not changed." : "Only its line endings have changed.";
    return card(title, null, h("p.muted", words));
  }
  const isNearAChange = (i) =>
    edits.slice(Math.max(0, i - CONTEXT_LINES), i + CONTEXT_LINES + 1).some((one) => one.sign !== " ");
  const near = [...edits.keys()].filter(isNearAChange);
  let letters = 0;
  const shown = near.slice(0, MOST_LINES).filter((i) => (letters += edits[i].text.length) <= MOST_LETTERS);
  const row = (i, place) => {
    const edit = edits[i];
    const skipped = i - (shown[place - 1] ?? -1) - 1;
    const tag = { "-": "del", "+": "ins", " ": "span" }[edit.sign];
    return [
      skipped > 0 && h(".skipped", `${counted(skipped, "line")} unchanged`),
      h(
        `${tag}.edit`,
        [edit.old, edit.new].map((number) => h("span.place", number)),
        h("span.sign", edit.sign),
        h("code", edit.text),
      ),
    ];
  };
  return card(
    title,
    `${counted(count("-"), "line")} removed, ${whole(count("+"))} added`,
    shown.length < near.length && notice("This is too long to show whole, and is cut short."),
    h(".source.diff", { tabindex: 0, role: "group", "aria-label": title }, shown.map(row)),
  );
}
