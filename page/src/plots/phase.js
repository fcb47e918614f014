// One value against another, over the rows of the view.

import { Axes, BrokenLine, GHOST_ALPHA, extent } from "page/chart.js";
import { MODEL, ghost, keptRow, rowOf, run, timeOf, track } from "page/data.js";
import { make, pen } from "page/dom.js";
import { drawDots, frame, namesake } from "page/plots/frame.js";
import { undoZoomOnDoubleClick } from "page/plots/zoom.js";
import { state, update, view } from "page/state.js";

/**
 * @typedef {import("page/data.js").Run} Run
 * @typedef {import("page/data.js").Series} Series
 * @typedef {import("page/tracks.js").Track} Track
 * @typedef {{colour: string, of: Run, rows: number[], xs: number[], ys: number[]}} Path
 */

/** Ranges that differ by more than this factor would be a line at equal scales. */
const MOST_UNEQUAL = 10;

/** @type {(colour: string, of: Run, across: Track, up: Track) => Path} */
function pathOf(colour, of, across, up) {
  const [first, last] = view().map((row) => rowOf(timeOf(row), of));
  const end = Math.min(Math.ceil(last), of.lastRow);
  const start = keptRow(Math.max(Math.floor(first), 0), of);
  const rows = [];
  for (let row = start; row < end; row += of.stride) rows.push(row);
  rows.push(end);
  return {
    colour,
    of,
    rows,
    xs: rows.map((row) => across.at(row)),
    ys: rows.map((row) => up.at(row)),
  };
}

/**
 * Those of the ghost come first, and so lie underneath.
 * @param {import("page/data.js").Curve[]} curves
 * @param {Series} across
 */
function pathsOf(curves, across) {
  const earlier = [];
  const own = [];
  for (const { series, colour } of curves) {
    if (!series) continue;
    const [x, y] = [across, series].map(({ name }) => ghost && namesake(ghost, MODEL, name));
    if (ghost && x && y) earlier.push(pathOf(colour, ghost, x, y));
    own.push(pathOf(colour, run, track(MODEL, across.feed), track(MODEL, series.feed)));
  }
  return [...earlier, ...own];
}

/**
 * @param {import("page/data.js").Chart} chart
 * @param {Path[]} paths
 * @param {{width: number, height: number}} size
 */
function axesFor({ x, y, curves }, paths, size) {
  const dots = curves.flatMap(({ points }) => points);
  const across = extent([...paths.map(({ xs }) => xs), dots.map((dot) => dot[0])], x);
  const up = extent([...paths.map(({ ys }) => ys), dots.map((dot) => dot[1])], y);
  const axes = new Axes(across, up, size, { x, y });
  const ratio = (across[1] - across[0]) / (up[1] - up[0]);
  const mayWiden = [x, y].every(({ range, isLog }) => !range && !isLog);
  if ((mayWiden || ratio === 1) && Math.max(ratio, 1 / ratio) <= MOST_UNEQUAL) axes.equalize();
  return axes;
}

/**
 * @param {import("page/data.js").Chart} chart
 * @param {Series} across
 * @returns {import("page/plots/frame.js").Plot}
 */
export function againstValue(chart, across) {
  const lines = chart.curves.flatMap(({ series }) => series ?? []);
  const entries = [...chart.curves, { label: across.name, colour: "transparent", series: across }];
  const { element, area, canvas, showReadings } = frame(chart.title, entries, MODEL);
  element.classList.add("phase");
  const spots = lines.map(() => area.appendChild(make("div", "spot")));
  /** @type {Path[]} */
  let paths = [];
  let axes = axesFor(chart, paths, canvas);

  const draw = () => {
    const { context, ...size } = pen(canvas);
    paths = pathsOf(chart.curves, across);
    axes = axesFor(chart, paths, size);
    axes.draw(context);
    for (const curve of chart.curves) drawDots(context, axes, curve);
    for (const { colour, of, xs, ys } of paths) {
      const line = new BrokenLine(context);
      xs.forEach((x, at) => line.to(axes.x.pixel(x), axes.y.pixel(ys[at])));
      const globalAlpha = of === run ? 1 : GHOST_ALPHA;
      Object.assign(context, { strokeStyle: colour, lineWidth: 1.5, globalAlpha }).stroke();
    }
  };

  /** @param {MouseEvent} event */
  function goToNearest({ clientX, clientY }) {
    const { left, top } = area.getBoundingClientRect();
    let nearest = { row: state.row, gap: Infinity };
    for (const { rows, xs, ys } of paths.filter(({ of }) => of === run)) {
      rows.forEach((row, at) => {
        const [x, y] = axes.pixel([xs[at], ys[at]]);
        const gap = Math.hypot(left + x - clientX, top + y - clientY);
        if (gap < nearest.gap) nearest = { row, gap };
      });
    }
    update({ row: nearest.row });
  }
  undoZoomOnDoubleClick(area);
  area.onpointermove = (event) => event.buttons === 1 && goToNearest(event);
  area.onclick = goToNearest;

  const follow = () => {
    showReadings();
    spots.forEach((spot, at) => {
      const point = [across, lines[at]].map(({ feed }) => track(MODEL, feed).at(state.row));
      const [left, top] = axes.pixel(point);
      spot.hidden = !axes.x.holds(left) || !axes.y.holds(top);
      spot.style.left = `${left}px`;
      spot.style.top = `${top}px`;
    });
  };
  return { element, draw, follow };
}
