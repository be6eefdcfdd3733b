const PAUSE_MS = 100;
const LEAST_SHOWN = 0.005;
const COLOURS = { tx: "#ffdc50", rx: "#50c8ff", null: "#78ff78" };
const REASONS = {
  NOT_SEEN: "No beam: no camera sees one of the radios.",
  AMBIGUOUS: "No beam: two things could be the same radio.",
  OUTSIDE_SURVEY: "No beam: the radios stand far from any surveyed position.",
  UNCERTAIN: "No beam: the best guess may be far wrong here, or the radios' readings are against it.",
  VIEW_CHANGED: "No beam: the camera has moved since the survey.",
  NO_FRAME: "No beam: no camera delivers frames.",
  BAD_FRAME: "No beam: the frames have another aspect ratio than the survey's.",
  TOO_SLOW: "No beam: the model or the camera is too slow for the lease. The log says which.",
  MODEL_FAILED: "No beam: the model failed. The log has the error.",
};
const views = new Map();
const clone = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);
const paragraph = (textContent) => Object.assign(document.createElement("p"), { textContent });

function view(key, id, parent) {
  if (!views.has(key)) views.set(key, parent.appendChild(clone(id)));
  return views.get(key);
}

async function showCamera(figure, link, camera, time) {
  const past = (figure.past ??= []);
  past.push([time, camera.frames]);
  const [then, frames] = past.length > 15 ? past.shift() : past[0];
  const rate = time > then ? ((camera.frames - frames) / (time - then)).toFixed(0) : "…";
  const surveyed = link.areas?.[camera.name] ?? [];
  const areas = surveyed.length ? "; dashes mark the surveyed area" : "";
  figure.querySelector("figcaption").textContent =
    `${camera.name}: ` + (camera.size ? `${camera.size.join(" × ")}, ${rate} frames a second${areas}` : "down");
  const canvas = figure.querySelector("canvas");
  const pen = canvas.getContext("2d");
  const response = camera.size && (await fetch(`picture?${new URLSearchParams({ link: link.name, camera: camera.name })}`));
  if (!response?.ok) return pen.clearRect(0, 0, canvas.width, canvas.height);
  const picture = await createImageBitmap(await response.blob());
  const { width, height } = Object.assign(canvas, { width: picture.width, height: picture.height });
  pen.drawImage(picture, 0, 0);
  picture.close();
  Object.assign(pen, { strokeStyle: "#fff", lineWidth: 1.5, font: "bold 16px system-ui", shadowColor: "#000", shadowBlur: 3 });
  pen.setLineDash([6, 5]);
  for (const [x0, y0, x1, y1] of surveyed) pen.strokeRect(x0 * width, y0 * height, (x1 - x0) * width, (y1 - y0) * height);
  pen.setLineDash([]);
  for (const { camera: name, device, score, box } of link.prediction?.detections ?? []) {
    if (name !== camera.name) continue;
    const [x0, y0, x1, y1] = box.map((side) => (side * width) / camera.size[0]);
    Object.assign(pen, { strokeStyle: COLOURS[device], fillStyle: COLOURS[device], lineWidth: 2.5 });
    pen.strokeRect(x0, y0, x1 - x0, y1 - y0);
    pen.fillText(`${device ?? ""} ${score.toFixed(2)}`, x0, y0 - 7);
  }
}

function pair(candidate) {
  const row = clone("pair");
  const [name, bar, share] = row.children;
  name.textContent = ["tx", "rx"].filter((end) => candidate[`${end}_beam`] !== null).map((end) => `${end} ${candidate[`${end}_beam`]}`).join(", ");
  bar.value = candidate.probability;
  share.textContent = `${(candidate.probability * 100).toFixed(0)}%`;
  return row;
}

function agent({ end, agent, beam, fault }) {
  if (agent === undefined) return paragraph(`${end}: no agent`);
  return paragraph(`${end}: ${fault || (beam === null ? "sweeping by itself" : `locked to beam ${beam}`)} (agent ${agent})`);
}

async function showLink(link, time) {
  const section = view(link.name, "link", document.querySelector("main"));
  const part = (selector) => section.querySelector(selector);
  const control = link.control.toLowerCase();
  part("h1").textContent = link.name;
  Object.assign(part(".control"), { textContent: control.replaceAll("_", " "), className: `control ${control}` });
  part(".reason").textContent = REASONS[link.reason] ?? "";
  part(".blockage").textContent = link.blockage ?? "";
  part(".gain").replaceChildren(...(link.gain ?? []).map(paragraph));
  part(".pairs").replaceChildren(...(link.prediction?.candidates ?? []).filter((c) => c.probability >= LEAST_SHOWN).map(pair));
  part(".ends").replaceChildren(...link.ends.map(agent));
  part(".audits").textContent = link.audits ? `${link.audits.good} good, ${link.audits.bad} bad` : "–";
  part(".latency").textContent = link.latency_ms == null ? "–" : `${link.latency_ms.toFixed(2)} ms`;
  for (const camera of link.cameras) await showCamera(view(`${link.name}/${camera.name}`, "camera", part(".cameras")), link, camera, time);
}

for (;;) {
  try {
    const state = await (await fetch("state", { signal: AbortSignal.timeout(2000) })).json();
    for (const link of state.links) await showLink(link, state.time_s);
    document.getElementById("error").hidden = true;
  } catch {
    document.getElementById("error").hidden = false;
  }
  // A hidden tab gets no animation frames, and so asks for nothing.
  await new Promise((resume) => setTimeout(() => requestAnimationFrame(resume), PAUSE_MS));
}
