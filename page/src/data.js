// The run. `src/tools/view/replay/` writes its contents and its tracks.

import { byId } from "page/dom.js";

/**
 * @typedef {{name: string, feed: number, isSymbol: boolean}} Series
 * @typedef {{name: string, section: string, source: string, elements: Series[]}} Named
 * @typedef {{text: string, stamp: number, value: Series[]}} Part
 * @typedef {{setting: string, parts: Part[]}} Decision The first part is the whole.
 * @typedef {{depth: number, nature: string, name: string | null, kind: string, detail: string,
 *   status: number, value: Series[], place: string, source: string, decisions: Decision[]}} TreeNode
 * @typedef {{name: string | null, agents: number[], feedCount: number, active: number | null,
 *   place: [number, number] | null, values: Named[], nodes: TreeNode[], diagram: string | null}} Cast
 * @typedef {{title: string | null, x: Series | null, lines: Series[]}} Panel
 * @typedef {{row: number, text: string}} Remark
 * @typedef {[number, number][]} Line
 * @typedef {{walls: Line[], doors: Line[], shut: number | null, floor: Line[] | null,
 *   areas: [string, Line[]][]}} Site
 * @typedef {{title: string, step: [number, number], firstRow: number, lastRow: number, stride: number,
 *   closeRows: number[], lastReasonRow: number,
 *   notices: string[], statuses: string[], symbols: string[], site: Site, casts: Cast[],
 *   panels: Panel[], plotted: number[], lines: Remark[], failures: Remark[]}} Contents
 * @typedef {{cast: number, agent: number}} Who An index into `casts`, and one into its `agents`.
 */

/** @type {Contents} */
export const run = JSON.parse(byId("contents").textContent);
/** @type {Who} */
export const MODEL = { cast: 0, agent: 0 };

async function unpack() {
  const text = atob(byId("tracks").textContent);
  const packed = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) packed[at] = text.charCodeAt(at);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new DataView(await new Response(stream).arrayBuffer());
}

const bytes = await unpack();
let position = 0;

function readWhole() {
  let number = 0;
  for (let scale = 1; ; scale *= 128) {
    const byte = bytes.getUint8(position++);
    number += (byte & 127) * scale;
    if (byte < 128) return number;
  }
}

/** Returns where a track starts, and moves on to the next. */
function skipTrack() {
  const start = position;
  const length = readWhole();
  position += length;
  return start;
}

/** For each cast, where each of its tracks starts. */
const starts = run.casts.map((cast) =>
  Uint32Array.from({ length: cast.agents.length * cast.feedCount }, skipTrack),
);
const curveStarts = new Map(run.plotted.map((feed) => [feed, skipTrack()]));

/** The changes of one value. The first is on row 0. */
export class Track {
  rows = [0];
  values = [0];

  /** @param {number} start */
  constructor(start) {
    position = start;
    const length = readWhole();
    for (let row = 0, end = position + length; position < end;) {
      const head = readWhole();
      const form = head % 4;
      row += (head - form) / 4;
      let value = 0;
      if (form === 1) value = bytes.getUint8(position);
      if (form === 2) value = bytes.getFloat32(position, true);
      if (form === 3) value = bytes.getFloat64(position, true);
      position += form < 2 ? form : 4 * (form - 1);
      if (row === 0) this.values[0] = value;
      else {
        this.rows.push(row);
        this.values.push(value);
      }
    }
  }

  /**
   * The latest change at or before a row.
   * @param {number} row
   */
  indexAt(row) {
    let [low, high] = [0, this.rows.length];
    while (high - low > 1) {
      const middle = (low + high) >>> 1;
      if (this.rows[middle] <= row) low = middle;
      else high = middle;
    }
    return low;
  }

  /** @param {number} row */
  at(row) {
    return this.values[this.indexAt(row)];
  }
}

/** @type {Map<number, Track>} */
const decoded = new Map();

/** @param {number} start */
function trackAt(start) {
  const found = decoded.get(start) ?? new Track(start);
  decoded.set(start, found);
  return found;
}

/**
 * @param {Who} who
 * @param {number} feed
 */
export const track = ({ cast, agent }, feed) =>
  trackAt(starts[cast][agent * run.casts[cast].feedCount + feed]);

/**
 * What a plot draws of one of the model's values. In a thinned run it also has the peaks.
 * @param {number} feed
 */
export function curveOf(feed) {
  const start = run.stride > 1 ? curveStarts.get(feed) : undefined;
  return start === undefined ? track(MODEL, feed) : trackAt(start);
}

/** @param {number} row */
export const timeOf = (row) => ((run.firstRow + row) * run.step[0]) / run.step[1];
/** @param {number} rows */
export const lengthOf = (rows) => (rows * run.step[0]) / run.step[1];

/**
 * Rounds to some digits, but never pads the whole part with zeros.
 * @param {number} number
 */
export function brief(number, digits = 5) {
  const isLong = Math.abs(number) >= 10 ** digits && Math.abs(number) < 1e9;
  const rounded = isLong ? Math.round(number) : Number(number.toPrecision(digits));
  const isPlain = rounded === 0 || (Math.abs(rounded) >= 1e-4 && Math.abs(rounded) < 1e9);
  return isPlain ? String(rounded) : rounded.toExponential();
}

/**
 * The row whose values stand for this one, in a run that is thinned.
 * @param {number} row
 */
export const keptRow = (row) =>
  Math.max(row - (row % run.stride), run.closeRows.findLast((close) => close <= row) ?? 0);

/** A brief text has room for this many elements, and so has a tooltip. */
const FEW_ELEMENTS = 16;

/**
 * A float, a symbol, a vector or a matrix on one row, briefly and with all digits. What is rounded or cut says so.
 * @param {Who} who
 * @param {Series[]} elements
 * @param {number} row
 * @param {number} [most] The elements that there is room for.
 */
export function textsOf(who, elements, row, most = FEW_ELEMENTS) {
  const values = elements.slice(0, most).map((series) => track(who, series.feed).at(row));
  /** @param {(number: number) => string} spell */
  const text = (spell) => {
    const all = values.map((value, at) => {
      const { name, isSymbol } = elements[at];
      const isLast = elements[at + 1]?.name.endsWith("][0]") ?? true;
      const opens = /\]\[0\]$/.test(name) ? "[" : "";
      const closes = /\]\[\d+\]$/.test(name) && isLast ? "]" : "";
      return `${opens}${isSymbol ? run.symbols[value] : spell(value)}${closes}`;
    });
    if (elements.length > most) all.push("…");
    return elements.length > 1 ? `[${all.join(", ")}]` : all.join("");
  };
  /** @param {number} value */
  const marked = (value) => {
    const short = brief(value, values.length > 1 ? 3 : 5);
    return Number(short) === value || Number.isNaN(value) ? short : `≈${short}`;
  };
  return { short: text(marked), full: text(String) };
}
