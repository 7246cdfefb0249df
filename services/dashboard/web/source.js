// Shows a task's or a candidate's text, with its lines numbered.

const MOST_LINES = 5000;
const MOST_LETTERS = 250_000;
const KEYWORDS =
  "and as assert break class continue def del elif else except finally for from global if import " +
  "in is lambda not or pass raise return try while with yield None True False";
// No alternative can fail after a long search, so hostile text takes no longer than any other.
const TOKEN = new RegExp(
  [
    String.raw`(?<comment>#.*)`,
    String.raw`(?<string>"""[^]*?(?:"""|$)|'''[^]*?(?:'''|$)|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?)`,
    String.raw`(?<keyword>\b(?:${KEYWORDS.replaceAll(" ", "|")})\b|@[\w.]+)`,
    String.raw`(?<literal>\b\d[\w.]*)`,
  ].join("|"),
  "g",
);

// Each is [kind, text], and together they are the whole source.
function* tokensOf(source) {
  let done = 0;
  for (const match of source.matchAll(TOKEN)) {
    yield [null, source.slice(done, match.index)];
    yield [Object.keys(match.groups).find((kind) => match.groups[kind]), match[0]];
    done = match.index + match[0].length;
  }
  yield [null, source.slice(done)];
}

const plainLines = (text) => text.replaceAll("\r\n", "\n").replace(/\n$/, "");

function sourceCard(title, text) {
  const all = plainLines(text);
  const shown = all.slice(0, MOST_LETTERS).split("\n", MOST_LINES).join("\n");
  const lines = [[]];
  for (const [kind, token] of tokensOf(shown)) {
    token.split("\n").forEach((piece, i) => {
      if (i > 0) lines.push([]);
      lines.at(-1).push(kind ? h("span", { class: kind }, piece) : piece);
    });
  }
  const length = counted(all.split("\n").length, "line");
  return card(
    title,
    length,
    shown !== all && notice("This is too long to show whole, and is cut short."),
    h(
      "pre.source",
      { tabindex: 0, "aria-label": title },
      lines.map((line) => h("span.line", line, "\n")),
    ),
  );
}
