// What all plots have: a heading, a legend with the values at the cursor, and a canvas.

import { run, track } from "page/data.js";
import { make, setText, swatch } from "page/dom.js";
import { reading } from "page/state.js";

/**
 * @typedef {import("page/data.js").Curve} Curve
 * @typedef {import("page/data.js").Run} Run
 * @typedef {import("page/data.js").Who} Who
 * @typedef {{label: string, colour: string, series?: import("page/data.js").Series | null}} Entry
 * @typedef {{element: HTMLElement, draw: () => void, follow: () => void}} Plot
 *   It is drawn when the run, the zoom or its size changes, and follows the cursor in between.
 */

/** More measurements than this get small dots. */
const MOST_LARGE_DOTS = 300;

/**
 * @param {string | null} title
 * @param {Entry[]} entries
 * @param {Who} who
 */
export function frame(title, entries, who) {
  const readings = entries.map(() => make("b", ""));
  const key = entries.map(({ label, colour, series }, at) => {
    // Each value has a fixed room, so that the legend stays as it is while they change.
    if (series?.isSymbol)
      readings[at].style.width = `${Math.max(...run.symbols.map((it) => it.length)) + 1}ch`;
    return swatch(colour, label, series ? readings[at] : "");
  });
  const heading = make("h2", "", title ?? "", make("span", "key", ...key));
  const canvas = make("canvas", "");
  const area = make("div", "area", canvas);
  const showReadings = () =>
    entries.forEach(
      ({ series }, at) => series && setText(readings[at], reading(who, [series]).shown),
    );
  return { element: make("section", "plot", heading, area), area, canvas, showReadings };
}

/**
 * The track of the value that has this name in an earlier run.
 * @param {Run} earlier
 * @param {Who} who
 * @param {string} name
 */
export function namesake(earlier, who, name) {
  const cast = earlier.casts.findIndex((cast) => cast.name === run.casts[who.cast].name);
  if (cast < 0 || who.agent >= earlier.casts[cast].agents.length) return undefined;
  const all = earlier.casts[cast].values.flatMap(({ elements }) => elements);
  for (const panel of cast === 0 ? earlier.panels : []) {
    if (panel.type !== "curves") continue;
    const peaks = panel.curves.find(({ series }) => series?.name === name)?.peaks ?? null;
    if (peaks !== null) return earlier.tracks.get(peaks);
    all.push(
      ...[panel.across, ...panel.curves.map(({ series }) => series)].filter((it) => it !== null),
    );
  }
  const series = all.find((series) => series.name === name);
  return series && track({ cast, agent: who.agent }, series.feed, earlier);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {import("page/chart.js").Axes} axes
 * @param {Curve} measured
 */
export function drawDots(context, axes, { points, colour }) {
  const radius = points.length > MOST_LARGE_DOTS ? 1.2 : 2.5;
  context.fillStyle = colour;
  for (const point of points) {
    context.beginPath();
    context.arc(...axes.pixel(point), radius, 0, 2 * Math.PI);
    context.fill();
  }
}
