// Scales, axes, colours and bands, for every canvas.

import { run } from "page/data.js";
import { brief } from "page/text.js";

/** @typedef {import("page/data.js").Axis} Axis */

const SERIES =
  "#0072b2 #d55e00 #009e73 #cc79a7 #e69f00 #56b4e9 #6a4c9c #8c6d31 #7f7f7f #9ab01c".split(" ");

/** @param {number} index */
export const colourOf = (index) => SERIES[index % SERIES.length];

/** @type {Axis} */
export const PLAIN_AXIS = { label: null, range: null, isLog: false };
/** How strongly the ghost of an earlier run is drawn. */
export const GHOST_ALPHA = 0.3;

const LABEL_DIGITS = 12;
/** In pixels. Shorter strokes only cost time, and blur a line. */
const SHORTEST_STROKE = 0.5;
const MOST_TICKS = 50;
/** In pixels: the room on each side of the axes, and that which an axis' label adds. */
const MARGINS = { left: 62, right: 14, top: 4, bottom: 22, label: 13 };
/** The least pixels between two ticks, across and up. */
const TICK_SPACING = { x: 56, y: 20 };

/** Maps a range of values to one of pixels. On a log scale, `low` and `high` are logarithms. */
export class Scale {
  /**
   * @param {number[]} ends
   * @param {number[]} pixels
   */
  constructor([low, high], [start, end], isLog = false) {
    this.low = low;
    this.high = high;
    this.start = start;
    this.end = end;
    this.isLog = isLog;
  }

  /**
   * It is not finite for a value that the scale cannot show.
   * @param {number} value
   */
  pixel(value) {
    const place = this.isLog ? Math.log10(value) : value;
    return this.start + ((place - this.low) / (this.high - this.low)) * (this.end - this.start);
  }

  /** @param {number} pixel */
  value(pixel) {
    const share = (pixel - this.start) / (this.end - this.start);
    const place = this.low + share * (this.high - this.low);
    return this.isLog ? 10 ** place : place;
  }

  /** @param {number} pixel */
  holds(pixel) {
    return (pixel - this.start) * (this.end - pixel) >= -0.01;
  }

  get unitsPerPixel() {
    return (this.high - this.low) / Math.abs(this.end - this.start);
  }

  /** @param {number} unitsPerPixel */
  widenTo(unitsPerPixel) {
    const extra = ((unitsPerPixel - this.unitsPerPixel) * Math.abs(this.end - this.start)) / 2;
    this.low -= extra;
    this.high += extra;
  }

  /** @param {number} spacing The least pixels between two ticks. */
  ticks(spacing) {
    const least = this.unitsPerPixel * spacing;
    if (!this.isLog) return roundValues(this.low, this.high, least);
    if (this.high - this.low < 1) {
      const high = 10 ** this.high;
      return roundValues(10 ** this.low, high, high * (1 - 10 ** -least));
    }
    const stride = Math.ceil(least);
    const digits = least < Math.log10(2) ? [1, 2, 5] : [1];
    const ticks = [];
    for (let power = Math.floor(this.low / stride) * stride; power <= this.high; power += stride)
      ticks.push(...digits.map((digit) => Number(`${digit}e${power}`)));
    return ticks.filter((value) => this.holds(this.pixel(value)));
  }
}

/** @type {(low: number, high: number, leastStep: number) => number[]} */
function roundValues(low, high, leastStep) {
  const power = 10 ** Math.floor(Math.log10(leastStep));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= leastStep) ?? 10);
  const first = Math.ceil(low / step);
  const count = Math.min(Math.floor(high / step) - first + 1, MOST_TICKS) || 0;
  return Array.from({ length: count }, (_, at) => (first + at) * step);
}

/**
 * The ends of an axis: those that it is given, or else the least and the greatest value that it can
 * show, with a margin.
 * @param {number[][]} lists
 */
export function extent(lists, { range, isLog } = PLAIN_AXIS) {
  if (range) return isLog ? range.map(Math.log10) : range;
  let low = Infinity;
  let high = -Infinity;
  for (const list of lists) {
    for (const value of list) {
      const place = isLog ? Math.log10(value) : value;
      if (place < low && place > -1e150) low = place;
      if (place > high && place < 1e150) high = place;
    }
  }
  if (!(low <= high)) return [0, 1];
  const size = Math.max(Math.abs(low), Math.abs(high));
  const margin = high - low > 1e-9 * size ? 0.06 * (high - low) : 0.1 * size || 1;
  return [low - margin, high + margin];
}

/**
 * The pixels that the longest label of an axis takes.
 * @param {Scale} scale
 * @param {number} spacing
 */
const roomForTicks = (scale, spacing) =>
  Math.max(0, ...scale.ticks(spacing).map((value) => 7 * brief(value, LABEL_DIGITS).length + 10));

