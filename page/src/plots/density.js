// How dense a crowd is at each place, on average over the run.

import { Axes, extent } from "page/chart.js";
import { MODEL, run } from "page/data.js";
import { pen } from "page/dom.js";
import { frame } from "page/plots/frame.js";
import { corners, drawFloor, drawWalls } from "page/site.js";

/**
 * @param {() => import("page/data.js").Density} panel It changes as the run grows.
 * @returns {import("page/plots/frame.js").Plot}
 */
export function densityMap(panel) {
  const heading = () => {
    const entries = panel().legend.map(([label, colour]) => ({ label, colour }));
    return frame(panel().title, entries, MODEL);
  };
  const { element, canvas } = heading();
  element.classList.add("density");
  const draw = () => {
    element.firstElementChild?.replaceWith(heading().element.children[0]);
    const { context, ...size } = pen(canvas);
    const points = [...corners(), ...panel().cells.flatMap(([ends]) => ends)];
    const [across, up] = [0, 1].map((axis) => extent([points.map((point) => point[axis])]));
    const axes = new Axes(across, up, size);
    axes.equalize();
    drawFloor(context, axes);
    for (const [ends, colour] of panel().cells) {
      const [[left, bottom], [right, top]] = ends.map((end) => axes.pixel(end).map(Math.round));
      context.fillStyle = colour;
      context.fillRect(left, top, right - left, bottom - top);
    }
    drawWalls(context, axes, run.lastRow);
  };
  return { element, draw, follow: () => {} };
}
