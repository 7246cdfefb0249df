// Makes and updates elements. A string only ever becomes a text node or an attribute's value.
"use strict";

const HANDLERS = ["onclick", "oninput", "onchange", "onsubmit"];
// Characters that would hide, or reorder the text around them.
const UNSEEN = /(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

function visible(text) {
  const code = (letter) => letter.codePointAt(0).toString(16).toUpperCase().padStart(4, "0");
  return String(text).replace(UNSEEN, (letter) => `⟨U+${code(letter)}⟩`);
}

const isAbsent = (value) => value === null || value === undefined || value === false;

// An object among the parts holds attributes, with CSS variables under `vars`. The rest are children.
function filled(element, classes, parts) {
  if (classes.length) element.setAttribute("class", classes.join(" "));
  for (const part of parts.flat(Infinity)) {
    if (isAbsent(part) || part === "") continue;
    if (part instanceof Node) element.append(part);
    else if (typeof part !== "object") element.append(visible(part));
    else for (const [name, value] of Object.entries(part)) setProperty(element, name, value);
  }
  return element;
}

function setProperty(element, name, value) {
  if (isAbsent(value)) return;
  if (HANDLERS.includes(name)) element[name] = value;
  else if (name === "class") element.classList.add(value);
  else if (name !== "vars") element.setAttribute(name, value === true ? "" : value);
  else for (const key in value) element.style.setProperty(`--${key}`, value[key]);
}

// h("td.number", {title: "Kernels"}, 12)
function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return filled(document.createElement(tag || "div"), classes, parts);
}

function svg(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, parts);
}

// Makes `shown` like `fresh` in place, so that a live page keeps its focus, selection and scrolling.
function update(shown, fresh) {
  if (shown.nodeName !== fresh.nodeName || shown.id !== fresh.id) return shown.replaceWith(fresh);
  if (shown.nodeType === Node.TEXT_NODE) {
    if (shown.data !== fresh.data) shown.data = fresh.data;
    return;
  }
  const chosen = fresh.value;
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    // Whether a <details> is open is the reader's choice.
    if (name === "open" || name === "style" || value === shown.getAttribute(name)) continue;
    value === null ? shown.removeAttribute(name) : shown.setAttribute(name, value);
  }
  for (const key of fresh.style) shown.style.setProperty(key, fresh.style.getPropertyValue(key));
  for (const name of HANDLERS) shown[name] = fresh[name];
  const [before, after] = [[...shown.childNodes], [...fresh.childNodes]];
  after.forEach((node, i) => (i < before.length ? update(before[i], node) : shown.append(node)));
  for (const node of before.slice(after.length)) node.remove();
  if (shown.matches("input, select") && shown !== document.activeElement) shown.value = chosen;
}
