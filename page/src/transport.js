// Playing, stepping and scrubbing.

import { brief, keptRow, lengthOf, run, timeOf, track } from "page/data.js";
import { byId, make, setText } from "page/dom.js";
import { follow, state, update } from "page/state.js";

const scrub = /** @type {HTMLInputElement} */ (byId("scrub"));
const speed = /** @type {HTMLSelectElement} */ (byId("speed"));
/** At the first speed, the whole run takes about this many seconds. */
const USUAL_LENGTH = 20;
let frame = 0;

function pause() {
  cancelAnimationFrame(frame);
  frame = 0;
  setText(byId("play"), "Play");
}

function play() {
  let [row, shown, before] = [
    state.row < run.lastRow ? state.row : 0,
    state.row,
    performance.now(),
  ];
  const advance = () => {
    const now = performance.now();
    // The user may have moved on meanwhile.
    if (state.row !== shown) row = state.row;
    row += (((now - before) / 1000) * Number(speed.value)) / lengthOf(1);
    update({ row: Math.floor(row) });
    [shown, before] = [state.row, now];
    if (row < run.lastRow) frame = requestAnimationFrame(advance);
    else pause();
  };
  frame = requestAnimationFrame(advance);
  setText(byId("play"), "Pause");
}

/**
 * The next row that is kept, or on which a status changes.
 * @param {number} row
 * @param {1 | -1} way
 */
function neighbour(row, way) {
  const strided = way * (Math.floor((way * row) / run.stride) + 1) * run.stride;
  const kept =
    way < 0 ? keptRow(row - 1) : Math.min(strided, run.closeRows.find((at) => at > row) ?? strided);
  return run.casts[state.who.cast].nodes.reduce((nearest, node) => {
    const statuses = track(state.who, node.status);
    const change = statuses.rows[way > 0 ? statuses.indexAt(row) + 1 : statuses.indexAt(row - 1)];
    return way * change < way * nearest ? change : nearest;
  }, kept);
}

/**
 * @param {1 | -1} way
 * @param {number} count
 */
function step(way, count) {
  pause();
  let row = state.row;
  for (let done = 0; done < count; done++) row = neighbour(row, way);
  update({ row });
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const count = event.shiftKey ? 10 : 1;
  /** @type {Record<string, (() => void) | undefined>} */
  const keys = {
    " ": frame ? pause : play,
    ArrowLeft: () => step(-1, count),
    ArrowRight: () => step(1, count),
    Home: () => update({ row: 0 }),
    End: () => update({ row: run.lastRow }),
  };
  const action = keys[event.key];
  // These have their own use for the key.
  const owners =
    event.key === " "
      ? "main button, select, [type=checkbox]"
      : "#agent, select, #node-facts, #diagram, #world";
  const isTaken = event.target instanceof Element && event.target.matches(owners);
  if (!action || isTaken || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
}

function addSpeeds() {
  const usual = 10 ** Math.round(Math.log10(lengthOf(Math.max(run.lastRow, 1)) / USUAL_LENGTH));
  for (const factor of [0.01, 0.1, 0.2, 0.5, 1, 2, 5, 10]) {
    const rate = brief(usual * factor);
    speed.add(new Option(`${rate}×`, rate, false, factor === 1));
  }
}

export function start() {
  addSpeeds();
  scrub.max = String(run.lastRow);
  scrub.oninput = () => update({ row: Number(scrub.value) });
  byId("play").onclick = () => (frame ? pause() : play());
  byId("back").onclick = () => step(-1, 1);
  byId("forward").onclick = () => step(1, 1);
  addEventListener("keydown", onKey);
  for (const { row, text } of run.failures) {
    const mark = make("button", "");
    mark.title = text;
    mark.style.left = `${(100 * row) / Math.max(run.lastRow, 1)}%`;
    mark.onclick = () => update({ row });
    byId("marks").append(mark);
  }
  /** @type {(row: number, kept: number) => string[]} */
  const lines = (row, kept) => [
    `t = ${timeOf(row)} · row ${run.firstRow + row}`,
    ...(kept === row ? [] : [`with the values of row ${run.firstRow + kept}`]),
  ];
  // If the text changed its width, the slider would move under the pointer.
  const late = Math.max(run.lastRow - 1, 0);
  const longest = lines(late, run.stride > 1 ? run.lastRow : late).map((line) => line.length);
  byId("time").style.width = `${Math.max(...longest)}ch`;
  follow(() => {
    scrub.value = String(state.row);
    setText(byId("time"), lines(state.row, keptRow(state.row)).join("\n"));
  });
}
