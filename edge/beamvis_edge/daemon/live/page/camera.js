// Shows one camera's picture with the daemon's marks. A moved camera's is also laid over the surveyed picture.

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

  draw(live, camera.size, camera.marks);
  const surveyed = move.querySelector(".surveyed");
  if (!camera.move) return setPicture(surveyed, null); // A new bundle may bring another picture.
  move.classList.toggle("is-aligned", camera.move.is_aligned);
  setText(move.querySelector("figcaption"), camera.move.text);
  move.querySelector(".picture").hidden = !camera.move.has_picture;
  draw(move, camera.size, camera.move.marks);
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

function draw(figure, [width, height], marks = []) {
  figure.style.setProperty("--aspect", width / height);
  figure.querySelector("svg").setAttribute("viewBox", `0 0 ${width} ${height}`);
  const lines = marks.map(({ kind, points }) => svg("polyline", { class: kind, points: points.join(" ") }));
  figure.querySelector("svg").replaceChildren(...lines);
  const labels = marks.filter((mark) => mark.label).map(({ kind, label, points: [[x, y]] }) => {
    const element = html("span", label, kind);
    // A label stays inside the picture, even if its mark starts outside.
    element.style.left = `clamp(1.5rem, ${(100 * x) / width}%, 100% - 1.5rem)`;
    element.style.top = `clamp(2rem, ${(100 * y) / height}%, 100%)`;
    return element;
  });
  figure.querySelector(".labels").replaceChildren(...labels);
}
