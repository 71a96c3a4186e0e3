// The server holds the whole state of the review. This page shows it, and sends verdicts.
// Users' text enters the page only as text nodes and attribute values, never as HTML.

const $ = (id) => document.getElementById(id);
const number = (count) => count.toLocaleString("en");
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

const ROLES = {
  given: { key: "K", action: "Keep the given label" },
  suggested: { key: "A", action: "Accept the suggestion" },
  further: { key: "B", action: "Take the next likeliest" },
};
const QUEUES = { labelled: "To check", unlabelled: "To label", skipped: "Skipped" };
const PICKS = { suspect: "Suspect", random: "Drawn at random", unlabelled: "Unlabelled" };
const GONE =
  "The review has stopped, so nothing more can be saved here. Every earlier verdict is on disk. " +
  "To go on, run the same sgr review command and open the address that it prints.";
const N_LATEST = 20;
const CHECK_EVERY_MS = 3000;
const DOUBLE_CLICK_MS = 250;

let state = null;
let queue = location.hash.slice(1) in QUEUES ? location.hash.slice(1) : "labelled";
let busy = false; // a key pressed before the next sample shows must not judge it
let nRequests = 0;
let lastClick = 0;
let preloaded = new Map(); // the pictures of the next sample, by address
const judgedHere = []; // so that undo in one tab leaves the verdicts of another alone

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// Talking to the server

function showProblem(text) {
  $("problem").textContent = text;
  $("problem").hidden = !text;
  document.body.classList.toggle("offline", text === GONE);
}

async function ask(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" } };
  try {
    const options = body ? { ...post, body: JSON.stringify(body) } : {};
    const response = await fetch(`${path}?queue=${queue}`, options);
    if (response.status === 403) throw new Error("Another review has taken the port.");
    const answer = await response.json();
    if (response.ok) return answer;
    showProblem(answer.error);
  } catch {
    showProblem(GONE);
  }
  return null;
}

async function change(path, body) {
  if (busy) return null;
  busy = true;
  nRequests += 1;
  const answer = await ask(path, body);
  busy = false;
  if (answer) {
    showProblem("");
    show(answer);
  }
  return answer;
}

// Notices a stopped server, another tab's verdicts and a new ranking. The sample on show stays,
// since a key may be on its way.
async function check() {
  if (busy || !state) return;
  const before = nRequests;
  const answer = await ask("progress");
  if (!answer || before !== nRequests) return;
  if ($("problem").textContent === GONE) showProblem("");
  state.progress = answer;
  showProgress(answer);
}

async function judge(verdict, told) {
  const card = state?.card;
  if (!card) return;
  const answer = await change("verdict", { row: card.row, picked: card.picked, ...verdict });
  if (!answer) return;
  judgedHere.push(card.row);
  tell(answer.conflict ?? `Sample ${card.name}: ${told}.`, Boolean(answer.conflict));
}

function giveLabel(label) {
  const isKept = state.card.choices.some((each) => each.role === "given" && each.label === label);
  judge({ label }, `${isKept ? "kept as" : "labelled"} ${label}`);
}

async function undo() {
  const answer = await change("undo", { row: judgedHere.at(-1) ?? null });
  if (!answer) return;
  judgedHere.pop();
  tell(answer.undone === null ? "There is nothing to undo." : `Sample ${answer.undone}: verdict undone.`);
}

function tell(text, isConflict = false) {
  $("last").textContent = text;
  $("last").classList.toggle("conflict", isConflict);
}

// Showing a sample

function picture(sample, size) {
  const src = `picture/${size}/${sample.row}`;
  const image = preloaded.get(src) ?? element("img", { src, alt: sample.name, title: sample.name });
  preloaded.delete(src);
  image.onload = () => image.classList.toggle("tiny", image.naturalWidth < 32);
  return image;
}

async function prepareNext() {
  const card = (await ask("upcoming"))?.card;
  if (!card || state.view !== "picture") return;
  const supporters = card.choices.flatMap((choice) => choice.supporters);
  const images = [picture(card, "large"), ...supporters.map((each) => picture(each, "small"))];
  preloaded = new Map(images.map((image) => [image.getAttribute("src"), image]));
}

function prose(sample) {
  const { columns, text_columns: texts } = state;
  const fields = columns.flatMap((name, i) => (texts.includes(name) ? [] : [`${name}: ${sample.cells[i]}`]));
  const paragraphs = texts.map((name) =>
    element("p", { className: "prose", dir: "auto" }, sample.cells[columns.indexOf(name)] ?? ""));
  return element("div", {}, ...paragraphs, element("p", { className: "field" }, fields.join(" · ")));
}

