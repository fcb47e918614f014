// The run that is shown. `src/tools/view/replay/` writes its contents and its tracks.

import { Tracks } from "page/tracks.js";

/**
 * @typedef {{name: string, feed: number, isSymbol: boolean}} Series
 * @typedef {{name: string, section: string, source: string, isHeld: boolean,
 *   elements: Series[]}} Named
 * @typedef {{text: string, stamp: number, formula: string | null, value: Series[]}} Part
 * @typedef {{setting: string, parts: Part[]}} Decision The first part is the whole.
 * @typedef {{depth: number, nature: string, name: string | null, kind: string, detail: string,
 *   status: number, value: Series[], place: string, source: string, decisions: Decision[],
 *   picksByKey: boolean, spawns: boolean}} TreeNode
 * @typedef {{name: string | null, agents: number[], feedCount: number, period: number,
 *   active: number | null, place: [number, number] | null, values: Named[], nodes: TreeNode[],
 *   diagram: string | null}} Cast
 * @typedef {[number, number]} Point
 * @typedef {{label: string | null, range: [number, number] | null, isLog: boolean}} Axis
 * @typedef {{label: string, pen: "line" | "steps" | "dots", colour: string, series: Series | null,
 *   peaks: number | null, points: Point[]}} Curve
 * @typedef {{type: "curves", title: string | null, x: Axis, y: Axis, across: Series | null,
 *   curves: Curve[]}} Chart
 * @typedef {{type: "symbols", title: string | null, lanes: Series[]}} Symbols
 * @typedef {{type: "density", title: string, legend: [string, string][],
 *   cells: [[Point, Point], string][]}} Density
 * @typedef {{row: number, text: string}} Remark
 * @typedef {Point[]} Line
 * @typedef {{walls: Line[], doors: Line[], shut: number | null, floor: Line[] | null,
 *   areas: [string, Line[]][]}} Site
 * @typedef {{title: string, step: [number, number], firstRow: number, lastRow: number,
 *   endRow: number, isFinished: boolean, stride: number, closeRows: number[], lastReasonRow: number,
 *   notices: string[], statuses: string[], symbols: string[], site: Site, casts: Cast[],
 *   panels: (Chart | Symbols | Density)[], lines: Remark[], failures: Remark[],
 *   checks: {text: string, hasPassed: boolean}[], results: [string, string][],
 *   warnings: string[]}} Contents
 * @typedef {Contents & {serial: number, tracks: Tracks, firstTracks: number[]}} Run
 *   While a run grows it comes again and again, with the same `serial`.
 * @typedef {{cast: number, agent: number}} Who An index into `casts`, and one into its `agents`.
 */

/** @type {Who} */
export const MODEL = { cast: 0, agent: 0 };

/** A stamp is a row times this, plus an outcome. So is a status that holds an earlier end. */
export const OUTCOME_SPAN = 8;

/**
 * @param {Contents} contents
 * @param {DataView} bytes
 * @param {number} serial
 * @returns {Run}
 */
export function runOf(contents, bytes, serial) {
  const firstTracks = [0];
  for (const [at, { agents, feedCount }] of contents.casts.entries())
    firstTracks.push(firstTracks[at] + agents.length * feedCount);
  return { ...contents, serial, tracks: new Tracks(bytes), firstTracks };
}

/** @type {Cast} */
const NOBODY = {
  name: null,
  agents: [0],
  feedCount: 0,
  period: 1,
  active: null,
  place: null,
  values: [],
  nodes: [],
  diagram: null,
};

/** @type {Contents} */
const NO_ROWS = {
  title: "",
  step: [1, 1],
  firstRow: 0,
  lastRow: 0,
  endRow: 0,
  isFinished: false,
  stride: 1,
  closeRows: [],
  lastReasonRow: 0,
  notices: [],
  statuses: [],
  symbols: [],
  casts: [NOBODY],
  panels: [],
  lines: [],
  failures: [],
  checks: [],
  results: [],
  warnings: [],
  site: { walls: [], doors: [], shut: null, floor: null, areas: [] },
};

export let run = runOf(NO_ROWS, new DataView(new ArrayBuffer(0)), -1);
/** An earlier run, which is drawn faintly behind it. @type {Run | null} */
export let ghost = null;

/**
 * @param {Run} next
 * @param {Run | null} earlier
 */
export function setRuns(next, earlier) {
  run = next;
  ghost = earlier;
}

/**
 * @param {Who} who
 * @param {number} feed
 */
export const track = ({ cast, agent }, feed, of = run) =>
  of.tracks.get(of.firstTracks[cast] + agent * of.casts[cast].feedCount + feed);

/**
 * The last status of a tick, and the one with which the node had ended earlier in that tick.
 * @param {number} code A value of a node's `status`.
 */
export function statusesOf(code) {
  const end = Math.floor(code / OUTCOME_SPAN);
  return { status: run.statuses[code % OUTCOME_SPAN], earlierEnd: end ? run.statuses[end] : null };
}

/**
 * @param {Who} who
 * @param {TreeNode} node
 * @param {number} row
 */
export const statusAt = (who, node, row) => statusesOf(track(who, node.status).at(row)).status;

/** @param {number} row */
export const timeOf = (row, of = run) => ((of.firstRow + row) * of.step[0]) / of.step[1];
/** @param {number} time */
export const rowOf = (time, of = run) => (time * of.step[1]) / of.step[0] - of.firstRow;
/** @param {number} rows */
export const lengthOf = (rows) => (rows * run.step[0]) / run.step[1];

/**
 * The row whose values stand for this one, in a run that is thinned.
 * @param {number} row
 */
export const keptRow = (row, of = run) =>
  Math.max(row - (row % of.stride), of.closeRows.findLast((close) => close <= row) ?? 0);
