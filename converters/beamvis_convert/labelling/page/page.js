// Which frame is open, which radio a box is for, and the controls.

import { describeFrame, describeProgress, makeLists, needsWork } from "./lists.js";
import { Picture } from "./picture.js";
import { answersOf, ask, ENDS, SilenceError, Store } from "./store.js";

const NAMES = { tx: "transmitter", rx: "receiver" };
const LIKE_AREA = 6; // times. Of two boxes that overlap, one so much smaller is the other radio, further off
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
  choose(store.unanswered(frame)[0] ?? store.devices[0], false);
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
  const like = store.frames.filter((one) => one.capture.toLowerCase().includes(name));
  const exact = like.filter((one) => one.capture.toLowerCase() === name);
  const matches = exact.length ? exact : like;
  const found = matches[matches.indexOf(frame) + 1] ?? matches[0]; // asking again leads on, as to another camera
  if (found) open(found);
  else tell(`No capture with a frame is named “${text}”.`);
}

// Answering

function choose(name, byUser) {
  device = name;
  isChosen = byUser;
  render();
}

// A box redraws the one that it overlaps most. While the present radio still lacks an answer, it may be that radio in
// front of the other, so it then redraws only a box of like size, of a radio that the command was asked for.
function deviceFor(box) {
  if (isChosen) return device;
  const { boxes } = answersOf(frame);
  const overlapped = store.radios[frame.camera].filter((name) => boxes[name] && overlap(box, boxes[name]) > 0);
  overlapped.sort((a, b) => overlap(box, boxes[b]) - overlap(box, boxes[a]));
  if (boxes[device] !== undefined) return overlapped[0] ?? device;
  return overlapped.find((name) => store.devices.includes(name) && areAlikeInSize(box, boxes[name])) ?? device;
}

const area = ([x0, y0, x1, y1]) => Math.max(x1 - x0, 0) * Math.max(y1 - y0, 0);
const areAlikeInSize = (a, b) => Math.max(area(a), area(b)) < LIKE_AREA * Math.min(area(a), area(b));

// Intersection over union.
function overlap(a, b) {
  const shared = area([Math.max(a[0], b[0]), Math.max(a[1], b[1]), Math.min(a[2], b[2]), Math.min(a[3], b[3])]);
  return shared / (area(a) + area(b) - shared);
}

// The page stays on the frame, so that a box can be drawn again at once. A hidden radio takes no further turn.
function answer(name, box) {
  store.answer(frame, name, box);
  const { boxes } = answersOf(frame);
  const other = store.devices.find((one) => one !== name && boxes[one] !== null);
  choose(store.unanswered(frame)[0] ?? other ?? name, false);
}

// The boxes that training found in the open frame, for the radios that have no answer yet.
function proposals() {
  return Object.fromEntries(Object.entries(frame.found).filter(([name]) => store.unanswered(frame).includes(name)));
}

function goOn() {
  if (frame) Object.entries(proposals()).forEach(([name, box]) => answer(name, box));
  open(nextToDo());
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
  const lists = makeLists(store);
  $("#progress").textContent = describeProgress(store, list, lists.Suggested);
  $("#problems").replaceChildren(...store.unsaved.filter((one) => one.problem).map(problemRow));
  [...$("#frames").options].forEach((option, at) => {
    const text = describeFrame(store, list[at]);
    if (option.textContent !== text) option.textContent = text;
  });
  $("#frames").selectedIndex = list.indexOf(frame);
  Object.values(lists).forEach((frames, at) => {
    const option = $("#lists").options[at];
    option.textContent = `${option.value} (${frames.length})`;
    option.disabled = !frames.length;
  });
  if (frame) renderFrame();
}

function renderFrame() {
  const { boxes } = answersOf(frame);
  const isDone = !store.unanswered(frame).length;
  const proposed = proposals();
  const task = isDone ? "Done. Go on, or redraw" : proposed[device] ? "Keep this box, or redraw" : "Drag a tight box round";
  $("#prompt").textContent = `${task} the ${NAMES[device]}`;
  $("#undo").disabled = !store.canUndo;
  $("#onward").textContent = Object.keys(proposed).length ? "Keep, and go on (N)" : "Next to do (N)";
  $("#onward").disabled = !nextToDo() && !Object.keys(proposed).length;
  $("#onward").classList.toggle("is-due", isDone);
  for (const name of ENDS) {
    $(`.device.${name}`).hidden = !store.radios[frame.camera].includes(name);
    Object.assign($(`.${name} > .choose`), { textContent: name + (boxes[name] ? " ✓" : ""), ariaPressed: name === device });
    $(`.${name} > .hide`).ariaPressed = boxes[name] === null;
  }
  const marks = (from, kind) => Object.entries(from).flatMap(([device, box]) => (box ? [{ device, box, kind }] : []));
  const disputed = frame.problem ? frame.stored.boxes : {};
  picture.mark([...marks(proposed, "is-stored"), ...marks(disputed, "is-stored"), ...marks(boxes, "")]);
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

for (const name of ENDS) {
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
$("#onward").onclick = goOn;
$("#back").onclick = () => open(around(frame, -1)[0], -1);
$("#next").onclick = () => open(around(frame, 1)[0]);
$("#frames").onchange = ({ target }) => open(list[target.selectedIndex]);
$("#lists").onchange = ({ target }) => begin(target.value);
$("#find").onkeydown = ({ key, target }) => void (key === "Enter" && find(target.value));
$("svg").addEventListener("pointerdown", () => document.activeElement.blur()); // so that the keys are ours
onfocus = () => store.refresh().catch(console.warn);
onbeforeunload = (event) => store.unsaved.length && event.preventDefault();
onkeydown = (event) => {
  const key = event.key.toLowerCase();
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  if (event.repeat || event.target.matches("input, select")) return;
  if (hasModifier) return key === "z" && !event.shiftKey && $("#undo").click();
  if (key === "escape") picture.cancelDrag();
  if (key === "h" && frame) hideChosen();
  if (key in KEYS) $(KEYS[key]).click();
};

function begin(name) {
  showList(name);
  return open(list.find((one) => needsWork(store, one)) ?? list[0]);
}

const lists = makeLists(store);
$("#lists").append(...Object.keys(lists).map((name) => new Option(name, name)));
begin(["Suggested", "Boxed", "All"].find((name) => lists[name].length));
