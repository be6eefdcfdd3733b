// One camera: its picture with the daemon's marks on it and, if it has moved, the same over the surveyed picture.

import { askPicture } from "./daemon.js";
import { html, setText, svg } from "./dom.js";

const OLD_MS = 1500;

export function showCamera(element, linkName, camera) {
  const [move, live] = element.children;
  const isOld = performance.now() - (element.picturedMs ??= performance.now()) > OLD_MS;
  if (!camera.size) element.picturedMs = null;
  element.dataset.source = camera.size ? camera.source : "";
  live.classList.toggle("is-down", !camera.size || Boolean(camera.is_unused));
  live.classList.toggle("is-old", Boolean(camera.size) && isOld);
  setText(live.querySelector("figcaption"), camera.caption + (camera.size && isOld ? ". This picture is old." : ""));
  for (const part of live.querySelectorAll(".picture, .key")) part.hidden = !camera.size;
  move.hidden = !camera.move;
  if (!camera.size) return;

  const shapes = [...coveredCells(camera.covered, camera.size), ...lines(camera.marks)];
  draw(live, camera.size, shapes, camera.marks);
  const surveyed = move.querySelector(".surveyed");
  if (!camera.move) return setPicture(surveyed, null); // the next move may be against another bundle's
  move.classList.toggle("is-aligned", camera.move.is_aligned);
  setText(move.querySelector("figcaption"), camera.move.text);
  move.querySelector(".picture").hidden = !camera.move.has_picture;
  draw(move, camera.size, lines(camera.move.marks), camera.move.marks);
  if (camera.move.has_picture && !surveyed.src) {
    askPicture("surveyed", { link: linkName, camera: camera.name }).then((blob) => setPicture(surveyed, blob));
  }
}

// Links that share a camera share one request for its picture.
export async function refreshPictures() {
  const cameras = [...document.querySelectorAll(".camera")].filter((camera) => camera.dataset.source);
  for (const source of new Set(cameras.map((camera) => camera.dataset.source))) {
    const blob = await askPicture("picture", { source });
    for (const camera of cameras.filter((one) => blob && one.dataset.source === source)) {
      for (const image of camera.querySelectorAll("figure:not([hidden]) .frame")) setPicture(image, blob);
      camera.picturedMs = performance.now();
    }
  }
}

function setPicture(image, blob) {
  URL.revokeObjectURL(image.src);
  if (blob) image.src = URL.createObjectURL(blob);
  else image.removeAttribute("src");
}

function draw(figure, [width, height], shapes, marks = []) {
  figure.style.setProperty("--aspect", width / height);
  figure.querySelector("svg").setAttribute("viewBox", `0 0 ${width} ${height}`);
  figure.querySelector("svg").replaceChildren(...shapes);
  const labels = marks.filter((mark) => mark.label).map(({ kind, label, points: [[x, y]] }) => {
    const element = html("span", label, kind);
    Object.assign(element.style, { left: `${(100 * x) / width}%`, top: `${(100 * y) / height}%` });
    return element;
  });
  figure.querySelector(".labels").replaceChildren(...labels);
}

function lines(marks = []) {
  return marks.map(({ kind, points }) => svg("polyline", { class: kind, points: points.join(" ") }));
}

function coveredCells(covered, [width, height]) {
  if (!covered?.shape[0]) return [];
  const [rows, columns] = covered.shape;
  const transform = `scale(${width / columns} ${height / rows})`;
  return ["seldom", "often"].map((kind) => {
    const squares = covered[kind].map(([row, column]) => `M${column} ${row}h1v1h-1z`);
    return svg("path", { class: kind, transform, d: squares.join("") });
  });
}
