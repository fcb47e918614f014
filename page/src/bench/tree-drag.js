// Moves a node by dragging it. A state that is dropped on another one gets a transition to that.

import { onDrag } from "page/bench/drag.js";
import { boxOf, shape } from "page/bench/marks.js";
import { bench, tell } from "page/bench/model.js";
import { addTransition, move } from "page/bench/tree-edits.js";
import { canGo, editable, spotAt } from "page/bench/tree-spots.js";

/**
 * @typedef {import("page/bench/tree-spots.js").Item} Item
 * @typedef {import("page/bench/tree-spots.js").Side} Side
 * @typedef {{side: Side, act: () => Promise<unknown>}} Drop
 */

/** This share of a card at each side means "beside it", and the rest "into it". */
const EDGE = 0.25;
/** The bar that shows where a node will go, in the units of the drawing. */
const BAR = { width: 4, gap: 6 };

/**
 * What dropping a node would do.
 * @param {Item} item
 * @param {Item} target
 * @param {number} share How far across the target the pointer is.
 * @param {boolean} isStateCard
 * @returns {Drop | undefined}
 */
function dropOn(item, target, share, isStateCard) {
  const isMiddle = EDGE < share && share < 1 - EDGE;
  if (isMiddle && isStateCard && item.state !== null && item.parent === target.parent)
    return { side: "inside", act: () => addTransition(item, target.state) };
  const beside = share < 0.5 ? "before" : "after";
  /** @type {Side[]} */
  const sides = isMiddle ? ["inside", beside] : [beside, "inside"];
  for (const side of sides) {
    const spot = spotAt(target, side);
    if (canGo(item, spot)) return { side, act: () => move(item, spot) };
  }
}

/** @type {(part: Element, side: Side) => Element} */
function signFor(part, side) {
  const { x, y, width, height } = boxOf(part);
  if (side === "inside") return shape("rect", { class: "drop inside", x, y, width, height, rx: 4 });
  const middle = side === "before" ? x - BAR.gap : x + width + BAR.gap;
  return shape("rect", {
    class: "drop",
    x: middle - BAR.width / 2,
    y,
    width: BAR.width,
    height,
    rx: 2,
  });
}

/**
 * @param {HTMLElement} box
 * @param {(element: Element | null) => import("page/bench/server.js").Item | undefined} itemAt
 */
export function start(box, itemAt) {
  onDrag(box, (pressed, { pointerType }) => {
    const item = editable(itemAt(pressed));
    // A finger pans, unless it is on the node that is chosen.
    const isPanning = pointerType === "touch" && item !== bench.choice?.item;
    if (!item || item.isTransition || item.parent === null || isPanning) return null;
    /** @type {Drop | undefined} */
    let drop;
    const clear = () => box.querySelector(".drop")?.remove();
    return {
      label: item.label,
      over(under, { clientX }) {
        clear();
        drop = undefined;
        const target = editable(itemAt(under));
        const part = under?.closest("[data-mark]");
        if (!target || !part || target === item || target.isTransition) return;
        const { left, width } = part.getBoundingClientRect();
        drop = dropOn(item, target, (clientX - left) / width, part.matches('[data-mark$="state"]'));
        if (drop) box.querySelector("svg")?.append(signFor(part, drop.side));
      },
      end(isDropped) {
        clear();
        if (isDropped) drop?.act().catch(tell);
      },
    };
  });
}
