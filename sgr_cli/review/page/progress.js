// Showing how far the review has come, and how it ends.

import { $, counted, element, number } from "./dom.js";

export const QUEUES = {
  labelled: "To check",
  unlabelled: "To label",
  outlier: "Outliers",
  several: "Several labels",
  skipped: "Skipped",
};
const N_LATEST = 20;
const FEWEST_DRAWS = 10; // for one figure to mean more than its interval

const percent = (share) => `${(100 * share).toFixed(1)}%`;

export function showProgress(progress) {
  const { latest, remaining } = progress;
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
  const isEstimated = remaining?.n_draws >= FEWEST_DRAWS;
  $("share").textContent = isEstimated ? percent(remaining.share) : "?";
  $("count").textContent = isEstimated ? `about ${number(Math.round(remaining.share * remaining.n_labels))}` : "";
  $("interval").textContent = remaining
    ? `95% interval: ${percent(remaining.low)} to ${percent(remaining.high)}, from ` +
      `${counted(remaining.n_draws, "random draw")}.` +
      (remaining.n_skipped ? ` Skipping ${number(remaining.n_skipped)} of them has widened it.` : "")
    : "Every fourth sample is drawn at random. The estimate starts with the first of those.";
  $("obstacle").textContent = progress.caution;
  $("obstacle").hidden = !progress.caution;
  const isJudged = progress.doubtful !== null;
  $("doubtful").textContent = isJudged ? number(progress.doubtful) : "?";
  $("doubt").textContent = isJudged ? "The other samples speak more for another class." : "The audit cannot tell.";
}

export function showTabs(counts, queue, open) {
  const names = Object.keys(QUEUES).filter((name) => name === "labelled" || name === queue || counts[name]);
  const tab = (name) =>
    element("button", { ariaPressed: String(name === queue), onclick: () => open(name) },
      `${QUEUES[name]} (${number(counts[name])})`);
  const tabs = element("nav", { id: "queues", ariaLabel: "Queues", hidden: names.length < 2 }, ...names.map(tab));
  if (!tabs.isEqualNode($("queues"))) $("queues").replaceWith(tabs); // which takes the focus away
}

function outcomes({ kept, relabelled, dropped }) {
  return `${number(kept)} kept, ${number(relabelled)} relabelled, ${number(dropped)} dropped.`;
}

export function showClosing(place, { progress, layout, fix_command: command }) {
  const unseen = layout.has_votes
    ? "The samples that you have not reviewed get their consensus."
    : "Add --accept-flagged to also change the flagged labels that you have not seen.";
  place.querySelector(".closing").replaceChildren(
    element("p", {}, `${counted(progress.reviewed, "sample")} reviewed: ${outcomes(progress)} ${progress.sentence}`),
    element("p", {}, "Stop the review with Ctrl-C in its terminal. This command writes the corrected data:"),
    element("pre", { textContent: command }),
    element("p", { className: "quiet" }, unseen));
}
