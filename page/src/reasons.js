// Works out why a node's status changed, from the statuses around it and what the tree read.

import { OUTCOME_SPAN, run, statusesOf, track } from "page/data.js";

/**
 * @typedef {import("page/data.js").Who} Who
 * @typedef {import("page/data.js").Part} Part
 * @typedef {{setting: string, row: number, parts: Part[]}} Read A decision, and the row on which it was made.
 * @typedef {{node: number, row: number, status: string, earlierEnd: string | null, reads: Read[]}} Reason
 */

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

  get previous() {
    return new Tick(this.who, this.row - run.casts[this.who.cast].period);
  }

  /** @param {number} node */
  statuses(node) {
    return statusesOf(this.row < 0 ? 0 : track(this.who, this.nodes[node].status).at(this.row));
  }

  /** @param {number} node */
  status(node) {
    return this.statuses(node).status;
  }

  /** @param {number} node */
  isTicked(node) {
    return !["idle", "halted"].includes(this.status(node));
  }

  /**
   * Whether it was ticked both now and on the tick before.
   * @param {number} node
   */
  goesOn(node) {
    return this.isTicked(node) && this.previous.isTicked(node);
  }

  /**
   * Whether it ended, and was started again in the same tick.
   * @param {number} node
   */
  hasRestarted(node) {
    return this.statuses(node).earlierEnd !== null;
  }

  /** @param {number} node */
  hasChanged(node) {
    return this.status(node) !== this.previous.status(node) || this.hasRestarted(node);
  }

  /** @param {number} node */
  hasEnded(node) {
    const { status, earlierEnd } = this.statuses(node);
    return ["success", "failure", "skipped"].includes(earlierEnd ?? status);
  }

  /** @param {number} node */
  parent(node) {
    return this.nodes.findLastIndex(({ depth }, at) => at < node && depth < this.nodes[node].depth);
  }

  /**
   * The nodes that it ticks, which its inputs and its goals are not.
   * @param {number} node
   */
  children(node) {
    const { depth, spawns } = this.nodes[node];
    /** @type {number[]} */
    const found = [];
    for (let at = node + 1; !spawns && this.nodes[at]?.depth > depth; at++)
      if (this.nodes[at].depth === depth + 1 && this.nodes[at].nature !== "input") found.push(at);
    return found;
  }

  /**
   * What a node has read on this tick, or since it started.
   * @param {number} node
   * @returns {Reason}
   */
  reason(node) {
    let start = this.row;
    const { rows, values } = track(this.who, this.nodes[node].status);
    for (let at = rows.findLastIndex((row) => row < this.row); at >= 0; at--) {
      const { status, earlierEnd } = statusesOf(values[at]);
      if (status !== "running") break;
      start = rows[at];
      if (earlierEnd) break;
    }
    /** @param {Part} part */
    const rowOf = ({ stamp }) =>
      Math.ceil(track(this.who, stamp).at(this.row) / OUTCOME_SPAN) - 1 - run.firstRow;
    const decisions = this.row > run.lastReasonRow ? [] : this.nodes[node].decisions;
    const reads = decisions.flatMap(({ setting, parts }) => {
      const row = parts.length ? rowOf(parts[0]) : -1;
      return row < start ? [] : [{ setting, row, parts: parts.filter((it) => rowOf(it) === row) }];
    });
    return { node, row: this.row, ...this.statuses(node), reads };
  }

  /**
   * Whether it is an action that succeeded at once and read nothing, as `set` does. It decides nothing.
   * @param {Reason} reason
   */
  isMereEffect({ node, status, reads }) {
    const isInstant = status === "success" && this.previous.status(node) !== "running";
    return this.nodes[node].nature === "action" && isInstant && reads.length === 0;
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
    if (this.isMereEffect(own)) return [];
    // A node that only passes on a result adds nothing.
    return below.length && !own.reads.length ? below : [...below, own];
  }

  /**
   * The transitions that entered or left a state, each after the end of a state that it waited for.
   * @param {number[]} siblings The machine's other states, and its transitions.
   * @param {number} node
   */
  transitionsOf(siblings, node) {
    const taken = siblings.filter(
      (at) => this.nodes[at].nature === "transition" && this.hasEnded(at),
    );
    const waited = taken.some((at) => this.nodes[at].decisions.length === 0);
    const states = siblings.filter((at) => !taken.includes(at) && this.hasEnded(at));
    const ended = waited && this.isTicked(node) ? states : [];
    return [...ended, ...taken].flatMap((at) => this.ending(at));
  }

  /**
   * What the nodes beside one did, that made their parent turn to it or away from it.
   * @param {number} node
   * @param {number} parent
   * @returns {Reason[]}
   */
  besideOf(node, parent) {
    if (this.nodes[parent].picksByKey) return [];
    const siblings = this.children(parent).filter((child) => child !== node);
    if (siblings.some((at) => this.nodes[at].nature === "transition"))
      return this.transitionsOf(siblings, node);
    // What is ticked after a node follows from it, unless that has halted it, as in a `parallel`.
    const candidates = siblings.filter((child) => child < node || this.status(node) === "halted");
    /** @param {number} child */
    const reasons = (child) => {
      if (this.hasEnded(child)) return this.ending(child);
      const hasTakenOver = this.status(child) === "running" && !this.isTicked(node);
      return hasTakenOver && child < node ? this.starting(child) : [];
    };
    const news = candidates.filter((child) => this.hasChanged(child)).flatMap(reasons);
    return news.length ? news : candidates.flatMap(reasons);
  }

  /**
   * What made the nodes above a node turn to it, or away from it.
   * @param {number} node
   * @returns {Reason[]}
   */
  turning(node) {
    const parent = this.parent(node);
    if (parent < 0) return [];
    if (this.nodes[parent].spawns) {
      // A goal starts on the tick after it was spawned.
      const { previous } = this;
      return this.isTicked(node) ? [...previous.turning(parent), previous.reason(parent)] : [];
    }
    const causes = this.besideOf(node, parent);
    // The question goes further up if the parent has itself only now been reached, or left.
    const above = this.goesOn(parent) ? [] : this.turning(parent);
    if (this.hasRestarted(parent)) above.push(...this.ending(parent));
    const own = this.reason(parent);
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
  const reasons = tick.goesOn(node) ? [] : tick.turning(node);
  if (tick.isTicked(node)) {
    const own = tick.hasEnded(node) ? tick.ending(node) : tick.starting(node);
    reasons.push(...own.filter((reason) => reason.node !== node || reason.reads.length));
  }
  return reasons.filter(
    (reason, at) =>
      at === reasons.findIndex((it) => it.node === reason.node && it.row === reason.row),
  );
}
