// The server holds the whole state of the review. This page shows it, and sends verdicts.

import { loadPictures, showCard } from "./card.js";
import { $, element, phrase } from "./dom.js";
import { listClasses, openPicker } from "./picker.js";
import { QUEUES, showClosing, showProgress, showTabs } from "./progress.js";

const SERVER_STOPPED =
  "The review has stopped, so nothing more can be saved here. Every earlier verdict is on disk. " +
  "To go on, run the same sgr review command and open the address that it prints.";
const POLL_EVERY_MS = 3000;
const DOUBLE_CLICK_MS = 500;
const DOUBLE_CLICK_PIXELS = 8;

// The name under which the server keeps this tab's verdicts, for undo. A copied tab gets its own.
if (performance.getEntriesByType("navigation")[0]?.type !== "reload") sessionStorage.tab = crypto.randomUUID();

let state = null;
let queue = location.hash.slice(1) in QUEUES ? location.hash.slice(1) : "labelled";
let lastChange = Promise.resolve();
let nPending = 0; // changes that have been asked for, and are not yet on show
let shownAt = 0;
let pressedAt = 0; // of the latest key or click, which a busy browser may deliver late
let lastClick = null;

// Requests

function showProblem(text) {
  $("problem").textContent = text;
  $("problem").hidden = !text;
  document.body.classList.toggle("offline", text === SERVER_STOPPED);
}

// Resolves to the server's JSON, or shows the problem and resolves to null. With a body it POSTs.
async function request(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" } };
  try {
    const options = body ? { ...post, body: JSON.stringify(body) } : {};
    const response = await fetch(`${path}?queue=${queue}&tab=${sessionStorage.tab}`, options);
    if (response.status === 403) throw new Error("Another review has taken the port.");
    const reply = await response.json();
    if (response.ok) return reply;
    showProblem(reply.error);
  } catch {
    showProblem(SERVER_STOPPED);
  }
  return null;
}

// Runs changes one after another, so that an undo that is typed during a slow save follows that save.
// If the save fails, the undo is cancelled too, or it would undo the verdict before.
function enqueueChange(send) {
  const isQueued = nPending > 0;
  nPending += 1;
  lastChange = lastChange.then(async (previous) => {
    const isCancelled = isQueued && !previous;
    const reply = isCancelled ? null : await send();
    if (reply) {
      await loadPictures(reply.card, reply.layout);
      showState(reply);
    }
    nPending -= 1;
    return reply;
  });
}

// Picks up a stopped server, another tab's verdicts and a new ranking. The sample on show stays,
// since the user may be about to press a key for it.
async function pollProgress() {
  if (nPending || !state) return;
  const before = lastChange;
  const progress = await request("progress");
  if (!progress || before !== lastChange) return;
  if (!$("problem").textContent.startsWith("Not saved")) showProblem("");
  state.progress = progress;
  showProgress(state);
  showTabs(state, openQueue);
}

// A verdict counts only for a sample that was on show when its key was pressed.
function sendVerdict(verdict) {
  const isEarly = nPending > 0 || pressedAt < shownAt;
  $("early").hidden = !isEarly;
  if (isEarly || !state.card) return;
  const { row, picked } = state.card;
  $("picker").close();
  enqueueChange(() => request("verdict", { row, picked, ...verdict }));
}

function openQueue(name) {
  enqueueChange(() => {
    queue = name;
    return request("state");
  });
}

// Rendering the state

function showState(reply) {
  if (reply.card?.row !== state?.card?.row) shownAt = performance.now();
  state = reply;
  queue = state.queue;
  history.replaceState(null, "", queue === "labelled" ? location.pathname : `#${queue}`);
  document.title = `${state.source} · sgr review`;
  showProblem("");
  $("source").replaceChildren(phrase`${state.source}`);
  $("work").hidden = false;
  $("card").hidden = !state.card;
  $("empty").hidden = Boolean(state.card);
  for (const id of ["other", "drop", "skip"]) $(id).disabled = !state.card;
  if (state.card) showCard(state.card, state.layout, queue, sendVerdict);
  else showClosing($("empty"), state);
  if ($("picker").open) listClasses(state.classes);
  if (state.event) {
    showEvent(state.event);
    $("card").scrollIntoView();
  }
  showProgress(state);
  showTabs(state, openQueue);
  requestAnimationFrame(() => setTimeout(preloadNextCard)); // once this sample has been drawn
}

