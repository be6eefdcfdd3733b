// The survey's frames and their answers, and saving them.
//
// Answers are { boxes, is_labelled }. In `boxes` a radio has its box, or null if it is hidden, or is missing.
// A frame's `stored` answers are the command's. `wanted` ones are on their way there, or have met a `problem`.

const TIMEOUT_MS = 10_000;
const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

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
    const { frames } = await (await ask("frames")).json();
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

  unanswered(boxes) {
    return this.devices.filter((device) => boxes[device] === undefined);
  }

  answer(frame, device, box) {
    const before = answersOf(frame);
    if (same(before.boxes[device], box)) return;
    this.#edits.push({ frame, device, box: before.boxes[device], wasLabelled: before.is_labelled });
    this.#want(frame, { ...before.boxes, [device]: box }, before.is_labelled);
  }

  // Gives the frame and the radio whose answer it took back.
  undo() {
    const { frame, device, box, wasLabelled } = this.#edits.pop();
    this.#want(frame, { ...answersOf(frame).boxes, [device]: box }, wasLabelled);
    return { frame, device };
  }

  retry(frame) {
    frame.problem = null;
    this.#saveAll();
  }

  drop(frame) {
    frame.problem = frame.wanted = null;
    this.#edits = this.#edits.filter((edit) => edit.frame !== frame);
    this.onchange();
  }

  #want(frame, boxes, isLabelled) {
    frame.wanted = this.#answers(boxes, isLabelled);
    this.#saveAll(); // a frame with a problem waits for the user's word, since that may be another tab's box
  }

  // A frame is labelled once every radio has an answer, since a missing one would count as hidden.
  #answers(boxes, isLabelled) {
    return { boxes, is_labelled: isLabelled || !this.unanswered(boxes).length };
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
    frame.stored = await response.json();
    if (!response.ok) this.#merge(frame, was.boxes);
    else if (frame.wanted === now) frame.wanted = null;
  }

  // A three-way merge with what was saved elsewhere. Only the user can choose between two answers for one radio.
  #merge(frame, base) {
    const [mine, theirs] = [frame.wanted.boxes, frame.stored.boxes];
    const changed = this.devices.filter((device) => !same(mine[device], base[device]));
    const merged = { ...theirs, ...Object.fromEntries(changed.map((device) => [device, mine[device]])) };
    frame.wanted = this.#answers(merged, frame.stored.is_labelled);
    const clashes = changed.filter((device) => ![base, mine].some((boxes) => same(boxes[device], theirs[device])));
    if (clashes.length) throw new Error(`${clashes.join(" and ")} was changed in another tab, whose box is dashed`);
  }
}

// Throws with the command's own words. A conflict is no error: it brings what is stored.
export async function ask(path, options = {}) {
  const response = await fetch(path, { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(() => null);
  if (!response) throw new SilenceError("the command does not answer");
  if (!response.ok && response.status !== 409) throw new Error(await response.text());
  return response;
}
