// The lists of frames that one can work through, and the words for a frame's state and for the progress.

import { answersOf } from "./store.js";

export function stateOf(store, frame) {
  const missing = store.unanswered(frame);
  if (frame.problem) return "not saved";
  if (frame.isUnreadable) return "unreadable";
  if (!missing.length) return "done";
  return store.devices.every((device) => missing.includes(device)) ? "to do" : "half done";
}

export const needsWork = (store, frame) => ["to do", "half done"].includes(stateOf(store, frame));

// Each is taken when it is chosen, so that a frame does not leave its list as it is boxed.
export function makeLists(store) {
  const where = (holds) => store.frames.filter(holds);
  const isBegun = (frame) => answersOf(frame).is_labelled || Object.keys(answersOf(frame).boxes).length > 0;
  const unfinished = where((frame) => isBegun(frame) && needsWork(store, frame));
  return {
    Suggested: [...new Set([...store.suggested.map((number) => store.frames[number]), ...unfinished])],
    New: where((frame) => frame.is_new),
    "Left out by train": where((frame) => frame.left_out),
    Boxed: where((frame) => answersOf(frame).is_labelled),
    All: store.frames,
  };
}

export function describeFrame(store, frame) {
  const remarks = [stateOf(store, frame), frame.is_new && "new", frame.left_out && `left out: ${frame.left_out}`];
  return `${frame.capture}, ${frame.camera} (${remarks.filter(Boolean).join("; ")})`;
}

export function describeProgress(store, list, suggested) {
  const count = (frames, state) => frames.filter((frame) => stateOf(store, frame) === state).length;
  const counts = [
    [count(store.frames, "not saved"), "not saved"],
    [count(list, "to do") || count(suggested, "to do"), "to do"],
    [count(store.frames, "half done"), "half done"],
    [count(store.frames, "unreadable"), "unreadable"],
  ];
  const parts = counts.filter(([number]) => number).map((part) => part.join(" "));
  if (parts.length) return parts.join(", ");
  return store.unsaved.length ? "Saving…" : "All saved. Ctrl-C ends the command.";
}
