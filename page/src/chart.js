// Scales, axes, colours and bands, for every canvas.

import { brief } from "page/data.js";

const SERIES =
  "#0072b2 #d55e00 #009e73 #cc79a7 #e69f00 #56b4e9 #6a4c9c #8c6d31 #7f7f7f #9ab01c".split(" ");

/** @param {number} index */
export const colourOf = (index) => SERIES[index % SERIES.length];

/** Maps a range of values to one of pixels. */
export class Scale {
  /**
   * @param {number[]} values
   * @param {number[]} pixels
   */
  constructor([low, high], [start, end]) {
    this.low = low;
    this.high = high;
    this.start = start;
    this.end = end;
  }

  /** @param {number} value */
  pixel(value) {
    return this.start + ((value - this.low) / (this.high - this.low)) * (this.end - this.start);
  }

  /** @param {number} pixel */
  value(pixel) {
    return this.low + ((pixel - this.start) / (this.end - this.start)) * (this.high - this.low);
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
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    const first = Math.ceil(this.low / step);
    const count = Math.min(Math.floor(this.high / step) - first + 1, 50) || 0;
    return Array.from({ length: count }, (_, at) => (first + at) * step);
  }
}

/**
 * The least and the greatest finite value, with a margin.
 * @param {number[][]} lists
 */
export function extent(lists) {
  let [low, high] = [Infinity, -Infinity];
  for (const list of lists) {
    for (const value of list) {
      if (value < low && value > -1e150) low = value;
      if (value > high && value < 1e150) high = value;
    }
  }
  if (!(low <= high)) return [0, 1];
  const size = Math.max(Math.abs(low), Math.abs(high));
  const margin = high - low > 1e-9 * size ? 0.06 * (high - low) : 0.1 * size || 1;
  return [low - margin, high + margin];
}

const LABEL_DIGITS = 12;

/**
 * The pixels that the longest label of an axis takes.
 * @param {Scale} scale
 * @param {number} spacing
 */
const roomForLabel = (scale, spacing) =>
  Math.max(56, ...scale.ticks(spacing).map((value) => 7 * brief(value, LABEL_DIGITS).length + 10));

/**
 * The two scales of a canvas, with room for the axes.
 * @param {number[]} across
 * @param {number[]} up
 * @param {{width: number, height: number}} size
 */
export function scales(across, up, { width, height }) {
  const y = new Scale(up, [height - 22, 4]);
  return [new Scale(across, [roomForLabel(y, 20), width - 14]), y];
}

/** @param {Scale[]} both */
export function equalize(both) {
  const coarser = Math.max(...both.map((scale) => scale.unitsPerPixel));
  both.forEach((scale) => scale.widenTo(coarser));
}

/**
 * Draws the grid and its numbers, and keeps what follows inside it.
 * @param {CanvasRenderingContext2D} context
 * @param {Scale[]} both
 */
export function axes(context, [x, y], hasY = true) {
  /** @type {(text: string, left: number, top: number, rule: [number, number, number, number]) => void} */
  const tick = (text, left, top, rule) => {
    context.fillStyle = "#5c636b";
    // A number that lacks room is squeezed, since a cut one would read as another.
    context.fillText(text, left, top, context.textAlign === "right" ? left - 2 : undefined);
    context.fillStyle = "#00000010";
    context.fillRect(...rule);
  };
  context.textAlign = "center";
  for (const value of x.ticks(roomForLabel(x, 56))) {
    tick(brief(value, LABEL_DIGITS), x.pixel(value), y.start + 11, [
      Math.round(x.pixel(value)),
      y.end,
      1,
      y.start - y.end,
    ]);
  }
  context.textAlign = "right";
  for (const value of hasY ? y.ticks(20) : []) {
    tick(brief(value, LABEL_DIGITS), x.start - 6, y.pixel(value), [
      x.start,
      Math.round(y.pixel(value)),
      x.end - x.start,
      1,
    ]);
  }
  context.beginPath();
  context.rect(x.start - 1, 0, x.end - x.start + 2, y.start + 1);
  context.clip();
}

/**
 * Calls `paint` for each stretch of a track within a scale of rows. The shortest come last and are
 * widened, so that one row among a million is still seen. Where those would hide all else, they are
 * to be painted as a stripe, numbered from 1.
 * @param {import("page/data.js").Track} track
 * @param {Scale} x
 * @param {(value: number, left: number, width: number, stripe: number) => void} paint
 */
export function bands(track, x, paint) {
  /** @type {Map<number, {lefts: Set<number>, covered: number}>} */
  const short = new Map();
  for (let at = track.indexAt(x.low); track.rows[at] <= x.high; at++) {
    const left = Math.max(x.pixel(track.rows[at]), x.start);
    const width = Math.min(x.pixel(track.rows[at + 1] ?? Infinity), x.end) - left;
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