async function preloadNextCard() {
  const upcoming = await request("upcoming");
  if (upcoming && !nPending) loadPictures(upcoming.card, state.layout);
}

function describeVerdict({ given, label, drop }) {
  if (drop) return phrase`dropped`;
  if (label === null) return phrase`skipped`;
  return label === given ? phrase`kept as ${label}` : phrase`labelled ${label}`;
}

const EVENT_MESSAGES = {
  saved: (name, how) => phrase`Sample ${name}: ${how}.`,
  undone: (name) => phrase`Sample ${name}: verdict undone.`,
  conflict: (name, how) => phrase`Sample ${name} was already ${how} elsewhere, and that stands.`,
  overtaken: (name, how) => phrase`Nothing was undone, since sample ${name} has been ${how} elsewhere.`,
  withdrawn: (name) => phrase`Your verdict on sample ${name} was already undone elsewhere.`,
  earlier: (name, how) => phrase`This tab has nothing to undo. Sample ${name} was ${how} elsewhere.`,
};

// Says what the last change did. A verdict from another tab or review is undone only by the button
// that this adds, which has no shortcut.
function showEvent({ kind, name, verdict }) {
  const isFromElsewhere = ["conflict", "overtaken", "earlier"].includes(kind);
  $("last").replaceChildren(verdict ? EVENT_MESSAGES[kind](name, describeVerdict(verdict)) : "There is nothing to undo.");
  $("last").classList.toggle("conflict", isFromElsewhere);
  if (!isFromElsewhere) return;
  const { row, label, drop } = verdict;
  const onclick = () => enqueueChange(() => request("reopen", { row, label, drop }));
  $("last").append(" ", element("button", { id: "reopen", onclick }, "Undo that verdict"));
}

// Buttons and keys

// The picker opens even during a save, so that the letters of a class never act as shortcuts.
$("other").onclick = () => {
  $("card").scrollIntoView();
  openPicker(state.classes, (label) => sendVerdict({ label }));
};
$("drop").onclick = () => sendVerdict({ drop: true });
$("skip").onclick = () => sendVerdict({});
$("undo").onclick = () => enqueueChange(() => request("undo", {}));
$("finish").onclick = async () => {
  await lastChange;
  if (!state) return;
  showClosing($("ending"), state);
  $("ending").showModal();
};

const KEYS = { k: "given", a: "suggested", b: "further", c: "other", "/": "other", d: "drop", s: "skip", u: "undo" };

// A Latin layout, such as AZERTY or Dvorak, gives the letter that it types. Any other gives the
// letter that is printed on the same key of a US keyboard.
function shortcutLetter({ key, code }) {
  const isLatin = /^[\p{Script=Latin}\p{Script=Common}]+$/u.test(key) && key !== "Unidentified";
  return (isLatin ? key : code.replace("Key", "").replace("Slash", "/")).toLowerCase();
}

// The browser's own count misses a slow double click, so the time and the distance are checked too.
function isSecondClick(event) {
  if (event.detail > 1) return true;
  if (!lastClick) return false;
  const distance = Math.hypot(event.clientX - lastClick.clientX, event.clientY - lastClick.clientY);
  return event.timeStamp - lastClick.timeStamp < DOUBLE_CLICK_MS && distance < DOUBLE_CLICK_PIXELS;
}

addEventListener("keydown", (event) => (pressedAt = event.timeStamp), true);
addEventListener("keydown", (event) => {
  if (!state || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (event.repeat && event.key === "Enter") event.preventDefault(); // it would go on pressing a button
  const button = $(KEYS[shortcutLetter(event)]);
  if (!button) return;
  event.preventDefault();
  if (!event.repeat) button.click();
});
addEventListener("click", (event) => {
  if (!event.detail) return; // a key, not the mouse
  // The second click of a double click would decide on a sample that has not been seen.
  if (isSecondClick(event)) {
    event.stopPropagation();
    if (event.target.closest("main button")) $("early").hidden = false;
  }
  lastClick = event;
  pressedAt = event.timeStamp;
  event.target.closest("button")?.blur(); // or Space, meant to scroll, would press it again
}, true);
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && !document.querySelector("dialog[open]")) enqueueChange(() => request("state"));
});
setInterval(pollProgress, POLL_EVERY_MS);
openQueue(queue);
