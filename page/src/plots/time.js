// Numbers and symbols against time.

import { Axes, BrokenLine, GHOST_ALPHA, PLAIN_AXIS, Scale } from "page/chart.js";
import { bands, colourOf, extent } from "page/chart.js";
import { ghost, keptRow, rowOf, run, timeOf, track } from "page/data.js";
import { make, pen } from "page/dom.js";
import { drawDots, frame, namesake } from "page/plots/frame.js";
import { listen, placeCursor } from "page/plots/zoom.js";
import { state, view } from "page/state.js";

/**
 * @typedef {import("page/data.js").Curve} Curve
 * @typedef {import("page/data.js").Run} Run
 * @typedef {import("page/data.js").Who} Who
 * @typedef {import("page/plots/frame.js").Plot} Plot
 * @typedef {{curve: Curve, of: Run, rows: number[], values: number[], inside: number[]}} Stretch
 *   The changes of a curve that are in view, and one more at each end. `inside` lacks the later one.
 */

/** A curve with more changes than this gets a thin line, so that its turns stay apart. */
const MOST_CHANGES_OF_THICK_LINE = 5000;

/**
 * The first and the last time that a plot shows.
 * @param {import("page/data.js").Axis} axis
 */
function timesOf({ range, isLog }) {
  if (range && !state.zoom) return range;
  const [first, last] = view().map((row) => timeOf(row));
  return isLog && first <= 0 ? [Math.min(timeOf(1), last / 10), last] : [first, last];
}

/**
 * @param {Curve} curve
 * @param {import("page/tracks.js").Track} all
 * @param {Run} of
 * @param {number[]} times
 * @returns {Stretch}
 */
function stretchOf(curve, all, of, times) {
  const [first, last] = times.map((time) => all.indexAt(rowOf(time, of) + 1e-6));
  const rows = all.rows.slice(first, last + 2);
  const values = all.values.slice(first, last + 2);
  return { curve, of, rows, values, inside: values.slice(0, last + 1 - first) };
}

/**
 * Those of the ghost come first, and so lie underneath.
 * @param {Curve[]} curves
 * @param {Who} who
 * @param {number[]} times
 */
function stretchesOf(curves, who, times) {
  const earlier = [];
  const own = [];
  for (const curve of curves) {
    if (!curve.series) continue;
    const old = ghost && namesake(ghost, who, curve.series.name);
    if (ghost && old) earlier.push(stretchOf(curve, old, ghost, times));
    const all = curve.peaks === null ? track(who, curve.series.feed) : run.tracks.get(curve.peaks);
    own.push(stretchOf(curve, all, run, times));
  }
  return [...earlier, ...own];
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Axes} axes
 * @param {Stretch} stretch
 */
function drawStretch(context, { x, y }, { curve, of, rows, values }) {
  const line = new BrokenLine(context);
  /** @type {(row: number, value: number) => void} */
  const to = (row, value) => line.to(x.pixel(timeOf(row, of)), y.pixel(value));
  rows.forEach((row, at) => {
    if (at > 0 && curve.pen === "steps") to(row, values[at - 1]);
    // A value that has not changed was still there on the kept row before.
    else if (row - 1 > rows[at - 1])
      to(Math.max(keptRow(row - 1, of), rows[at - 1]), values[at - 1]);
    to(row, values[at]);
    // A log axis has no place for the time 0, from which the value may hold.
    if (row === 0 && x.isLog && rows[1] !== 1) to(1, values[0]);
  });
  to(Math.max(of.lastRow, rows[rows.length - 1]), values[values.length - 1]);
  context.strokeStyle = curve.colour;
  context.lineWidth = rows.length > MOST_CHANGES_OF_THICK_LINE ? 1 : 1.7;
  context.globalAlpha = of === run ? 1 : GHOST_ALPHA;
  context.stroke();
}

/**
 * @param {ReturnType<typeof frame>} framed
 * @param {(context: CanvasRenderingContext2D, size: {width: number, height: number}) => Axes} paint
 * @returns {Plot}
 */
function withCursor({ element, area, canvas, showReadings }, paint) {
  const cursor = area.appendChild(make("div", "cursor"));
  let x = new Scale([0, 1], [0, 1]);
  listen(area, (pixel) => rowOf(x.value(pixel)));
  const draw = () => {
    const { context, ...size } = pen(canvas);
    const axes = paint(context, size);
    x = axes.x;
    area.style.setProperty("--below", `${size.height - axes.y.start}px`);
    context.fillStyle = "#cc2222";
    for (const { row } of run.failures)
      context.fillRect(x.pixel(timeOf(row)) - 0.5, axes.y.end, 1, axes.y.start - axes.y.end);
  };
  const follow = () => {
    showReadings();
    placeCursor(cursor, x, timeOf(state.row));
  };
  return { element, draw, follow };
}

/**
 * @param {() => import("page/data.js").Chart} chart As the run grows, it gains peaks.
 * @param {Who} who
 */
export function againstTime(chart, who) {
  return withCursor(frame(chart().title, chart().curves, who), (context, size) => {
    const { x, y, curves } = chart();
    const times = timesOf(x);
    const stretches = stretchesOf(curves, who, times);
    const measured = curves.flatMap(({ points }) => points);
    const dots = measured.filter(([time]) => times[0] <= time && time <= times[1]);
    const up = extent([...stretches.map(({ inside }) => inside), dots.map((dot) => dot[1])], y);
    const axes = new Axes(x.isLog ? times.map(Math.log10) : times, up, size, { x, y });
    axes.draw(context);
    for (const curve of curves) drawDots(context, axes, curve);
    for (const stretch of stretches) drawStretch(context, axes, stretch);
    return axes;
  });
}

/**
 * @param {import("page/data.js").Symbols} panel
 * @param {Who} who
 */
export function symbolBands({ title, lanes }, who) {
  const entries = lanes.map((series) => ({ label: series.name, colour: "transparent", series }));
  const framed = frame(title, entries, who);
  framed.element.classList.add("symbols");
  framed.area.style.setProperty("--lanes", String(lanes.length));
  return withCursor(framed, (context, size) => {
    const axes = new Axes(timesOf(PLAIN_AXIS), [0, 1], size);
    const { x, y } = axes;
    axes.draw(context, false);
    const height = (y.start - y.end) / lanes.length;
    context.textAlign = "center";
    lanes.forEach(({ feed }, at) => {
      const top = y.end + at * height;
      bands(track(who, feed), new Scale(view(), [x.start, x.end]), (symbol, left, width) => {
        const text = run.symbols[symbol];
        context.fillStyle = symbol ? `${colourOf(symbol - 1)}70` : "transparent";
        context.fillRect(left, top, width, height - 3);
        context.fillStyle = "#22262b";
        if (context.measureText(text).width + 6 < width)
          context.fillText(text, left + width / 2, top + height / 2 - 1);
      });
    });
    return axes;
  });
}
