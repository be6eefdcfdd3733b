// Which frame is open, which radio a box is for, and the controls.

import { describeFrame, describeProgress, makeLists, needsWork } from "./lists.js";
import { Picture } from "./picture.js";
import { answersOf, ask, SilenceError, Store } from "./store.js";

const NAMES = { tx: "transmitter", rx: "receiver" };
const REDRAWN = 0.5; // of the smaller of two boxes. Two radios seldom overlap by as much
const KEYS = { z: "#zoom", u: "#undo", n: "#onward", arrowleft: "#back", arrowright: "#next" };

const $ = (selector) => document.querySelector(selector);
const fromTemplate = (id) => $(id).content.firstElementChild.cloneNode(true);
const tell = (text) => ($("#notice").textContent = text);

const store = await Store.load().catch((error) => Promise.reject(tell(error.message)));
const picture = new Picture($("svg"));
let list = [];
let frame = null; // the one in the picture
let opening = null; // the one that was last asked for
let device = null;
let isChosen = false; // whether the user chose that radio, which then overrules any overlap

// Choosing frames

function showList(name) {
  list = makeLists(store)[name];
  $("#lists").value = name;
  $("#frames").replaceChildren(...list.map((one) => new Option(describeFrame(store, one))));
}

// An unreadable frame is named, and `step` leads on from it.
async function open(wanted, step = 1, notice = "") {
  if (!wanted) return;
  opening = wanted;
  const image = new Image();
  try {
    image.src = URL.createObjectURL(await (await ask(`frames/${wanted.number}`)).blob());
    await image.decode();
  } catch (error) {
    if (error instanceof SilenceError) return tell(`Cannot open ${wanted.capture}: ${error.message}.`);
    wanted.isUnreadable = true;
    if (opening !== wanted) return;
    tell(`Passed over ${wanted.capture}, ${wanted.camera}: ${error.message}`);
    render();
    const next = around(wanted, step).find((one) => !one.isUnreadable);
    return open(next, step, $("#notice").textContent);
  }
  wanted.isUnreadable = false;
  if (opening !== wanted) return;
  if (!list.includes(wanted)) showList("All");
  frame = wanted;
  picture.show(image);
  tell(notice);
  choose(store.unanswered(answersOf(frame).boxes)[0] ?? store.devices[0], false);
}

// The list's other frames, going round from this one.
function around(from, step) {
  const at = list.indexOf(from);
  const others = [...list.slice(at + 1), ...list.slice(0, Math.max(at, 0))];
  return step > 0 ? others : others.reverse();
}

function nextToDo() {
  const others = [...around(frame, 1), ...makeLists(store).Suggested];
  return others.find((one) => one !== frame && needsWork(store, one));
}

function find(text) {
  const name = text.trim().toLowerCase();
  const named = (holds) => store.frames.find((one) => holds(one.capture.toLowerCase()));
  const found = named((capture) => capture === name) ?? named((capture) => capture.includes(name));
  if (found) open(found);
  else tell(`No capture with a frame is named “${text}”.`);
}

// Answering

function choose(name, byUser) {
  device = name;
  isChosen = byUser;
  render();
}

function deviceFor(box) {
  const { boxes } = answersOf(frame);
  const shares = store.devices.map((name) => (boxes[name] ? overlap(box, boxes[name]) : 0));
  const isRedrawn = !isChosen && Math.max(...shares) > REDRAWN && shares[store.devices.indexOf(device)] <= REDRAWN;
  return isRedrawn ? store.devices[shares.indexOf(Math.max(...shares))] : device;
}

function overlap(a, b) {
  const area = ([x0, y0, x1, y1]) => Math.max(x1 - x0, 0) * Math.max(y1 - y0, 0);
  const both = a.map((side, at) => (at < 2 ? Math.max : Math.min)(side, b[at]));
  return area(both) / Math.min(area(a), area(b));
}

// The page stays on the frame, so that a box can be drawn again at once.
function answer(name, box) {
  store.answer(frame, name, box);
  choose(store.devices.find((other) => other !== name) ?? name, false);
}

// A key pressed once too often must not wipe out the other radio's box.
function hideChosen() {
  if (isChosen || !answersOf(frame).boxes[device]) answer(device, null);
}

