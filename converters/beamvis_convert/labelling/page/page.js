// The labelling page. Each answer goes to the command at once. A box that the command did not store stays on the
// picture, dashed, until the user saves or discards it.
//
// A frame's answers are { boxes, is_labelled }. In `boxes`, a radio has its box, or null if it is hidden, or no entry
// if it has no answer yet. server.py describes the routes.

import { Picture } from "./picture.js";

const NAMES = { tx: "transmitter", rx: "receiver" };
const KEYS = { u: "#undo", n: "#onward", arrowleft: "#back", arrowright: "#next" };
const UNANSWERED = { boxes: {}, is_labelled: false };
const CONFLICT = 409;
const TIMEOUT_MS = 60_000; // The first request may have to wait while a large survey is read again.

const $ = (selector) => document.querySelector(selector);
const tell = (text) => ($("#notice").textContent = text);

let token = ""; // It names the survey, since a later command may serve another one on the same port.
let frames = [];
let answers = new Map(); // The stored answers, by `keyOf` their frame.
let radios = {}; // The radios that need an answer, by camera.
let shown = null; // The frame that is open.
let chosenRadio = null; // The radio whose button the user pressed for the next box.
const changes = []; // What Undo can take back, oldest first. Each is { frame, device, before, after }.
let pendingAnswers = 0; // This counts the user's answers that are waiting for their turn, or for the command's reply.
let failedSaves = 0; // This counts the changes that the command did not store.
let queue = Promise.resolve();

// Talking to the command

async function request(path, frame, options = {}) {
  const query = new URLSearchParams({ token, ...(frame && { capture: frame.capture, camera: frame.camera }) });
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(`${path}?${query}`, { ...options, signal }).catch(() => null);
  if (!response) throw new Error(`the command does not answer. Start it again with --port ${location.port}`);
  if (!response.ok && response.status !== CONFLICT) throw new Error(await response.text());
  return response;
}

async function takeAnswers(response) {
  const stored = await response.json();
  answers = new Map(stored.frames.map((frame) => [keyOf(frame), frame.answers]));
  radios = stored.radios;
}

// The command refuses the change unless the frame's stored answers still equal `was`.
async function save(frame, was, now) {
  try {
    const response = await request("answers", frame, { method: "PUT", body: JSON.stringify({ was, now }) });
    await takeAnswers(response);
    if (!response.ok) throw new Error("it was changed in another tab, whose boxes are now shown");
  } catch (error) {
    failedSaves += 1;
    throw new Error(`Not saved: ${frame.capture}, ${frame.camera}: ${error.message}.`);
  }
}

// Actions run one after another, so that each starts from what the one before it stored.
function enqueue(action) {
  queue = queue.then(action).catch((error) => tell(error.message)).then(render);
}

// A user's action applies to the frame that was on the screen, even if another opens before its turn comes.
function act(action) {
  const frame = shown;
  if (!frame) return;
  tell("");
  enqueue(() => action(frame));
}

// Until the answer has had its turn, the browser warns against leaving the page.
function actOnAnswer(action) {
  pendingAnswers += 1;
  act(action);
  queue = queue.finally(() => (pendingAnswers -= 1));
}

// A frame's state

const keyOf = (frame) => JSON.stringify([frame.capture, frame.camera]);
const answersOf = (frame) => answers.get(keyOf(frame)) ?? UNANSWERED;
const unanswered = (frame) => radios[frame.camera].filter((device) => !(device in answersOf(frame).boxes));
const needsWork = (frame) => !["done", "optional"].includes(stateOf(frame));
const hasUnsaved = (frame) => Object.keys(frame.unsaved).length > 0;

function stateOf(frame) {
  const { boxes, is_labelled } = answersOf(frame);
  if (hasUnsaved(frame)) return "not saved";
  if (!unanswered(frame).length) return "done";
  if (Object.keys(boxes).length) return "half done";
  return frame.is_suggested || is_labelled ? "to do" : "optional";
}

// The radio that the next box is for.
function activeRadio(frame) {
  const undrawn = unanswered(frame).find((device) => !frame.unsaved[device]);
  const lastUnsaved = Object.keys(frame.unsaved).at(-1);
  const lastSaved = changes.findLast((change) => change.frame === frame)?.device;
  return chosenRadio ?? undrawn ?? lastUnsaved ?? lastSaved ?? radios[frame.camera][0];
}

// The dashed boxes, as [device, box]. They are the user's unsaved ones, and those that training found for the other
// radios without an answer, clipped to the picture.
function proposals(frame) {
  const devices = unanswered(frame).filter((device) => frame.found[device] && !frame.unsaved[device]);
  const found = devices.map((device) => [device, picture.clip(frame.found[device])]).filter(([, box]) => box);
  return [...Object.entries(frame.unsaved), ...found];
}

// The frames after this one, going on from the end of the list to its start.
function following(frame) {
  const at = frames.indexOf(frame);
  return [...frames.slice(at + 1), ...frames.slice(0, at)];
}

// Actions

async function load() {
  ({ token, frames } = await (await request("frames")).json());
  for (const frame of frames) frame.unsaved = {}; // The drawn boxes that are not stored yet, by radio.
  await takeAnswers(await request("answers"));
  $("#frames").replaceChildren(...frames.map(() => new Option()));
  await open(frames.find(needsWork) ?? frames[0]);
}

