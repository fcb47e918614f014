// The floor, its areas, its walls and its doors.

import { MODEL, run, track } from "page/data.js";

/** @typedef {import("page/chart.js").Axes} Axes */

/** A site with more walls than this gets thin lines. */
const MOST_THICK_WALLS = 200;

/** The points that a view of the whole site must hold. */
export function corners() {
  const { walls, doors, areas } = run.site;
  return [...walls, ...doors, ...areas.flatMap((area) => area[1])].flat();
}

/** @type {(context: CanvasRenderingContext2D, axes: Axes, lines: import("page/data.js").Line[]) => void} */
function trace(context, axes, lines) {
  context.beginPath();
  for (const line of lines) {
    context.moveTo(...axes.pixel(line[0]));
    for (const point of [...line, line[0]]) context.lineTo(...axes.pixel(point));
  }
}

/**
 * Draws the floor with the grid on it, and keeps what follows inside the axes.
 * @type {(context: CanvasRenderingContext2D, axes: Axes) => void}
 */
export function drawFloor(context, axes) {
  if (run.site.floor) {
    context.save();
    axes.clip(context);
    context.fillStyle = "#e7e8e9";
    context.fillRect(0, 0, axes.x.end, axes.y.start);
    context.fillStyle = "#ffffff";
    trace(context, axes, run.site.floor);
    context.fill();
    context.restore();
  }
  axes.draw(context);
}

/**
 * Draws the areas, the walls and the doors.
 * @type {(context: CanvasRenderingContext2D, axes: Axes, row: number) => void}
 */
export function drawWalls(context, axes, row) {
  const { walls, doors, shut, areas } = run.site;
  for (const [name, rings] of areas) {
    Object.assign(context, { fillStyle: "#009e731a", strokeStyle: "#66c5ab", lineWidth: 1 });
    trace(context, axes, rings);
    context.fill();
    context.stroke();
    const middle = [0, 1].map(
      (axis) => rings[0].reduce((sum, corner) => sum + corner[axis], 0) / rings[0].length,
    );
    Object.assign(context, { fillStyle: "#4a5058", textAlign: "center" });
    context.fillText(name, ...axes.pixel(middle));
  }
  const width = walls.length > MOST_THICK_WALLS ? 1 : 2.5;
  Object.assign(context, { strokeStyle: "#22262b", lineWidth: width });
  trace(context, axes, walls);
  context.stroke();
  const bits = shut === null ? 0 : track(MODEL, shut).at(row);
  for (const [at, door] of doors.entries()) {
    const isShut = Math.floor(bits / 2 ** at) % 2 === 1;
    context.strokeStyle = isShut ? "#d55e00" : "#ecb78c";
    context.lineWidth = isShut ? 2 * width : 0.6 * width;
    trace(context, axes, [door]);
    context.stroke();
  }
}
