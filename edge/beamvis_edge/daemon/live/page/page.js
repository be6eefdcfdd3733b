// Polls the daemon and shows its links. The daemon chooses the words; this page adds only how old they are.

import { refreshPictures, showCamera } from "./camera.js";
import { showHistory } from "./charts.js";
import { askEnding, askJson } from "./daemon.js";
import { childrenNamed, fromTemplate, setLines, setText } from "./dom.js";

const PAUSE_MS = 100;
const HISTORY_PAUSE_MS = 500;
const STALE_MS = 1500;

const [nav, main, banner] = ["nav", "main", "#stale"].map((selector) => document.querySelector(selector));
let heardMs = performance.now();
let hasEnded = false; // After a recording's end, its last state stays true and the daemon's silence is no fault.
let isAwaitingEnd = false;

async function refreshLinks() {
  const askedMs = performance.now();
  const links = await askJson("state");
  heardMs = askedMs; // A slow answer may describe the moment at which it was asked for.
  showLinks(links);
  if (!hasEnded && !isAwaitingEnd && links.some((link) => link.announces_end)) awaitEnd();
}

async function awaitEnd() {
  isAwaitingEnd = true;
  try {
    let links = null;
    while (!links) links = await askEnding();
    showLinks(links);
  } catch (error) {
    console.warn(error);
  }
  isAwaitingEnd = false;
}

function showLinks(links) {
  const names = links.map((link) => link.name);
  childrenNamed(main, names, "link").forEach((section, at) => showLink(section, links[at], `link-${at}`));
  childrenNamed(nav, names, "summary").forEach((summary, at) => showSummary(summary, links[at], `link-${at}`));
  nav.hidden = links.length < 2;
  hasEnded = links.every((link) => link.has_ended);
  document.body.classList.toggle("has-ended", hasEnded);
  showAge();
}

function showSummary(summary, link, id) {
  summary.href = `#${id}`;
  setText(summary.querySelector("b"), link.name);
  showHeadline(summary, link.status);
}

function showHeadline(parent, { headline, tone }) {
  setText(parent.querySelector(".headline"), headline);
  parent.querySelector(".headline").dataset.tone = tone;
}

function showLink(section, link, id) {
  const part = (selector) => section.querySelector(selector);
  section.id = id;
  setText(part("h1"), link.name);
  showHeadline(section, link.status);
  setText(part(".cause"), link.status.cause);
  setText(part(".remedy"), link.status.remedy);
  setLines(part(".agents"), link.agents);
  const cameras = childrenNamed(part(".cameras"), link.cameras.map((camera) => camera.name), "camera");
  cameras.forEach((element, at) => showCamera(element, link.name, link.cameras[at]));

  section.classList.toggle("is-served", Boolean(link.pairs));
  if (!link.pairs) return;
  setText(part(".blockage"), link.blockage.text);
  part(".blockage").classList.toggle("is-warned", link.blockage.is_warned);
  part(".pairs").replaceChildren(...link.pairs.map(pairRow));
  setLines(part(".gain"), link.gain);
  setLines(part(".handover"), link.handover);
}

function pairRow({ name, chance, snr_db, in_use }) {
  const row = fromTemplate("pair");
  row.querySelector("span").textContent = name;
  if (!in_use) row.querySelector("b").remove();
  row.querySelector("progress").value = chance;
  row.cells[2].textContent = `${Math.round(100 * chance)}%`;
  row.cells[3].textContent = snr_db === null ? "unknown" : `${snr_db.toFixed(1)} dB`;
  return row;
}

async function refreshHistories() {
  for (const section of main.querySelectorAll(".is-served")) {
    const { top, bottom } = section.getBoundingClientRect();
    const isInSight = bottom > 0 && top < innerHeight;
    if (isInSight) showHistory(section, await askJson("history", { link: section.dataset.name }));
  }
}

// Greys the page out if the daemon is silent. It runs on a timer of its own, since a request may hang.
function showAge() {
  const ageMs = performance.now() - heardMs;
  const isStale = ageMs > STALE_MS && !hasEnded;
  document.body.classList.toggle("is-stale", isStale);
  banner.hidden = !isStale;
  if (!isStale) return;
  setText(banner, `The daemon does not answer. Everything here is ${Math.round(ageMs / 1000)} s old.`);
  for (const parent of [...nav.children, ...main.children]) showHeadline(parent, { headline: "State unknown", tone: "" });
}

// Calls `refreshing` for ever. A hidden tab gets no animation frames, so it stops polling.
async function keep(refreshing, pauseMs) {
  for (;;) {
    await refreshing().catch(console.warn);
    await new Promise((resume) => setTimeout(() => requestAnimationFrame(resume), pauseMs));
  }
}

setInterval(showAge, 250);
keep(refreshLinks, PAUSE_MS);
keep(refreshPictures, PAUSE_MS);
keep(refreshHistories, HISTORY_PAUSE_MS);