function supporterColumns(choices, className, draw) {
  const column = ({ role, label, supporters }) =>
    element("div", { className: role },
      element("h3", {}, `${supporters.length ? "Speaking" : "No sample speaks"} for ${label}`),
      element("div", { className }, ...supporters.map(draw)));
  return element("div", { className: "columns" }, ...choices.map(column));
}

function comparison(card) {
  const groups = card.choices.filter((choice) => choice.supporters.length);
  const others = groups.flatMap(({ role, supporters }) => supporters.map((each) => ({ ...each, role })));
  const cell = (tag, text, properties) => element(tag, properties, element("div", {}, text || "–"));
  const head = element("thead", {},
    element("tr", {}, element("th"), element("th", {}, "This sample"),
      ...groups.map(({ role, label, supporters }) =>
        element("th", { className: role, colSpan: supporters.length }, `Speaking for ${label}`))),
    element("tr", {}, element("th", {}, "sample"), ...[card, ...others].map((each) => cell("th", each.name))));
  const rows = state.columns.map((name, i) =>
    element("tr", {}, cell("th", name, { scope: "row" }), cell("td", card.cells[i], { className: "own" }),
      ...others.map((each) => cell("td", each.cells[i], { className: each.role }))));
  return element("div", { className: "scroll" }, element("table", {}, head, element("tbody", {}, ...rows)));
}

function choiceButton({ role, label, chance }, _, [first]) {
  const { key } = ROLES[role];
  const isOutdone = role === "suggested" && chance < first.chance;
  const action = isOutdone ? "Take the likeliest other" : ROLES[role].action;
  const rounded = chance < 0.01 ? "<1" : chance > 0.99 ? ">99" : Math.round(100 * chance);
  return element("button", { id: role, className: role, onclick: () => giveLabel(label) },
    element("kbd", {}, key),
    element("span", { className: "action" }, action),
    element("b", { dir: "auto" }, label),
    element("span", { className: "chance", title: "The estimated chance that this label is right" }, `${rounded}%`),
    element("progress", { value: chance, ariaHidden: "true" }));
}

function showCard(card) {
  $("sample").textContent = `Sample ${card.name}`;
  $("picked").textContent = queue === "skipped" ? "Skipped earlier" : PICKS[card.picked];
  $("choices").replaceChildren(...card.choices.map(choiceButton));
  if (state.view === "picture") {
    $("content").replaceChildren(picture(card, "large"));
    $("evidence").replaceChildren(supporterColumns(card.choices, "pictures", (each) => picture(each, "small")));
  } else if (state.view === "text") {
    $("content").replaceChildren(prose(card));
    $("evidence").replaceChildren(supporterColumns(card.choices, "texts", prose));
  } else {
    $("evidence").replaceChildren(comparison(card));
  }
  requestAnimationFrame(() => setTimeout(prepareNext)); // once this sample has been drawn
}

// Showing how far the review has come

function showProgress(progress) {
  const { latest, remaining, queues } = progress;
  $("reviewed").textContent = number(progress.reviewed);
  $("total").textContent = `of ${number(progress.total)}`;
  $("bar").value = progress.reviewed / progress.total;
  $("counts").textContent = outcomes(progress);
  $("dots").replaceChildren(...Array.from({ length: N_LATEST }, (_, i) =>
    element("span", { className: i >= latest.length ? "" : latest[i] ? "corrected" : "kept" })));
  const corrections = latest.filter(Boolean).length;
  $("latest").textContent = latest.length
    ? `${counted(corrections, "correction")} in the last ${latest.length}.`
    : "None yet.";
  $("share").textContent = remaining ? percent(remaining.share) : "?";
  $("count").textContent = remaining ? `about ${number(Math.round(remaining.share * remaining.n_labels))}` : "";
  $("interval").textContent = remaining
    ? `95% interval: ${percent(remaining.low)} to ${percent(remaining.high)}, from ` +
      `${counted(remaining.n_draws, "random draw")}.` +
      (remaining.n_skipped ? ` Skipping ${number(remaining.n_skipped)} of them has widened it.` : "")
    : "Every fourth sample is drawn at random. The estimate starts with the first of those.";
  $("doubtful").textContent = number(progress.doubtful);

  const names = Object.keys(QUEUES).filter((name) => name === "labelled" || name === queue || queues[name]);
  const tab = (name) =>
    element("button", { ariaPressed: String(name === queue), onclick: () => openQueue(name) },
      `${QUEUES[name]} (${number(queues[name])})`);
  const tabs = element("nav", { id: "queues", ariaLabel: "Queues", hidden: names.length < 2 }, ...names.map(tab));
  if (!tabs.isEqualNode($("queues"))) $("queues").replaceWith(tabs); // which takes the focus away
}

