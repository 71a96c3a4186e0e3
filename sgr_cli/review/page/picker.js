// The dialog in which the user searches all classes, or names a new one.

import { $, element, phrase } from "./dom.js";

// Searching ignores case and accents.
const normalise = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

let classes = [];
let onChoose = null;

// `callback` gets the chosen class, and closes the dialog if it accepts it.
export function openPicker(names, callback) {
  onChoose = callback;
  $("search").value = "";
  $("picker").showModal();
  listClasses(names);
}

export function listClasses(names) {
  classes = names;
  const typed = $("search").value.trim();
  const wanted = normalise(typed);
  const rank = (name) => {
    if (name === typed) return 0;
    if (normalise(name) === wanted) return 1;
    return normalise(name).startsWith(wanted) ? 2 : 3;
  };
  const matches = classes.filter((name) => normalise(name).includes(wanted)).sort((a, b) => rank(a) - rank(b));
  const option = (label, text, i) => element("li", { id: `match-${i}`, role: "option", onclick: () => onChoose(label) }, text);
  const options = matches.map((name, i) => option(name, phrase`${name}`, i));
  if (typed && !matches.some((name) => name.toLowerCase() === typed.toLowerCase())) {
    // It comes first, so that Enter never takes a longer name for what was typed.
    options.unshift(option(typed, phrase`New class “${typed}”`, "new"));
  }
  $("matches").replaceChildren(...options);
  select(typed ? options[0] : null);
}

function select(option) {
  for (const item of $("matches").children) item.ariaSelected = String(item === option);
  $("search").setAttribute("aria-activedescendant", option?.id ?? "");
  $("confirm").hidden = true;
  option?.scrollIntoView({ block: "nearest" });
}

// A typo must not create a class, so a new one takes a second Enter.
function enter(option) {
  if (option.id === "match-new" && $("confirm").hidden) $("confirm").hidden = false;
  else option.click();
}

$("search").oninput = () => listClasses(classes);
$("search").onkeydown = (event) => {
  if (event.isComposing || !["ArrowDown", "ArrowUp", "Enter"].includes(event.key)) return;
  event.preventDefault();
  const selected = $("matches").querySelector('[aria-selected="true"]');
  if (event.key === "ArrowDown") select(selected ? (selected.nextElementSibling ?? selected) : $("matches").firstChild);
  else if (event.key === "ArrowUp") select(selected?.previousElementSibling ?? selected);
  else if (selected && !event.repeat) enter(selected);
};