async function open(frame) {
  if (!frame) return;
  let image = new Image();
  try {
    image.src = URL.createObjectURL(await (await request("picture", frame)).blob());
    await image.decode();
  } catch (error) {
    image = null;
    tell(`Cannot show ${frame.capture}, ${frame.camera}: ${error.message}.`);
  }
  shown = frame;
  chosenRadio = null;
  picture.show(image);
}

// `box` is null for a radio that is hidden.
async function answer(frame, device, box) {
  const before = answersOf(frame);
  chosenRadio = null;
  if (box) frame.unsaved[device] = box;
  const isHiddenAlready = box === null && before.boxes[device] === null; // A double click counts as one change.
  if (!isHiddenAlready) {
    await save(frame, before, { ...before, boxes: { ...before.boxes, [device]: box } });
    changes.push({ frame, device, before, after: answersOf(frame) });
  }
  delete frame.unsaved[device];
}

async function keepAndGoOn(frame, failuresSeen) {
  if (frame !== shown) return; // N was pressed again before the next picture came.
  if (failedSaves > failuresSeen) return; // A save failed after N was pressed, and the user has yet to see that.
  for (const [device, box] of proposals(frame)) await answer(frame, device, box);
  await open(following(frame).find(needsWork));
}

// Undo discards the open frame's last unsaved box if it has one, and otherwise takes back the last saved change.
async function undo() {
  if (hasUnsaved(shown)) {
    delete shown.unsaved[Object.keys(shown.unsaved).at(-1)];
    return;
  }
  if (!changes.length) return;
  const { frame, device, before, after } = changes.at(-1);
  if (frame !== shown) await open(frame);
  await save(frame, after, before);
  changes.pop();
  chosenRadio = device;
}

// Showing

function render() {
  if (!shown) return;
  frames.forEach((frame, at) => {
    const option = $("#frames").options[at];
    const leftOut = frame.left_out ? `; left out of training: ${frame.left_out}` : "";
    const text = `${frame.capture}, ${frame.camera} (${stateOf(frame)}${leftOut})`;
    if (option.textContent !== text) option.textContent = text;
  });
  $("#frames").selectedIndex = frames.indexOf(shown);
  const remaining = frames.filter(needsWork).length;
  $("#progress").textContent = remaining ? `${remaining} to do` : "All done. Ctrl-C ends the command.";

  const { boxes } = answersOf(shown);
  const active = activeRadio(shown);
  const proposed = proposals(shown);
  $("#prompt").textContent = describeTask(active, boxes, proposed);
  $("#undo").disabled = !changes.length && !hasUnsaved(shown);
  $("#onward").textContent = proposed.length ? "Keep, and go on (N)" : "Next to do (N)";
  $("#onward").disabled = !proposed.length && !following(shown).some(needsWork);
  for (const device of Object.keys(NAMES)) {
    $(`.radio.${device}`).hidden = !radios[shown.camera].includes(device);
    $(`.${device} > .choose`).ariaPressed = device === active;
    $(`.${device} > .hide`).ariaPressed = boxes[device] === null;
    $(`.${device} > .hide`).disabled = picture.isBlank;
  }
  const storedMarks = Object.entries(boxes).filter(([, box]) => box).map(([device, box]) => ({ device, box }));
  const proposedMarks = proposed.map(([device, box]) => ({ device, box, isProposed: true }));
  picture.mark([...proposedMarks, ...storedMarks], active);
}

function describeTask(active, boxes, proposed) {
  if (picture.isBlank) return "This frame cannot be boxed";
  if (hasUnsaved(shown)) return "Keep a dashed box, or Undo it";
  if (active in boxes) return `Saved. Drag to redraw the ${NAMES[active]}`;
  if (proposed.some(([device]) => device === active)) return `Keep or redraw the ${NAMES[active]}'s box`;
  return `Drag a tight box round the ${NAMES[active]}`;
}

// Controls

const picture = new Picture($("svg"), (box) => actOnAnswer((frame) => answer(frame, activeRadio(frame), box)));
for (const device of Object.keys(NAMES)) {
  $(`.${device} > .choose`).onclick = () => act(() => (chosenRadio = device));
  $(`.${device} > .hide`).onclick = () => actOnAnswer((frame) => answer(frame, device, null));
}
$("#undo").onclick = () => act(undo);
$("#onward").onclick = () => {
  const failuresSeen = failedSaves;
  act((frame) => keepAndGoOn(frame, failuresSeen));
};
$("#back").onclick = () => act(() => open(following(shown).at(-1)));
$("#next").onclick = () => act(() => open(following(shown)[0]));
$("#frames").onchange = ({ target }) => {
  const picked = frames[target.selectedIndex];
  act(() => open(picked));
};
onfocus = () => enqueue(async () => shown && takeAnswers(await request("answers"))); // Another tab may have saved.
onbeforeunload = (event) => {
  if (pendingAnswers || frames.some(hasUnsaved)) event.preventDefault();
};
onkeydown = (event) => {
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (key === "escape") picture.cancelDrag();
  if (!(key in KEYS)) return;
  event.preventDefault(); // The list of frames may have the focus, and would act on the key too.
  if (!event.repeat) $(KEYS[key]).click();
};

enqueue(load);