function outcomes({ kept, relabelled, dropped }) {
  return `${number(kept)} kept, ${number(relabelled)} relabelled, ${number(dropped)} dropped.`;
}

function showClosing(place) {
  const { progress } = state;
  place.querySelector(".closing").replaceChildren(
    element("p", {}, `${counted(progress.reviewed, "sample")} reviewed: ${outcomes(progress)} ${progress.sentence}`),
    element("p", {}, "Stop the review with Ctrl-C in its terminal. This command writes the corrected data:"),
    element("pre", {}, state.fix_command),
    element("p", { className: "quiet" }, "Add --accept-flagged to also change the flagged labels that you have not seen."));
}

function show(answer) {
  state = answer;
  queue = state.queue;
  history.replaceState(null, "", queue === "labelled" ? location.pathname : `#${queue}`);
  document.title = `${state.source} · sgr review`;
  $("source").textContent = state.source;
  $("obstacle").textContent = state.obstacle ?? "";
  $("obstacle").hidden = !state.obstacle;
  $("work").hidden = false;
  $("card").hidden = !state.card;
  $("empty").hidden = Boolean(state.card);
  for (const id of ["other", "drop", "skip"]) $(id).disabled = !state.card;
  if (state.card) showCard(state.card);
  else showClosing($("empty"));
  showProgress(state.progress);
}

function openQueue(name) {
  if (busy) return;
  queue = name;
  change("state");
}

// Choosing among all classes

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

function listMatches() {
  const typed = $("search").value.trim();
  const wanted = folded(typed);
  const rank = (name) => (name === typed ? 0 : folded(name) === wanted ? 1 : folded(name).startsWith(wanted) ? 2 : 3);
  const matches = state.classes.filter((name) => folded(name).includes(wanted)).sort((a, b) => rank(a) - rank(b));
  const option = (label, text, i) =>
    element("li", { id: `match-${i}`, role: "option", onclick: () => ($("picker").close(), giveLabel(label)) }, text);
  const options = matches.map((name, i) => option(name, name, i));
  if (typed && !matches.some((name) => name.toLowerCase() === typed.toLowerCase())) {
    options.push(option(typed, `New class “${typed}”`, options.length));
  }
  $("matches").replaceChildren(...options);
  select(options[0]);
}

function select(option) {
  if (!option) return;
  for (const each of $("matches").children) each.ariaSelected = String(each === option);
  $("search").setAttribute("aria-activedescendant", option.id);
  option.scrollIntoView({ block: "nearest" });
}

$("search").oninput = listMatches;
$("search").onkeydown = (event) => {
  const selected = $("matches").querySelector('[aria-selected="true"]');
  if (event.isComposing) return;
  if (event.key === "ArrowDown") select(selected?.nextElementSibling);
  else if (event.key === "ArrowUp") select(selected?.previousElementSibling);
  else if (event.key === "Enter") selected?.click();
  else return;
  event.preventDefault();
};

// Buttons and keys

$("other").onclick = () => {
  if (busy) return;
  $("search").value = "";
  $("picker").showModal();
  listMatches();
};
$("drop").onclick = () => judge({ drop: true }, "dropped");
$("skip").onclick = () => judge({}, "skipped");
$("undo").onclick = undo;
$("finish").onclick = () => {
  showClosing($("ending"));
  $("ending").showModal();
};

const KEYS = { k: "given", a: "suggested", b: "further", c: "other", "/": "other", d: "drop", s: "skip", u: "undo" };
document.addEventListener("keydown", (event) => {
  const isMeant = !(event.repeat || event.ctrlKey || event.metaKey || event.altKey);
  const button = $(KEYS[event.key.toLowerCase()]);
  if (!isMeant || !button || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  button.click();
});
// The second click of a double click would judge a sample that has not been seen.
$("work").addEventListener("click", (event) => {
  if (!event.detail) return; // a key, not the mouse
  if (event.detail > 1 && event.timeStamp - lastClick < DOUBLE_CLICK_MS) event.stopPropagation();
  lastClick = event.timeStamp;
}, true);
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && !document.querySelector("dialog[open]")) change("state");
});
setInterval(check, CHECK_EVERY_MS);
change("state");
