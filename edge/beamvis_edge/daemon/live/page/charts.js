// The last minute of one link. Across, a chart's units are seconds before now.

import { html, svg } from "./dom.js";

const SPAN_S = 60;
const GAP_S = 1; // samples further apart are not joined, as when the daemon was frozen
const STEP_DB = 5;
const STEP_PER_S = 50;

export function showHistory(section, samples) {
  const known = samples.flatMap((sample) => Object.entries(sample.levels_db)).filter(([, db]) => db !== null);
  const names = [...new Set(known.map(([name]) => name))];
  const levels = names.map((name) => samples.map((sample) => sample.levels_db[name]));
  const levelsChart = section.querySelector(".levels");
  plot(levelsChart, samples, levels, rounded(levels.flat(), STEP_DB));
  const key = names.flatMap((name, at) => [html("span", name, `series-${at}`), ", "]);
  const unit = names.length ? "in dB on the radio's own scale" : "The radios report no signal.";
  levelsChart.querySelector("figcaption").replaceChildren(...key, unit);

  const rates = samples.map((sample) => sample.measurements_per_s);
  const ratesChart = section.querySelector(".measurements");
  plot(ratesChart, samples, [rates], rounded([0, ...rates], STEP_PER_S));
  ratesChart.querySelector("figcaption").textContent = `Measurements a second: ${rates.at(-1)} now`;
}

// Round limits that hold all the values, so that the scale seldom changes.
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
  const lines = series.flatMap((values, number) => runs(samples, (at) => Number.isFinite(values[at])).map((run) => {
    const points = run.map((at) => [-samples[at].age_s, -values[at]]);
    return svg("polyline", { class: `series-${number}`, points: points.join(" ") });
  }));
  const picture = chart.querySelector("svg");
  picture.setAttribute("viewBox", `${-SPAN_S} ${-high} ${SPAN_S} ${high - low}`);
  picture.setAttribute("preserveAspectRatio", "none");
  const free = shade("free", (at) => !samples[at].is_steered);
  const warned = shade("warned", (at) => samples[at].is_warned);
  picture.replaceChildren(...free, ...warned, ...lines);
  chart.querySelector("ol").replaceChildren(...(limits ? [html("li", high), html("li", low)] : []));
}

// The numbers of the samples for which `holds` is true, in unbroken runs.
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
