// What the user is looking at. Every view follows it.

import { MODEL, run, textsOf } from "page/data.js";

/** The model, unless only agents have trees; then the smallest group, as the likely hero. */
function firstFocus() {
  const withTrees = run.casts.filter((cast) => cast.nodes.length && cast.agents.length);
  const [best] = withTrees.sort(
    (a, b) => a.agents.length - b.agents.length || b.nodes.length - a.nodes.length,
  );
  return run.casts[0].nodes.length || !best ? MODEL : { cast: run.casts.indexOf(best), agent: 0 };
}

export const WHOLE_RUN = [0, Math.max(run.lastRow, 1)];

export const state = {
  row: 0,
  /** The first and the last row of the plots. */
  view: WHOLE_RUN,
  who: firstFocus(),
  /** The node whose source and history are shown, or -1. */
  node: -1,
  /** Whether values are shown with all their digits and elements. */
  isInFull: false,
};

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
  const [first, last] = state.view;
  if (changes?.row !== undefined && (state.row < first || state.row > last)) {
    const start = Math.min(
      Math.max(state.row - (last - first) / 4, 0),
      run.lastRow - (last - first),
    );
    state.view = [start, start + last - first];
  }
  views.forEach((view) => view());
}

/** @param {import("page/data.js").Who} who */
export function focus(who) {
  update({ who, node: who.cast === state.who.cast ? state.node : -1 });
}
