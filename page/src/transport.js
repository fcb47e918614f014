// Playing, stepping and scrubbing.

import { keptRow, lengthOf, run, timeOf, track } from "page/data.js";
import { byId, make, onKeys, setText, whenChanged } from "page/dom.js";
import { ZOOM_STEP } from "page/gestures.js";
import { zoomBy } from "page/plots/zoom.js";
import { cast, follow, state, update } from "page/state.js";
import { brief } from "page/text.js";

const scrub = /** @type {HTMLInputElement} */ (byId("scrub"));
const speed = /** @type {HTMLSelectElement} */ (byId("speed"));
/** At the first speed, the whole run takes about this many seconds. */
const USUAL_LENGTH = 20;
let frame = 0;

export function pause() {
  cancelAnimationFrame(frame);
  frame = 0;
  setText(byId("play"), "Play");
}

function play() {
  let row = state.row < run.lastRow ? state.row : 0;
  let shown = state.row;
  let before = performance.now();
  const advance = () => {
    const now = performance.now();
    // The user may have moved on meanwhile.
    if (state.row !== shown) row = state.row;
    row += (((now - before) / 1000) * Number(speed.value)) / lengthOf(1);
    update({ row: Math.floor(row) });
    shown = state.row;
    before = now;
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
  return cast().nodes.reduce((nearest, node) => {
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

/** Whether the focus is where a pointer put it, and not the keys. */
let isFocusByPointer = false;

/** @param {KeyboardEvent} event */
function onKey(event) {
  const { target, key } = event;
  if (key === "Tab") isFocusByPointer = false;
  if (!(target instanceof Element)) return;
  // These have their own use for the keys.
  if (target.matches("select, textarea, input:not([type=checkbox], [type=range]), dialog *"))
    return;
  if (key !== " " && target.matches("#node-facts, [type=range]:not(#scrub)")) return;
  if (key === " " && target.matches("button, summary, [type=checkbox]")) {
    // What was merely clicked last does not take the space bar away from playing.
    if (!isFocusByPointer) return;
    /** @type {HTMLElement} */ (target).blur();
  }
  const count = event.shiftKey ? 10 : 1;
  onKeys(event, {
    " ": frame ? pause : play,
    ArrowLeft: () => step(-1, count),
    ArrowRight: () => step(1, count),
    Home: () => update({ row: 0 }),
    End: () => update({ row: run.lastRow }),
    "+": () => zoomBy(ZOOM_STEP),
    "-": () => zoomBy(1 / ZOOM_STEP),
    0: () => update({ zoom: null }),
  });
}

/** The power of ten at which the whole run takes about its usual length. */
const usualSpeed = () =>
  10 ** Math.round(Math.log10(lengthOf(Math.max(run.endRow, 1)) / USUAL_LENGTH));

function listSpeeds() {
  speed.replaceChildren();
  for (const factor of [0.01, 0.1, 0.2, 0.5, 1, 2, 5, 10]) {
    const rate = brief(usualSpeed() * factor);
    speed.add(new Option(`${rate}×`, rate, false, factor === 1));
  }
}

function markFailures() {
  const marks = run.failures.map(({ row, text }) => {
    const mark = make("button", "");
    mark.title = text;
    mark.style.left = `${(100 * row) / Math.max(run.endRow, 1)}%`;
    mark.onclick = () => update({ row });
    return mark;
  });
  byId("marks").replaceChildren(...marks);
}

/** @type {(row: number, kept: number) => string[]} */
const linesOfTime = (row, kept) => [
  `t = ${timeOf(row)} · row ${run.firstRow + row}`,
  ...(kept === row ? [] : [`with the values of row ${run.firstRow + kept}`]),
];

/** If the text changed its width, the slider would move under the pointer. */
function makeRoomForTime() {
  const late = Math.max(run.endRow - 1, 0);
  const lengths = linesOfTime(late, run.stride > 1 ? run.endRow : late).map((line) => line.length);
  byId("time").style.width = `${Math.max(...lengths)}ch`;
  scrub.max = String(run.endRow);
}

export function start() {
  scrub.oninput = () => update({ row: Number(scrub.value) });
  byId("play").onclick = () => (frame ? pause() : play());
  byId("back").onclick = () => step(-1, 1);
  byId("forward").onclick = () => step(1, 1);
  addEventListener("keydown", onKey);
  addEventListener("pointerdown", () => (isFocusByPointer = true), true);
  follow(whenChanged(() => [usualSpeed()], listSpeeds));
  follow(whenChanged(() => [run.serial, run.isFinished], markFailures));
  follow(whenChanged(() => [run], makeRoomForTime));
  follow(() => {
    scrub.value = String(state.row);
    setText(byId("time"), linesOfTime(state.row, keptRow(state.row)).join("\n"));
  });
}
