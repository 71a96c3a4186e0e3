// Renders the side panel from review/progress.py, the tabs of the queues, and the closing summary.

import { $, pluralize, element, number } from "./dom.js";

export const QUEUES = {
  labelled: "To check",
  unlabelled: "To label",
  outlier: "Outliers",
  several: "Several labels",
  skipped: "Skipped",
};
const N_LATEST = 20;

const percent = (share) => `${(100 * share).toFixed(1)}%`;

export function showProgress({ progress, caution, n_draws: nDraws }) {
  const { latest, measured, queues } = progress;
  const done = nDraws ? (measured?.n_draws ?? 0) - (measured?.n_skipped ?? 0) : progress.reviewed;
  const total = nDraws ? done + queues.labelled + queues.skipped : progress.total;
  $("reviewed").textContent = number(done);
  $("total").textContent = `of ${nDraws ? pluralize(total, "random draw") : number(total)}`;
  $("bar").value = done / Math.max(total, 1);
  $("counts").textContent = describeCounts(progress);
  const dots = latest.map((isCorrection) => (isCorrection ? "corrected" : "kept"));
  $("dots").replaceChildren(...Array.from({ length: N_LATEST }, (_, i) => element("span", { className: dots[i] ?? "" })));
  const corrections = latest.filter(Boolean).length;
  $("latest").textContent = latest.length
    ? `${pluralize(corrections, "correction")} in the last ${latest.length}.`
    : "None yet.";
  showShare(measured, "delivered", ["delivered", "delivered-count", "delivered-interval"]);
  showShare(measured, "remaining", ["share", "count", "interval"]);
  $("left").hidden = !measured;
  if (!measured && !nDraws) $("delivered-interval").append(" Every fourth sample is one.");
  for (const [id, text] of [["caution", caution], ["notices", progress.notices.join("\n")]]) {
    if ($(id).textContent !== text) $(id).textContent = text;
    $(id).hidden = !text;
  }
  const canJudge = progress.doubtful !== null;
  $("doubtful").textContent = canJudge ? number(progress.doubtful) : "?";
  $("doubt").textContent = canJudge
    ? `They disagree with similar samples. Flagged as likely wrong: ${number(progress.flagged)} of those.`
    : "The audit cannot tell.";
}

// Shows one measured share of wrong labels, in the elements for its estimate, count and interval.
function showShare(measured, which, ids) {
  const [figure, count, interval] = ids.map($);
  const { estimate = null, low, high, n_labels: nLabels } = measured?.[which] ?? {};
  figure.textContent = estimate === null ? "?" : percent(estimate);
  count.textContent = estimate === null ? "" : `about ${number(Math.round(estimate * nLabels))}`;
  interval.textContent = measured
    ? `95% interval: ${percent(low)} to ${percent(high)}, from ${pluralize(measured.n_draws, "random draw")}.` +
      (measured.n_skipped ? ` Skipping ${number(measured.n_skipped)} of them has widened it.` : "")
    : "Unknown until random draws measure it.";
}

export function showTabs({ progress: { queues: counts }, queue, n_draws: nDraws }, open) {
  const names = Object.keys(QUEUES).filter((name) => name === "labelled" || name === queue || counts[name]);
  const tab = (name) =>
    element("button", { ariaPressed: String(name === queue), onclick: () => open(name) },
      `${nDraws && name === "labelled" ? "Random draws" : QUEUES[name]} (${number(counts[name] ?? 0)})`);
  const tabs = element("nav", { id: "queues", ariaLabel: "Queues", hidden: names.length < 2 }, ...names.map(tab));
  // Replacing the tabs loses the keyboard focus, so it is done only when they have changed.
  if (!tabs.isEqualNode($("queues"))) $("queues").replaceWith(tabs);
}

function describeCounts({ kept, relabelled, dropped }) {
  return `${number(kept)} kept, ${number(relabelled)} relabelled, ${number(dropped)} dropped.`;
}

export function showClosing(place, { progress, layout, fix_command: command }) {
  const hint = layout.has_votes
    ? "Samples with several votes that you have not reviewed get their consensus."
    : "Add --accept-flagged to also change the flagged labels that you have not seen.";
  place.querySelector(".closing").replaceChildren(
    element("p", {}, `${pluralize(progress.reviewed, "sample")} reviewed: ${describeCounts(progress)}`),
    ...progress.sentences.map((sentence) => element("p", { className: "measured" }, sentence)),
    element("p", {}, "Stop the review with Ctrl-C in its terminal. This command writes the corrected data:"),
    element("pre", { textContent: command }),
    element("p", { className: "quiet" }, hint));
}
