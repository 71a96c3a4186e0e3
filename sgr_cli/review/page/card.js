// Renders a card from review/cards.py: a sample, the labels to choose from, and for each label its
// "supporters", which are the most similar samples that have it.

import { $, pluralize, element, phrase } from "./dom.js";

const PICK_NAMES = {
  suspect: "Suspect",
  random: "Drawn at random",
  unlabelled: "Unlabelled",
  outlier: "Outlier",
  several: "Several labels",
};
const KEYS = { given: "K", suggested: "A", further: "B" };
const MAX_COLUMNS_WITHOUT_TABLE = 3;

let preloaded = new Map(); // the pictures of the card that comes next, by address

// Resolves once the card's own picture can be drawn, or has failed to load.
export async function loadPictures(card, layout) {
  if (!card || !layout.has_pictures) return;
  const supporters = card.choices.flatMap((choice) => choice.supporters);
  const images = [picture(card, "large"), ...supporters.map((sample) => picture(sample, "small"))];
  preloaded = new Map(images.map((image) => [image.getAttribute("src"), image]));
  await images[0].decode().catch(() => (images[0].alt = "This picture cannot be read."));
}

function picture(sample, size) {
  const src = `picture/${size}/${sample.position}`;
  const image = preloaded.get(src) ?? element("img", { src, alt: sample.name, title: sample.name });
  preloaded.delete(src);
  image.onload = () => image.classList.toggle("tiny", image.naturalWidth < 32);
  return image;
}

export function showCard(card, layout, queue, onVerdict) {
  $("sample").replaceChildren(phrase`Sample ${card.name}`);
  $("picked").textContent = queue === "skipped" ? "Skipped earlier" : PICK_NAMES[card.picked];
  $("split").textContent = `Split: ${card.split}`;
  $("split").hidden = !card.split;
  $("content").replaceChildren(...content(card, layout));
  $("remarks").replaceChildren(...remarks(card));
  $("choices").replaceChildren(...card.choices.map((choice) => choiceButton(choice, onVerdict)));
  $("evidence").replaceChildren(...evidence(card, layout));
  // So that the arrow keys scroll a long text or table at once.
  if (document.activeElement === document.body) $("card").querySelector(".scroll")?.focus({ preventScroll: true });
}

const scrollBox = (className, ariaLabel, ...children) =>
  element("div", { className: `scroll ${className}`, tabIndex: 0, role: "region", ariaLabel }, ...children);

// The sample itself

function content(card, layout) {
  const parts = [];
  if (layout.has_pictures) parts.push(picture(card, "large"));
  if (card.texts.length) parts.push(scrollBox("reading", "The text", ...texts(card, layout)));
  if (parts.length && card.values.length) parts.push(scrollBox("beside", "The other columns", fields(card, layout)));
  return parts;
}

function texts(sample, { text_columns: names }) {
  const prose = (text) =>
    text.trim() ? element("p", { className: "prose" }, text) : element("p", { className: "blank" }, "This text is blank.");
  if (names.length === 1) return sample.texts.map(prose);
  return sample.texts.flatMap((text, i) => [element("p", { className: "field" }, names[i]), prose(text)]);
}

function fields(card, { columns }) {
  const field = (name, i) => [element("dt", {}, name), element("dd", {}, card.values[i] || "–")];
  return element("dl", {}, ...columns.flatMap(field));
}

// Remarks: several labels, duplicates and annotators' votes

function remarks(card) {
  const lines = [];
  if (card.several) lines.push(phrase`Its labels are ${card.several}. A class replaces them all, and Skip leaves them.`);
  if (card.copy_of !== null) lines.push(phrase`It is a near-duplicate of sample ${card.copy_of}.`);
  if (card.is_leaked) lines.push(phrase`It repeats a training sample, which inflates the accuracy of a model that is tested on it.`);
  if (card.votes.length) lines.push(votes(card));
  return lines;
}

function votes({ votes: tallies, is_tie: isTie }) {
  const total = tallies.reduce((sum, { annotators }) => sum + annotators.length, 0);
  const tally = ({ label, annotators }) => {
    const names = annotators.map(({ name, accuracy }, i) =>
      phrase`${i ? ", " : "by "}${name} (${percent(accuracy)})`);
    return element("span", { className: "vote" },
      element("b", {}, phrase`${label} ×${String(annotators.length)} `),
      element("span", { className: "quiet", title: "The annotators, each with their estimated accuracy" }, ...names));
  };
  return element("p", { id: "votes", className: "votes" }, `${pluralize(total, "vote")}${isTie ? ", a tie" : ""}:`,
    ...tallies.map(tally));
}

function percent(share) {
  if (share < 0.01) return "<1%";
  if (share > 0.99) return ">99%";
  return `${Math.round(100 * share)}%`;
}

// The verdicts to choose from. One without a label drops the sample.

function choiceButton({ role, action, label, probability }, onVerdict) {
  const verdict = label === null ? { drop: true } : { label };
  const button = element("button", { id: role, className: role, onclick: () => onVerdict(verdict) },
    element("kbd", {}, KEYS[role]),
    element("span", { className: "action" }, action),
    element("b", {}, label === null ? "Drop it" : phrase`${label}`));
  if (probability !== null) {
    button.append(
      element("span", { className: "probability", title: "The audit's estimate, which can be wrong" }, percent(probability)),
      element("progress", { value: probability, ariaHidden: "true" }));
  }
  return button;
}

// The supporters of each label

function evidence(card, layout) {
  const parts = [];
  if (layout.has_pictures) {
    parts.push(supporterColumns(card, "pictures", (sample) => picture(sample, "small")));
  } else if (card.texts.length) {
    parts.push(supporterColumns(card, "texts", (sample) => element("div", { title: sample.name }, ...texts(sample, layout))));
  }
  if (!parts.length || layout.columns.length > MAX_COLUMNS_WITHOUT_TABLE) {
    parts.push(element("p", { className: "sideways" }, "The table goes on to the right →"), comparison(card, layout));
  }
  return parts;
}

function supporterColumns({ choices }, className, draw) {
  const heading = (label, count) => {
    if (label === null) return "It seems to belong to no class";
    return count ? phrase`Examples of ${label}` : phrase`No example of ${label}`;
  };
  const column = ({ role, label, supporters }) =>
    element("div", { className: role },
      element("h3", {}, heading(label, supporters.length)),
      element("div", { className }, ...supporters.map(draw)));
  return element("div", { className: "columns" }, ...choices.map(column));
}

// A table with a row for each of the data's columns, and a column for the sample and each supporter.
function comparison(card, { columns }) {
  const groups = card.choices.filter((choice) => choice.supporters.length);
  const others = groups.flatMap(({ role, supporters }) => supporters.map((sample) => ({ ...sample, role })));
  const cell = (tag, text, properties) => element(tag, properties, element("div", {}, text || "–"));
  const head = element("thead", {},
    element("tr", {}, element("th"), element("th", {}, "This sample"),
      ...groups.map(({ role, label, supporters }) =>
        element("th", { className: role, colSpan: supporters.length }, phrase`Examples of ${label}`))),
    element("tr", {}, element("th", {}, "sample"), ...[card, ...others].map((sample) => cell("th", sample.name))));
  const rows = columns.map((name, i) =>
    element("tr", {}, cell("th", name, { scope: "row" }), cell("td", card.values[i], { className: "own" }),
      ...others.map((sample) => cell("td", sample.values[i], { className: sample.role }))));
  return scrollBox("comparison", "The columns, compared", element("table", {}, head, element("tbody", {}, ...rows)));
}
