const $ = (selector) => document.querySelector(selector);
const { devices, frames } = await (await fetch("frames")).json();
const NAMES = { tx: "transmitter", rx: "receiver" };
// `draft` maps a device to its box, or to null if it is hidden. A frame is saved only when every device has
// one or the other, because a saved frame without a box says that the radio is hidden.
let at, device, draft, size, anchor, busy;

function button(text, className, isCurrent, onclick) {
  const made = Object.assign(document.createElement("button"), { textContent: text, className, onclick });
  made.ariaCurrent = isCurrent;
  return made;
}

function outline(name, box) {
  const [x, y, right, bottom] = box ?? [0, 0, 0, 0];
  for (const entry of Object.entries({ x, y, width: right - x, height: bottom - y })) $(`rect.${name}`).setAttribute(...entry);
}

function render() {
  const left = frames.filter((frame) => !frame.boxes).length;
  const task = left ? `Drag a tight box round the ${NAMES[device]}` : "All saved. Press Ctrl-C in the terminal";
  $("#prompt").textContent = `${task} (${frames[at].capture}, ${frames[at].camera}; ${left} to do)`;
  const choose = (name) => () => ((device = name), render());
  const label = (name) => name + (draft[name] === null ? ": hidden" : draft[name] ? " ✓" : "");
  $("#devices").replaceChildren(...devices.map((name) => button(label(name), name, name === device, choose(name))));
  $("nav").replaceChildren(...frames.map((frame, n) => button(n + 1, frame.boxes ? "done" : "", n === at, () => show(n))));
  for (const name in NAMES) outline(name, draft[name]);
}

async function exclusively(work) {
  if (busy) return;
  busy = true;
  $("#error").textContent = "";
  await work().catch((error) => ($("#error").textContent = error.message));
  busy = false;
}

async function open(number) {
  const picture = Object.assign(new Image(), { src: `frames/${(number + frames.length) % frames.length}` });
  await picture.decode();
  [at, device, size] = [(number + frames.length) % frames.length, devices[0], [picture.width, picture.height]];
  const { boxes } = frames[at];
  draft = boxes ? { ...Object.fromEntries(devices.map((name) => [name, null])), ...boxes } : {};
  $("svg").setAttribute("viewBox", `0 0 ${size.join(" ")}`);
  $("image").setAttribute("href", picture.src);
  render();
}

const show = (number) => exclusively(() => open(number));

const settle = (box) => exclusively(async () => {
  draft[device] = box;
  const undecided = devices.find((name) => !(name in draft));
  device = undecided ?? device;
  render();
  if (undecided) return;
  const boxes = Object.fromEntries(Object.entries(draft).filter(([, value]) => value));
  const response = await fetch(`frames/${at}`, { method: "PUT", body: JSON.stringify({ boxes }) }).catch(() => null);
  if (!response?.ok) throw new Error(`Not saved: ${response ? await response.text() : "the command has stopped"}`);
  const wasNew = !frames[at].boxes;
  frames[at].boxes = boxes;
  const pending = frames.findIndex((frame) => !frame.boxes);
  return wasNew && pending >= 0 ? open(pending) : render();
});

function pointAt(event) {
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform($("svg").getScreenCTM().inverse());
  return [x, y].map((value, axis) => Math.min(Math.max(value, 0), size[axis]));
}

function dragged(event) {
  const point = pointAt(event);
  return [Math.min, Math.max].flatMap((pick) => point.map((value, axis) => pick(value, anchor[axis])));
}

$("svg").onpointerdown = (event) => {
  if (busy || event.button) return;
  anchor = pointAt(event);
  $("svg").setPointerCapture(event.pointerId);
};
$("svg").onpointermove = (event) => anchor && outline(device, dragged(event));
$("svg").onpointerup = (event) => {
  const box = anchor && dragged(event);
  anchor = null;
  box && box[2] - box[0] > 2 && box[3] - box[1] > 2 ? settle(box) : render(); // a click is not a box
};
$("#hidden").onclick = () => settle(null);
$("#zoom").onclick = () => $("main").classList.toggle("zoomed");
$("#back").onclick = () => show(at - 1);
$("#next").onclick = () => show(at + 1);
onkeydown = ({ key, ctrlKey, metaKey, repeat }) => {
  const id = { h: "hidden", z: "zoom", arrowleft: "back", arrowright: "next" }[key.toLowerCase()];
  if (id && !(ctrlKey || metaKey || repeat)) $(`#${id}`).click();
};
show(Math.max(frames.findIndex((frame) => !frame.boxes), 0));
