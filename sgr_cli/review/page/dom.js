// Helpers that build DOM nodes.
// Users' text enters the page only as text nodes and attribute values, never as HTML.

export const $ = (id) => document.getElementById(id);
export const number = (count) => count.toLocaleString("en");
export const pluralize = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

// A direction override would mirror the text after it, so it is shown and not obeyed.
const escapeOverrides = (text) => text.replaceAll("\u202d", "[U+202D]").replaceAll("\u202e", "[U+202E]");

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.map((child) => (typeof child === "string" ? escapeOverrides(child) : child)));
  return node;
}

// A tag for template strings. A name in a right-to-left script cannot reorder the words around it.
export function phrase(words, ...names) {
  const isolated = names.map((name) => (name instanceof Node ? name : element("bdi", {}, name)));
  return element("span", {}, words[0], ...isolated.flatMap((name, i) => [name, words[i + 1]]));
}
