// The survey's frames and their answers, and saving them.
//
// Answers are { boxes, is_labelled }. In `boxes` a radio has its box, or null if it is hidden, or is missing.
// A frame's `stored` answers are the command's. `wanted` ones are on their way there, or have met a `problem`.
// `devices` are the radios that the command was asked for. `radios` has, by camera, all that need an answer.

const TIMEOUT_MS = 10_000;
const ROUNDING_PX = 0.06; // the table keeps a box to a tenth of a pixel
export const ENDS = ["tx", "rx"];

const same = (a, b) => (a && b ? a.every((side, at) => Math.abs(side - b[at]) < ROUNDING_PX) : a === b);
const differing = (a, b) => ENDS.filter((device) => !same(a[device], b[device]));
const changedElsewhere = (devices) => `${devices.join(" and ")} was changed in another tab, whose box is dashed`;

export class SilenceError extends Error {}

export const answersOf = (frame) => frame.wanted ?? frame.stored;

export class Store {
  #isSaving = false;
  #edits = [];
  onchange = () => {};

  static async load() {
    const store = Object.assign(new Store(), await (await ask("frames")).json());
    store.frames.forEach((frame, number) => (frame.number = number));
    return store;
  }

  // Takes up what other tabs have saved, for the frames that this one has not changed meanwhile.
  async refresh() {
    const before = this.frames.map((frame) => frame.stored);
    const { frames, radios } = await (await ask("frames")).json();
    Object.assign(this.radios, radios);
    for (const frame of this.frames) {
      const { capture, camera, stored } = frames[frame.number] ?? {};
      const isUntouched = !frame.wanted && frame.stored === before[frame.number];
      if (isUntouched && capture === frame.capture && camera === frame.camera) frame.stored = stored;
    }
    this.onchange();
  }

  get unsaved() {
    return this.frames.filter((frame) => frame.wanted);
  }

  get canUndo() {
    return this.#edits.length > 0;
  }

  unanswered(frame) {
    return this.radios[frame.camera].filter((device) => answersOf(frame).boxes[device] === undefined);
  }

  answer(frame, device, box) {
    const before = answersOf(frame);
    if (same(before.boxes[device], box)) return;
    const boxes = { ...before.boxes, [device]: box };
    this.#edits.push({ frame, device, before, after: boxes });
    this.#want(frame, boxes, before.is_labelled);
  }

  // Gives the frame and the radio whose answer it took back. If another tab has changed the frame since, the user is
  // asked first. That holds for either radio, since a frame that loses an answer leaves the table with all its boxes.
  undo() {
    const { frame, device, before, after } = this.#edits.pop();
    const { boxes } = answersOf(frame);
    const changed = differing(boxes, after);
    if (changed.length) frame.problem ||= changedElsewhere(changed);
    this.#want(frame, { ...boxes, [device]: before.boxes[device] }, before.is_labelled);
    frame.isUndoing = true;
    return { frame, device };
  }

  retry(frame) {
    frame.problem = null;
    this.#saveAll();
  }

  drop(frame) {
    frame.problem = frame.wanted = null;
    frame.isUndoing = false;
    this.#edits = this.#edits.filter((edit) => edit.frame !== frame);
    this.onchange();
  }

  // A frame is labelled once every radio has an answer, since a missing one would count as hidden.
  #want(frame, boxes, isLabelled) {
    frame.wanted = { boxes, is_labelled: isLabelled };
    frame.wanted.is_labelled ||= !this.unanswered(frame).length;
    this.#saveAll(); // a frame with a problem waits for the user's word, since that may be another tab's box
  }

  async #saveAll() {
    this.onchange();
    if (this.#isSaving) return;
    this.#isSaving = true;
    const next = () => this.unsaved.find((frame) => !frame.problem);
    for (let frame = next(); frame; frame = next()) {
      await this.#save(frame).catch((error) => (frame.problem = error.message));
      this.onchange();
    }
    this.#isSaving = false;
  }

  async #save(frame) {
    const { capture, camera, stored: was, wanted: now } = frame;
    const query = new URLSearchParams({ capture, camera });
    const response = await ask(`frames/${frame.number}?${query}`, { method: "PUT", body: JSON.stringify({ was, now }) });
    const { stored, radios } = await response.json();
    frame.stored = stored;
    this.radios = radios;
    if (!response.ok) this.#merge(frame, was.boxes);
    else if (frame.wanted === now) Object.assign(frame, { wanted: null, isUndoing: false });
  }

  // A three-way merge with what was saved elsewhere. Only the user can choose between two answers for one radio,
  // or say whether an undo still holds.
  #merge(frame, base) {
    const [mine, theirs] = [frame.wanted.boxes, frame.stored.boxes];
    const changed = differing(mine, base);
    const merged = { ...theirs, ...Object.fromEntries(changed.map((device) => [device, mine[device]])) };
    frame.wanted = { boxes: merged, is_labelled: frame.isUndoing ? frame.wanted.is_labelled : frame.stored.is_labelled };
    const clashes = changed.filter((device) => ![base, mine].some((boxes) => same(boxes[device], theirs[device])));
    const disputed = frame.isUndoing ? differing(theirs, base) : clashes;
    if (disputed.length) throw new Error(changedElsewhere(disputed));
  }
}

// Throws with the command's own words. A conflict is no error: it brings what is stored.
export async function ask(path, options = {}) {
  const response = await fetch(path, { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(() => null);
  if (!response) throw new SilenceError("the command does not answer");
  if (!response.ok && response.status !== 409) throw new Error(await response.text());
  return response;
}
