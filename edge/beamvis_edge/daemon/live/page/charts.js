// Draws the charts of one link's last minute. The horizontal unit is seconds before now.

import { html, svg } from "./dom.js";

const SPAN_S = 60;
const GAP_S = 1; // Samples further apart than this are not joined, since the daemon was held up between them.
const STEP_DB = 5;
const STEP_PER_S = 50;
// A series' name is also its CSS class, so tx and rx have the same colours as in the picture.
const LEVEL_LABELS = { tx: "tx signal", rx: "rx signal", probed: "Probed SNR" };

export function showHistory(section, samples) {
  const names = Object.keys(LEVEL_LABELS).filter((name) => samples.some((one) => Number.isFinite(one.levels_db[name])));
  const levels = Object.fromEntries(names.map((name) => [name, samples.map((sample) => sample.levels_db[name])]));
  const levelsChart = section.querySelector(".levels");
  plot(levelsChart, samples, levels, rounded(Object.values(levels).flat(), STEP_DB));
  const key = names.flatMap((name) => [html("span", LEVEL_LABELS[name], name), ", "]);
  const unit = names.length ? "in dB on the radio's own scale" : "The radios report no signal.";
  levelsChart.querySelector("figcaption").replaceChildren(...key, unit);

  const rates = samples.map((sample) => sample.measurements_per_s);
  const ratesChart = section.querySelector(".measurements");
  plot(ratesChart, samples, { rates }, rounded([0, ...rates], STEP_PER_S));
  ratesChart.querySelector("figcaption").textContent = `Measurements a second: ${rates.at(-1)} now`;
}

// Returns axis limits that hold all the values. They are multiples of `step`, so that the scale seldom changes.
function rounded(values, step) {
  const known = values.filter(Number.isFinite);
  if (!known.length) return null;
  const low = Math.floor(Math.min(...known) / step) * step;
  return [low, Math.max(Math.ceil(Math.max(...known) / step) * step, low + step)];
}

function plot(chart, samples, series, limits) {
  const [low, high] = limits ?? [0, 1];
  const shade = (kind, holds) => runs(samples, holds).map((run) => {
    const [from, to] = [run[0], Math.min(run.at(-1) + 1, samples.length - 1)].map((at) => -samples[at].age_s);
    return svg("rect", { class: kind, x: from, width: to - from, y: -high, height: high - low });
  });
  const lines = Object.entries(series).flatMap(([name, values]) => runs(samples, (at) => Number.isFinite(values[at])).map((run) => {
    const points = run.map((at) => [-samples[at].age_s, -values[at]]);
    return svg("polyline", { class: name, points: points.join(" ") });
  }));
  const picture = chart.querySelector("svg");
  picture.setAttribute("viewBox", `${-SPAN_S} ${-high} ${SPAN_S} ${high - low}`);
  picture.setAttribute("preserveAspectRatio", "none");
  const free = shade("free", (at) => !samples[at].is_steered);
  const warned = shade("warned", (at) => samples[at].is_warned);
  picture.replaceChildren(...free, ...warned, ...lines);
  chart.querySelector("ol").replaceChildren(...(limits ? [html("li", high), html("li", low)] : []));
}

// Returns the indices of the samples for which `holds` is true, grouped into unbroken runs.
function runs(samples, holds) {
  const found = [];
  samples.forEach((sample, at) => {
    if (!holds(at)) return;
    const continues = found.at(-1)?.at(-1) === at - 1 && samples[at - 1].age_s - sample.age_s < GAP_S;
    if (continues) found.at(-1).push(at);
    else found.push([at]);
  });
  return found;
}
