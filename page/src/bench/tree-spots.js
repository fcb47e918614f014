// The places in a tree where a node can go.

import { bench } from "page/bench/model.js";
import { above, isWithin, isXml } from "page/bench/server.js";

/**
 * @typedef {import("page/bench/server.js").Address} Address
 * @typedef {import("page/bench/server.js").Edit} Edit
 * @typedef {import("page/bench/server.js").Item & {address: Address}} Item One that can be edited.
 * @typedef {"before" | "inside" | "after"} Side
 * @typedef {{into: Address, index: number | null, owner?: Item, first: Edit[]}} Spot
 *   A place for a node. `first` are the edits that make room there.
 */

export const items = () => bench.drawn.tree.items;

/** @param {import("page/bench/server.js").Item | undefined} item */
export const editable = (item) => (item?.address ? /** @type {Item} */ (item) : undefined);

/** @param {{parent: number | null}} item */
export const parentOf = ({ parent }) => (parent === null ? undefined : items()[parent]);

/** @param {import("page/bench/server.js").Item | undefined} parent */
export const childrenOf = (parent) => items().filter((item) => parentOf(item) === parent);

/** @param {Item} item Itself and the nodes beside it. */
export const rowOf = (item) =>
  childrenOf(parentOf(item)).filter((it) => it.isTransition === item.isTransition);

/** @param {Item | undefined} owner */
export const hasKeys = (owner) => owner?.room === "states" || owner?.room === "cases";

/**
 * Where a node would go, unless it is beside one that is its parent's only child.
 * @param {Item} item
 * @param {Side} side
 * @returns {Spot | null}
 */
export function spotAt(item, side) {
  if (side === "inside")
    return item.room === "nothing"
      ? null
      : { into: item.address, index: null, owner: item, first: [] };
  const owner = editable(parentOf(item));
  if (!owner || owner.room === "nothing" || !isWithin(item.address, owner.address)) return null;
  const step = item.address.path.at(-1);
  if (typeof step !== "number" && !hasKeys(owner)) return null;
  const position = typeof step === "number" ? step : rowOf(item).indexOf(item);
  const index = position + (side === "after" ? 1 : 0);
  return { into: above(item.address), index, owner, first: [] };
}

/**
 * A node that stands alone gets a sequence around it, to have a neighbour in.
 * @param {Item} item
 * @param {"before" | "after"} side
 * @returns {Spot}
 */
export function spotBeside(item, side) {
  const { address } = item;
  const wrap = { edit: "wrap", node: address, wrapper: isXml(address) ? "Sequence" : "sequence" };
  const spot = item.state === null && spotAt(item, side);
  return spot || { into: address, index: side === "after" ? 1 : 0, first: [wrap] };
}

/**
 * Whether a node can be moved to a spot.
 * @type {(item: Item, spot: Spot | null) => spot is Spot}
 */
export const canGo = (item, spot) =>
  spot?.into.file === item.address.file && !isWithin(spot.into, item.address);
