// The walls and the agents. A click on an agent looks at it.

import { Camera } from "page/camera.js";
import { Axes, BrokenLine, GHOST_ALPHA, colourOf, extent } from "page/chart.js";
import { ghost, rowOf, run, timeOf, track } from "page/data.js";
import { byId, pen, swatch, whenChanged } from "page/dom.js";
import { panAndZoom } from "page/gestures.js";
import { corners, drawFloor, drawWalls } from "page/site.js";
import { focus, follow, state } from "page/state.js";

/**
 * @typedef {import("page/data.js").Run} Run
 * @typedef {import("page/tracks.js").Track} Track
 * @typedef {{who: import("page/data.js").Who, of: Run, x: Track, y: Track, active: Track | null}} Member
 * @typedef {{name: string, members: Member[]}} Group
 */

/** In a group this small, agents are large and leave trails. */
const FEW = 3;
const MOST_TRAIL_POINTS = 1500;
const REACH = 18;

const canvas = /** @type {HTMLCanvasElement} */ (byId("world"));
const follows = /** @type {HTMLInputElement} */ (byId("follow"));
const camera = new Camera();
/** @type {Group[]} */
let groups = [];
/** @type {Group[]} */
let ghostGroups = [];
/** @type {Member[]} */
let members = [];
/** @type {number[][]} */
let extents = [];
let axes = new Axes([0, 1], [0, 1], canvas);

/** @param {Run} of */
function groupsOf(of) {
  return of.casts.flatMap(({ name, agents, place, active }, cast) => {
    if (!place || !agents.length) return [];
    const members = agents.map((_, agent) => {
      const who = { cast, agent };
      const [x, y] = place.map((feed) => track(who, feed, of));
      return { who, of, x, y, active: active === null ? null : track(who, active, of) };
    });
    return [{ name: name ?? "", members }];
  });
}

function gather() {
  groups = groupsOf(run);
  ghostGroups = ghost ? groupsOf(ghost) : [];
  members = groups.flatMap((group) => group.members);
  extents = [
    extent([...members.map(({ x }) => x.values), corners().map((corner) => corner[0])]),
    extent([...members.map(({ y }) => y.values), corners().map((corner) => corner[1])]),
  ];
  byId("world-pane").hidden = members.length === 0;
  byId("world-key").replaceChildren(...groups.map(({ name }, at) => swatch(colourOf(at), name)));
}

/**
 * @param {Member} member
 * @returns {[number, number]}
 */
function pixelOf({ x, y, active }, row = state.row) {
  return active?.at(row) === 0 ? [NaN, NaN] : axes.pixel([x.at(row), y.at(row)]);
}

/** @type {(context: CanvasRenderingContext2D, member: Member, end: number, alpha: number) => void} */
function trail(context, member, end, alpha) {
  const step = Math.max(member.of.stride, Math.ceil(member.of.lastRow / MOST_TRAIL_POINTS));
  const line = new BrokenLine(context);
  for (let row = 0; row < end; row += step) line.to(...pixelOf(member, row));
  line.to(...pixelOf(member, end));
  context.globalAlpha = alpha;
  context.stroke();
  context.globalAlpha = 1;
}

/** @type {(context: CanvasRenderingContext2D, pixel: [number, number], radius: number) => void} */
function circle(context, pixel, radius) {
  context.beginPath();
  context.arc(...pixel, radius, 0, 2 * Math.PI);
}

/** @param {Group} group */
function radiusIn(group) {
  if (group.members.length <= FEW) return 6.5;
  return Math.min(Math.max(55 / Math.sqrt(members.length), 1.5) * camera.zoom, 5);
}

/**
 * The earlier run's agents are rings, and their trails are dashed.
 * @type {(context: CanvasRenderingContext2D, group: Group) => void}
 */
function drawGhosts(context, group) {
  context.save();
  for (const member of ghostGroups.find(({ name }) => name === group.name)?.members ?? []) {
    if (group.members.length <= FEW) {
      context.setLineDash([2, 5]);
      trail(context, member, member.of.lastRow, 2 * GHOST_ALPHA);
      context.setLineDash([]);
    }
    context.globalAlpha = 2 * GHOST_ALPHA;
    circle(context, pixelOf(member, rowOf(timeOf(state.row), member.of)), radiusIn(group));
    context.stroke();
  }
  context.restore();
}

function draw() {
  if (members.length === 0) return;
  const { context, ...size } = pen(canvas);
  axes = new Axes(extents[0], extents[1], size);
  axes.equalize();
  const focused = members.find(
    ({ who }) => who.cast === state.who.cast && who.agent === state.who.agent,
  );
  follows.disabled = !focused;
  if (focused && follows.checked)
    camera.middle = [focused.x.at(state.row), focused.y.at(state.row)];
  camera.aim([axes.x, axes.y]);
  drawFloor(context, axes);
  drawWalls(context, axes, state.row);
  // The largest group first, so that a lone agent is on top.
  for (const group of groups.toSorted((a, b) => b.members.length - a.members.length)) {
    const colour = colourOf(groups.indexOf(group));
    Object.assign(context, { fillStyle: colour, strokeStyle: `${colour}80`, lineWidth: 1.2 });
    drawGhosts(context, group);
    context.lineWidth = 2;
    for (const member of group.members) {
      if (group.members.length <= FEW || member === focused) {
        // The whole way is faint, and the way so far is not.
        trail(context, member, run.lastRow, 0.25);
        trail(context, member, state.row, 1);
      }
      circle(context, pixelOf(member), radiusIn(group));
      context.fill();
    }
  }
  if (!focused) return;
  Object.assign(context, { strokeStyle: "#22262b", lineWidth: 1.5 });
  circle(context, pixelOf(focused), 10);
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
  if (nearest) focus(nearest.who);
}

/** Only a drag ends following an agent. @type {import("page/gestures.js").Movable} */
const picture = {
  pan(pixels) {
    follows.checked = false;
    camera.pan(pixels);
    draw();
  },
  zoomBy(factor, pixel) {
    camera.zoomBy(factor, pixel);
    draw();
  },
  showAll() {
    follows.checked = false;
    this.zoomBy(0);
  },
};

export function start() {
  // While it follows an agent, the arrows step through time as they do elsewhere.
  panAndZoom(byId("world-pane"), canvas, picture, () => !follows.checked);
  canvas.addEventListener("click", pick);
  follows.onchange = draw;
  follow(whenChanged(() => [run], gather));
  follow(draw);
}