/** The two scales of a canvas, with room for the axes. */
export class Axes {
  /**
   * @param {number[]} across
   * @param {number[]} up
   * @param {{width: number, height: number}} size
   * @param {{x: Axis, y: Axis}} [written]
   */
  constructor(across, up, { width, height }, written = { x: PLAIN_AXIS, y: PLAIN_AXIS }) {
    this.written = written;
    this.width = width;
    const bottom = MARGINS.bottom + (written.x.label ? MARGINS.label : 0);
    this.y = new Scale(up, [height - bottom, MARGINS.top], written.y.isLog);
    const left = roomForTicks(this.y, TICK_SPACING.y) + (written.y.label ? MARGINS.label : 0);
    const pixels = [Math.max(left, MARGINS.left), width - MARGINS.right];
    this.x = new Scale(across, pixels, written.x.isLog);
  }

  /**
   * @param {number[]} point
   * @returns {[number, number]}
   */
  pixel([x, y]) {
    return [this.x.pixel(x), this.y.pixel(y)];
  }

  equalize() {
    const coarser = Math.max(this.x.unitsPerPixel, this.y.unitsPerPixel);
    this.x.widenTo(coarser);
    this.y.widenTo(coarser);
  }

  /**
   * Keeps what follows inside the axes.
   * @param {CanvasRenderingContext2D} context
   */
  clip(context) {
    const { x, y } = this;
    context.beginPath();
    context.rect(x.start - 1, y.end - 1, x.end - x.start + 2, y.start - y.end + 2);
    context.clip();
  }

  /**
   * Draws the grid, its numbers and its labels, and clips.
   * @param {CanvasRenderingContext2D} context
   */
  draw(context, hasY = true) {
    const { x, y, written } = this;
    const across = x.ticks(Math.max(roomForTicks(x, TICK_SPACING.x), TICK_SPACING.x));
    const up = hasY ? y.ticks(TICK_SPACING.y) : [];
    context.fillStyle = "#00000010";
    for (const value of across)
      context.fillRect(Math.round(x.pixel(value)), y.end, 1, y.start - y.end);
    for (const value of up)
      context.fillRect(x.start, Math.round(y.pixel(value)), x.end - x.start, 1);

    context.fillStyle = "#5c636b";
    context.textAlign = "right";
    for (const value of up)
      context.fillText(brief(value, LABEL_DIGITS), x.start - 6, y.pixel(value));
    context.textAlign = "center";
    for (const value of across) {
      // A number at the edge moves inwards, since a cut one would read as another.
      const text = brief(value, LABEL_DIGITS);
      const furthest = this.width - context.measureText(text).width / 2 - 2;
      context.fillText(text, Math.min(x.pixel(value), furthest), y.start + 11);
    }

    context.fillStyle = "#22262b";
    if (written.x.label) context.fillText(written.x.label, (x.start + x.end) / 2, y.start + 24);
    if (written.y.label) {
      context.save();
      context.translate(11, (y.start + y.end) / 2);
      context.rotate(-Math.PI / 2);
      context.fillText(written.y.label, 0, 0, y.start);
      context.restore();
    }
    this.clip(context);
  }
}

/** A line that leaves a gap wherever a point is not finite. */
export class BrokenLine {
  /** Where the pen is, unless it is lifted. @type {number[] | null} */
  at = null;

  /** @param {CanvasRenderingContext2D} context */
  constructor(context) {
    this.context = context;
    context.beginPath();
    context.lineCap = "round";
  }

  /** @type {(left: number, top: number) => void} */
  to(left, top) {
    if (!Number.isFinite(left + top)) {
      this.at = null;
      return;
    }
    // A lone point is a line of next to no length, which shows as a dot.
    if (!this.at) this.context.moveTo(left - 0.01, top);
    else if (Math.abs(left - this.at[0]) + Math.abs(top - this.at[1]) < SHORTEST_STROKE) return;
    this.context.lineTo(left, top);
    this.at = [left, top];
  }
}

/**
 * Calls `paint` for each stretch of a track within a scale of rows. The shortest come last and are
 * widened, so that one row among a million is still seen. Where those would hide all else, they are
 * to be painted as a stripe, numbered from 1.
 * @param {import("page/tracks.js").Track} track
 * @param {Scale} x
 * @param {(value: number, left: number, width: number, stripe: number) => void} paint
 */
export function bands(track, x, paint) {
  /** @type {Map<number, {lefts: Set<number>, covered: number}>} */
  const short = new Map();
  for (let at = track.indexAt(x.low); track.rows[at] <= x.high; at++) {
    const left = Math.max(x.pixel(track.rows[at]), x.start);
    const width = Math.min(x.pixel(track.rows[at + 1] ?? run.lastRow + 1), x.end) - left;
    const value = track.values[at];
    if (width >= 1.5) {
      paint(value, left, width, 0);
      continue;
    }
    const { lefts, covered } = short.get(value) ?? { lefts: new Set(), covered: 0 };
    lefts.add(Math.round(Math.min(left, x.end - 1.5)));
    short.set(value, { lefts, covered: covered + width });
  }
  let stripes = 0;
  for (const [value, { lefts, covered }] of [...short].sort(
    (a, b) => b[1].covered - a[1].covered,
  )) {
    const hidesOthers = lefts.size > (x.end - x.start) / 4 && covered < lefts.size / 2;
    const stripe = hidesOthers ? ++stripes : 0;
    lefts.forEach((left) => paint(value, left, 1.5, stripe));
  }
}
