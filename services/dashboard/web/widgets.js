// Parts that several pages use.

// Colour is never the only sign: each outcome has a mark and a name too.
const mark = (status) =>
  h("span.mark", { class: status ?? "unknown", "aria-hidden": "true" }, MARKS[status] ?? "?");
const badge = (status, text = spaced(status)) =>
  h("span.badge", { class: status ?? "unknown" }, mark(status), text);
const unseen = (text) => h("span.unseen", text);
const named = (text) => h("bdi.name", text);

const card = (title, aside, ...body) =>
  h("section.card", h("header", h("h2", title), aside && h(".aside", aside)), body);

const tile = (label, value, note, href) =>
  h(href ? "a.tile" : ".tile", { href }, h(".label", label), h(".value", value), h(".note", note));

const pageHead = (title, facts, actions) =>
  h(".page-head", h("", h("h1", title), facts && h(".facts", facts)), h(".actions", actions));

const notice = (...text) => h("p.notice", mark("error"), h("span", text));

const empty = (title, text, ...commands) =>
  h(".empty", h("h3", title), h("p", text), commands.map(command));

const emptyCard = (name, ...about) => card(name, null, empty(...about));

const batchLink = (id) => h("a.id", { href: batchAddress(id) }, id);

// A heading is a cell or its text. Text that starts with ">" is over figures, and is set to the
// right with them.
function table(headings, rows, kind) {
  const heading = (text) =>
    text instanceof Node
      ? text
      : h("th", { scope: "col", class: text.startsWith(">") && "number" }, text.replace(/^>/, ""));
  const head = h("thead", h("tr", headings.map(heading)));
  return h(".scroll", h("table", { class: kind }, head, h("tbody", rows)));
}

const definitions = (entries) =>
  h(
    "dl",
    entries.filter(([, value]) => value).map(([term, value]) => [h("dt", term), h("dd", value)]),
  );

function command(text) {
  const copy = async ({ currentTarget: button }) => {
    getSelection().selectAllChildren(button.previousSibling);
    // Browsers offer no clipboard to a page that came over plain HTTP from another machine.
    await navigator.clipboard?.writeText(text);
  };
  return h(".command", h("code", text), h("button", { type: "button", onclick: copy }, "Copy"));
}

// `choices` are [value, text], and set one parameter of the address.
function switcher(label, name, current, choices, resets = {}) {
  const choice = ([value, text]) =>
    h(
      "a",
      { href: here({ [name]: value, ...resets }), "aria-current": value === current && "true" },
      text,
    );
  return h("nav.switcher", { "aria-label": label }, choices.map(choice));
}

function menu(label, current, choices, choose) {
  const option = ([value, text]) => h("option", { value, selected: value === current }, text);
  const onchange = ({ target }) => choose(target.value);
  return h("label.menu", h("span", label), h("select", { onchange }, choices.map(option)));
}

function labelChips(batch) {
  const href = (label) =>
    label.startsWith("run=") ? address("run", { run: label.slice(4) }) : address("trends", { label });
  const chip = (label) => (SAVED ? h("span.chip", label) : h("a.chip", { href: href(label) }, label));
  return labelsOf(batch).map(chip);
}

const pageLink = (text, changes) =>
  changes
    ? h("a.button", { href: here(changes) }, text)
    : h("a.button", { "aria-disabled": "true" }, text);