async function undo() {
  const undone = store.undo();
  if (undone.frame !== frame) await open(undone.frame);
  choose(undone.device, false);
}

// Showing

function render() {
  $("#progress").textContent = describeProgress(store, list);
  $("#problems").replaceChildren(...store.unsaved.filter((one) => one.problem).map(problemRow));
  [...$("#frames").options].forEach((option, at) => {
    const text = describeFrame(store, list[at]);
    if (option.textContent !== text) option.textContent = text;
  });
  $("#frames").selectedIndex = list.indexOf(frame);
  for (const [at, [name, frames]] of Object.entries(makeLists(store)).entries()) {
    const option = ($("#lists").options[at] ??= new Option("", name));
    Object.assign(option, { textContent: `${name} (${frames.length})`, disabled: !frames.length });
  }
  if (frame) renderFrame();
}

function renderFrame() {
  const { boxes } = answersOf(frame);
  const isDone = !store.unanswered(boxes).length;
  const task = `Drag a tight box round the ${NAMES[device]}`;
  $("#prompt").textContent = isDone && !isChosen ? "This frame has its answers. Redraw a box, or go on." : task;
  $("#undo").disabled = !store.canUndo;
  $("#onward").disabled = !nextToDo();
  $("#onward").classList.toggle("is-due", isDone);
  for (const name of store.devices) {
    Object.assign($(`.${name} > .choose`), { textContent: name + (boxes[name] ? " ✓" : ""), ariaPressed: name === device });
    $(`.${name} > .hide`).ariaPressed = boxes[name] === null;
  }
  const marks = (from, kind) => Object.entries(from).flatMap(([device, box]) => (box ? [{ device, box, kind }] : []));
  picture.mark([...(frame.problem ? marks(frame.stored.boxes, "is-stored") : []), ...marks(boxes, "")]);
}

function problemRow(troubled) {
  const row = fromTemplate("#problem");
  const [text, retry, drop] = row.children;
  text.textContent = `Not saved: ${troubled.capture}, ${troubled.camera}, since ${troubled.problem}.`;
  retry.onclick = () => store.retry(troubled);
  drop.onclick = () => store.drop(troubled);
  return row;
}

// Controls

for (const name of store.devices) {
  const buttons = $("#devices").appendChild(fromTemplate("#device"));
  buttons.classList.add(name);
  buttons.children[0].onclick = () => choose(name, true);
  Object.assign(buttons.children[1], { textContent: `${name} is hidden`, onclick: () => frame && answer(name, null) });
}
picture.deviceFor = (box) => frame && deviceFor(box);
picture.onbox = (box) => frame && answer(deviceFor(box), box);
store.onchange = render;
$("#undo").onclick = undo;
$("#zoom").onclick = () => picture.toggleZoom();
$("#onward").onclick = () => open(nextToDo());
$("#back").onclick = () => open(around(frame, -1)[0], -1);
$("#next").onclick = () => open(around(frame, 1)[0]);
$("#frames").onchange = ({ target }) => open(list[target.selectedIndex]);
$("#lists").onchange = ({ target }) => begin(target.value);
$("#find").onchange = ({ target }) => target.value.trim() && find(target.value);
$("svg").addEventListener("pointerdown", () => document.activeElement.blur()); // so that the keys are ours
onfocus = () => store.refresh().catch(console.warn);
onbeforeunload = (event) => store.unsaved.length && event.preventDefault();
onkeydown = (event) => {
  const key = event.key.toLowerCase();
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  if (event.repeat || event.target.matches("input, select")) return;
  if (hasModifier) return key === "z" && $("#undo").click();
  if (key === "escape") picture.cancelDrag();
  if (key === "h" && frame) hideChosen();
  if (key in KEYS) $(KEYS[key]).click();
};

function begin(name) {
  showList(name);
  return open(list.find((one) => needsWork(store, one)) ?? list[0]);
}

render();
const lists = makeLists(store);
const firstWithWork = ["Left out by train", "Suggested"].find((name) => lists[name].some((one) => needsWork(store, one)));
begin(firstWithWork ?? ["Suggested", "Boxed", "All"].find((name) => lists[name].length));
