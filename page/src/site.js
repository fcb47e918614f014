// The floor, its areas, its walls and its doors.

import { MODEL, run, track } from "page/data.js";

const { walls, doors, shut, floor, areas } = run.site;

/** The points that a view of the whole site must hold. */
export const corners = [...walls, ...doors, ...areas.flatMap((area) => area[1])].flat();

/**
 * @param {CanvasRenderingContext2D} context
 * @param {(point: [number, number]) => [number, number]} pixel
 * @param {number} row
 */
export function drawSite(context, pixel, row) {
  /** @param {import("page/data.js").Line[]} lines */
  const trace = (lines) => {
    context.beginPath();
    for (const line of lines) {
      context.moveTo(...pixel(line[0]));
      for (const point of [...line, line[0]]) context.lineTo(...pixel(point));
    }
  };
  if (floor) {
    context.fillStyle = "#e7e8e9";
    context.fillRect(0, 0, context.canvas.width, context.canvas.height);
    context.fillStyle = "#ffffff";
    trace(floor);
    context.fill();
  }
  for (const [name, rings] of areas) {
    Object.assign(context, { fillStyle: "#009e731a", strokeStyle: "#66c5ab", lineWidth: 1 });
    trace(rings);
    context.fill();
    context.stroke();
    const [x, y] = [0, 1].map(
      (axis) => rings[0].reduce((sum, corner) => sum + corner[axis], 0) / rings[0].length,
    );
    Object.assign(context, { fillStyle: "#4a5058", textAlign: "center", textBaseline: "middle" });
    context.fillText(name, ...pixel([x, y]));
  }
  const width = walls.length > 200 ? 1 : 2.5;
  Object.assign(context, { strokeStyle: "#22262b", lineWidth: width, lineJoin: "round" });
  trace(walls);
  context.stroke();
  const bits = shut === null ? 0 : track(MODEL, shut).at(row);
  for (const [at, door] of doors.entries()) {
    const isShut = Math.floor(bits / 2 ** at) % 2 === 1;
    context.strokeStyle = isShut ? "#d55e00" : "#ecb78c";
    context.lineWidth = isShut ? 2 * width : 0.6 * width;
    trace([door]);
    context.stroke();
  }
}
