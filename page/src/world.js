// The walls and the agents. A click on an agent looks at it.

import { Camera } from "page/camera.js";
import { axes, colourOf, equalize, extent, scales } from "page/chart.js";
import { run, track } from "page/data.js";
import { byId, pen, swatch } from "page/dom.js";
import { corners, drawSite } from "page/site.js";
import { focus, follow, state } from "page/state.js";

/** In a group this small, agents are large and leave trails. */
const FEW = 3;
const MOST_TRAIL_POINTS = 1500;
const REACH = 18;

const canvas = /** @type {HTMLCanvasElement} */ (byId("world"));
const follows = /** @type {HTMLInputElement} */ (byId("follow"));
const camera = new Camera();
const groups = run.casts.flatMap(({ name, agents, place, active }, cast) => {
  if (!place || !agents.length) return [];
  const members = agents.map((_, agent) => {
    const who = { cast, agent };
    return {
      who,
      x: track(who, place[0]),
      y: track(who, place[1]),
      active: active === null ? null : track(who, active),
    };
  });
  return [{ name: name ?? "", members }];
});
const members = groups.flatMap((group) => group.members);
const ends = corners;
const xs = extent([...members.map(({ x }) => x.values), ends.map((end) => end[0])]);
const ys = extent([...members.map(({ y }) => y.values), ends.map((end) => end[1])]);
let [x, y] = scales(xs, ys, canvas);

/** @typedef {(typeof members)[number]} Member */

/**
 * @param {Member} member
 * @returns {[number, number]}
 */
function pixelOf(member, row = state.row) {
  return member.active?.at(row) === 0
    ? [NaN, NaN]
    : [x.pixel(member.x.at(row)), y.pixel(member.y.at(row))];
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Member} member
 */
function trail(context, member) {
  const step = Math.max(run.stride, Math.ceil(run.lastRow / MOST_TRAIL_POINTS));
  // The whole way is faint, and the way so far is not.
  for (const [end, alpha] of [
    [run.lastRow, 0.25],
    [state.row, 1],
  ]) {
    context.globalAlpha = alpha;
    context.beginPath();
    for (let row = 0; row < end; row += step) context.lineTo(...pixelOf(member, row));
    context.lineTo(...pixelOf(member, end));
    context.stroke();
  }
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Member} member
 * @param {number} radius
 */
function circle(context, member, radius) {
  context.beginPath();
  context.arc(...pixelOf(member), radius, 0, 2 * Math.PI);
}

function draw() {
  const { context, ...size } = pen(canvas);
  [x, y] = scales(xs, ys, size);
  equalize([x, y]);
  const focused = members.find(
    ({ who }) => who.cast === state.who.cast && who.agent === state.who.agent,
  );
  follows.disabled = !focused;
  if (focused && follows.checked)
    camera.middle = [focused.x.at(state.row), focused.y.at(state.row)];
  camera.aim([x, y]);
  context.save();
  context.rect(x.start, y.end, x.end - x.start, y.start - y.end);
  context.clip();
  drawSite(context, (point) => [x.pixel(point[0]), y.pixel(point[1])], state.row);
  context.restore();
  axes(context, [x, y]);
  const small = Math.min(Math.max(55 / Math.sqrt(members.length), 1.5) * camera.zoom, 5);
  // The largest group first, so that a lone agent is on top.
  for (const [index, group] of [...groups.entries()].sort(
    (a, b) => b[1].members.length - a[1].members.length,
  )) {
    const isFew = group.members.length <= FEW;
    Object.assign(context, {
      fillStyle: colourOf(index),
      strokeStyle: `${colourOf(index)}80`,
      lineWidth: 2,
    });
    for (const member of group.members) {
      if (isFew || member === focused) trail(context, member);
      circle(context, member, isFew ? 6.5 : small);
      context.fill();
    }
  }
  if (!focused) return;
  Object.assign(context, { strokeStyle: "#22262b", lineWidth: 1.5 });
  circle(context, focused, 10);
  context.stroke();
}

/** @param {MouseEvent} event */
function pick({ offsetX, offsetY }) {
  /** @param {Member} member */
  const gap = (member) => {
    const [left, top] = pixelOf(member);
    return Math.hypot(left - offsetX, top - offsetY);
  };
  const [nearest] = members.filter((member) => gap(member) < REACH).sort((a, b) => gap(a) - gap(b));
  if (nearest && !camera.wasDragged) focus(nearest.who);
}

export function start() {
  byId("world-pane").hidden = members.length === 0;
  if (members.length === 0) return;
  byId("world-key").append(...groups.map(({ name }, index) => swatch(colourOf(index), name)));
  canvas.onclick = pick;
  follows.onchange = draw;
  camera.onPan = () => (follows.checked = false);
  camera.listen(canvas, draw);
  follow(draw);
}
