// What the user is looking at. Every view follows it.

import { MODEL, rowOf, run, setRuns, timeOf } from "page/data.js";
import { textsOf } from "page/text.js";

/** @typedef {import("page/data.js").Run} Run */

/** The model, unless only agents have trees; then the smallest group, as the likely hero. */
function firstFocus() {
  const withTrees = run.casts.filter((cast) => cast.nodes.length && cast.agents.length);
  const [best] = withTrees.sort(
    (a, b) => a.agents.length - b.agents.length || b.nodes.length - a.nodes.length,
  );
  return run.casts[0].nodes.length || !best ? MODEL : { cast: run.casts.indexOf(best), agent: 0 };
}

export const state = {
  row: 0,
  /** The first and the last row of the plots, unless they show all. @type {number[] | null} */
  zoom: null,
  who: MODEL,
  /** The node whose source and history are shown, or -1. */
  node: -1,
  /** The name of a value that is plotted besides the model's own panels. @type {string | null} */
  picked: null,
  /** Whether values are shown with all their digits and elements. */
  isInFull: false,
};

export const wholeRun = () => [0, Math.max(run.endRow, 1)];
/** The first and the last row of the plots. */
export const view = () => state.zoom ?? wholeRun();
/** The model or the group that is looked at. */
export const cast = () => run.casts[state.who.cast];

/**
 * A value as the user has asked to see it, and with all its digits for a tooltip.
 * @param {import("page/data.js").Who} who
 * @param {import("page/data.js").Series[]} elements
 */
export function reading(who, elements, row = state.row) {
  const { short, full } = textsOf(who, elements, row, state.isInFull ? Infinity : undefined);
  return { shown: state.isInFull ? full : short, full };
}

/** @type {(() => void)[]} */
const views = [];

/** @param {() => void} view */
export function follow(view) {
  views.push(view);
}

/** @param {Partial<typeof state>} [changes] */
export function update(changes) {
  Object.assign(state, changes);
  state.row = Math.min(Math.max(Math.round(state.row), 0), run.lastRow);
  const [first, last] = view();
  if (changes?.row !== undefined && (state.row < first || state.row > last)) {
    const width = last - first;
    const start = Math.min(Math.max(state.row - width / 4, 0), run.endRow - width);
    state.zoom = [start, start + width];
  }
  views.forEach((view) => view());
}

/** @param {import("page/data.js").Who} who */
export function focus(who) {
  update({ who, node: who.cast === state.who.cast ? state.node : -1 });
}

/**
 * Whom the page looks at in a new run: the same as before, if they are still there.
 * @param {Run} before
 */
function focusAfter(before) {
  const { name } = before.casts[state.who.cast];
  const cast = run.casts.findIndex((cast) => cast.name === name && cast.agents.length);
  if (before.serial < 0 || cast < 0) return firstFocus();
  return { cast, agent: Math.min(state.who.agent, run.casts[cast].agents.length - 1) };
}

/** The time that the user chose, while a new run has not reached it. @type {number | null} */
let awaitedTime = null;
let rowWhileWaiting = 0;

/**
 * Shows a run in place of the one before, at the same time and with the same zoom.
 * @param {Run} next
 * @param {{ghost?: Run | null, isAtHead?: boolean}} [how] `isAtHead` goes to its latest row.
 */
export function showRun(next, { ghost = null, isAtHead = false } = {}) {
  const before = run;
  const time =
    awaitedTime !== null && state.row === rowWhileWaiting ? awaitedTime : timeOf(state.row);
  setRuns(next, ghost);
  if (next.serial !== before.serial) {
    state.who = focusAfter(before);
    if (state.node >= cast().nodes.length) state.node = -1;
    const zoom = state.zoom?.map((row) => rowOf(timeOf(row, before)));
    state.zoom = zoom && zoom[0] >= 0 && zoom[1] <= run.endRow ? zoom : null;
  }
  state.row = rowOf(time);
  awaitedTime = state.row > run.lastRow && !run.isFinished ? time : null;
  rowWhileWaiting = run.lastRow;
  update(isAtHead ? { row: run.lastRow } : undefined);
}
