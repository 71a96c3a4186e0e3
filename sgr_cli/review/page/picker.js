// Choosing among all classes, or naming a new one.

import { $, element, phrase } from "./dom.js";

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

let classes = [];
let choose = null;

// `onChoice` is given the class, and closes the picker if it takes it.
export function openPicker(names, onChoice) {
  choose = onChoice;
  $("search").value = "";
  $("picker").showModal();
  listClasses(names);
}

export function listClasses(names) {
  classes = names;
  const typed = $("search").value.trim();
  const wanted = folded(typed);
  const rank = (name) => (name === typed ? 0 : folded(name) === wanted ? 1 : folded(name).startsWith(wanted) ? 2 : 3);
  const matches = classes.filter((name) => folded(name).includes(wanted)).sort((a, b) => rank(a) - rank(b));
  const option = (label, text, i) => element("li", { id: `match-${i}`, role: "option", onclick: () => choose(label) }, text);
  const options = matches.map((name, i) => option(name, phrase`${name}`, i));
  if (typed && !matches.some((name) => name.toLowerCase() === typed.toLowerCase())) {
    // It comes first, so that Enter never takes a longer name for what was typed.
    options.unshift(option(typed, phrase`New class “${typed}”`, "new"));
  }
  $("matches").replaceChildren(...options);
  select(typed ? options[0] : null);
}

function select(option) {
  for (const each of $("matches").children) each.ariaSelected = String(each === option);
  $("search").setAttribute("aria-activedescendant", option?.id ?? "");
  $("confirm").hidden = true;
  option?.scrollIntoView({ block: "nearest" });
}

// A slip of the finger must not make a class, so a new one takes a second Enter.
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
