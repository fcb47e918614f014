// Works out why a node's status changed, from the statuses around it and what the tree read.

import { run, track } from "page/data.js";

/**
 * @typedef {import("page/data.js").Who} Who
 * @typedef {import("page/data.js").Part} Part
 * @typedef {{setting: string, row: number, parts: Part[]}} Read A decision, and the row on which it was made.
 * @typedef {{node: number, status: string, reads: Read[]}} Reason
 */

/** A stamp is a row times this, plus an outcome. */
const STAMP_SPAN = 8;

/** One tick of one tree. */
class Tick {
  /**
   * @param {Who} who
   * @param {number} row
   */
  constructor(who, row) {
    this.who = who;
    this.row = row;
    this.nodes = run.casts[who.cast].nodes;
  }

  /** @param {number} node */
  status(node, row = this.row) {
    return row < 0 ? "idle" : run.statuses[track(this.who, this.nodes[node].status).at(row)];
  }

  /** @param {number} node */
  isTicked(node, row = this.row) {
    return !["idle", "halted"].includes(this.status(node, row));
  }

  /**
   * Whether it was ticked both now and on the tick before.
   * @param {number} node
   */
  goesOn(node) {
    return this.isTicked(node) && this.isTicked(node, this.row - 1);
  }

  /** @param {number} node */
  hasChanged(node) {
    return this.status(node) !== this.status(node, this.row - 1);
  }

  /** @param {number} node */
  hasEnded(node) {
    return ["success", "failure", "skipped"].includes(this.status(node));
  }

  /** @param {number} node */
  parent(node) {
    return this.nodes.findLastIndex(({ depth }, at) => at < node && depth < this.nodes[node].depth);
  }

  /** @param {number} node */
  children(node) {
    const { depth } = this.nodes[node];
    /** @type {number[]} */
    const found = [];
    for (let at = node + 1; this.nodes[at]?.depth > depth; at++)
      if (this.nodes[at].depth === depth + 1 && this.nodes[at].nature !== "input") found.push(at);
    return found;
  }

  /**
   * What a node has read on this tick, or since it started.
   * @param {number} node
   * @returns {Reason}
   */
  reason(node) {
    const statuses = track(this.who, this.nodes[node].status);
    const wasRunning = this.status(node, this.row - 1) === "running";
    const start = wasRunning ? statuses.rows[statuses.indexAt(this.row - 1)] : this.row;
    /** @param {Part} part */
    const rowOf = ({ stamp }) =>
      Math.ceil(track(this.who, stamp).at(this.row) / STAMP_SPAN) - 1 - run.firstRow;
    const decisions = this.row > run.lastReasonRow ? [] : this.nodes[node].decisions;
    const reads = decisions.flatMap(({ setting, parts }) => {
      const row = parts.length ? rowOf(parts[0]) : -1;
      return row < start ? [] : [{ setting, row, parts: parts.filter((it) => rowOf(it) === row) }];
    });
    return { node, status: this.status(node), reads };
  }

  /**
   * A node that has ended, after the nodes below it that ended it.
   * @param {number} node
   * @returns {Reason[]}
   */
  ending(node) {
    const ended = this.children(node).filter((child) => this.hasEnded(child));
    const below = ended.flatMap((child) => this.ending(child));
    const own = this.reason(node);
    // A node that only passes on a result adds nothing.
    return below.length && !own.reads.length ? below : [...below, own];
  }

  /**
   * What made the nodes above a node turn to it, or away from it.
   * @param {number} node
   * @returns {Reason[]}
   */
  turning(node) {
    const parent = this.parent(node);
    if (parent < 0) return [];
    const beside = this.children(parent).filter((child) => child !== node);
    const isTransition = (/** @type {number} */ at) => this.nodes[at].nature === "transition";
    const causes = beside
      .filter((child) => this.hasChanged(child))
      .sort((a, b) => Number(isTransition(a)) - Number(isTransition(b)))
      .flatMap((child) => {
        if (this.hasEnded(child)) return this.ending(child);
        const hasTakenOver = this.status(child) === "running" && !this.isTicked(node);
        return hasTakenOver && !beside.some(isTransition) ? this.starting(child) : [];
      });
    const own = this.reason(parent);
    // The question goes further up if the parent has itself only now been reached, or left.
    const above = this.goesOn(parent) ? [] : this.turning(parent);
    const tells = own.reads.length > 0 || causes.length + above.length === 0;
    return [...above, ...causes, ...(tells ? [own] : [])];
  }

  /**
   * The conditions within a node that let it run.
   * @param {number} node
   * @returns {Reason[]}
   */
  starting(node) {
    const own = this.reason(node);
    const below = this.children(node).flatMap((child) => {
      if (this.hasEnded(child)) return this.ending(child);
      return this.status(child) === "running" ? this.starting(child) : [];
    });
    return own.reads.length || !below.length ? [own, ...below] : below;
  }
}

/**
 * What decided the status that a node has on a row where it changed.
 * @param {Who} who
 * @param {number} node
 * @param {number} row
 */
export function reasonsFor(who, node, row) {
  const tick = new Tick(who, row);
  const turning = tick.goesOn(node) ? [] : tick.turning(node);
  if (!tick.isTicked(node)) return turning;
  const own = tick.hasEnded(node) ? tick.ending(node) : tick.starting(node);
  return [...turning, ...own.filter((reason) => reason.node !== node || reason.reads.length)];
}
