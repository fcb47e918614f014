// Panning and zooming by mouse, touch and keys, for the world and for drawings.

import { onKeys } from "page/dom.js";

/** A pointer that has moved this many pixels is dragging, and not clicking. */
export const DRAG_PIXELS = 5;
/** The factor for one pixel of the wheel. */
export const WHEEL_ZOOM = 1.003;
export const ZOOM_STEP = 1.5;
const PAN_PIXELS = 40;

/**
 * @typedef {object} Movable
 * @property {(pixels: number[]) => void} pan Moves the picture by that much.
 * @property {(factor: number, pixel?: number[]) => void} zoomBy The pixel, or else the middle, stays.
 * @property {() => void} showAll
 */

/**
 * One pointer pans, two zoom, and so does the wheel with Ctrl.
 * @param {HTMLElement} element
 * @param {Movable} picture
 */
function listenToPointers(element, picture) {
  /** @type {Map<number, number[]>} */
  const pointers = new Map();
  let isDragging = false;
  /** @param {MouseEvent} event */
  const pixelOf = (event) => {
    const { left, top } = element.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  };
  /** @type {(a: number[], b: number[]) => number} */
  const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

  element.addEventListener("pointerdown", (down) => {
    isDragging = false;
    // Something in the picture may have taken the pointer for a drag of its own.
    if (!down.defaultPrevented && down.button < 2) pointers.set(down.pointerId, pixelOf(down));
  });
  element.addEventListener("pointermove", (move) => {
    const before = pointers.get(move.pointerId);
    const now = pixelOf(move);
    if (!before || (!isDragging && distance(before, now) < DRAG_PIXELS)) return;
    isDragging = true;
    element.setPointerCapture(move.pointerId);
    pointers.set(move.pointerId, now);
    const other = [...pointers.values()].find((pixel) => pixel !== now);
    if (other) picture.zoomBy(distance(now, other) / (distance(before, other) || 1), other);
    else picture.pan([now[0] - before[0], now[1] - before[1]]);
  });
  for (const type of /** @type {const} */ (["pointerup", "pointercancel"]))
    addEventListener(type, (up) => pointers.delete(up.pointerId));
  element.addEventListener(
    "click",
    (click) => isDragging && click.stopImmediatePropagation(),
    true,
  );
  element.addEventListener("wheel", (wheel) => {
    if (!wheel.ctrlKey) return;
    wheel.preventDefault();
    picture.zoomBy(WHEEL_ZOOM ** -wheel.deltaY, pixelOf(wheel));
  });
}

/**
 * @param {HTMLElement} pane It has the buttons.
 * @param {HTMLElement} element
 * @param {Movable} picture
 * @param {() => boolean} [arrowsPan]
 */
export function panAndZoom(pane, element, picture, arrowsPan = () => true) {
  /** @type {Record<string, () => void>} */
  const zooms = {
    "+": () => picture.zoomBy(ZOOM_STEP),
    "-": () => picture.zoomBy(1 / ZOOM_STEP),
    0: () => picture.showAll(),
  };
  const pans = {
    ArrowLeft: () => picture.pan([PAN_PIXELS, 0]),
    ArrowRight: () => picture.pan([-PAN_PIXELS, 0]),
    ArrowUp: () => picture.pan([0, PAN_PIXELS]),
    ArrowDown: () => picture.pan([0, -PAN_PIXELS]),
  };
  for (const button of pane.querySelectorAll("[data-zoom]"))
    button.addEventListener("click", zooms[button.getAttribute("data-zoom") ?? ""]);
  element.addEventListener("keydown", (event) => {
    onKeys(event, event.target === element && arrowsPan() ? { ...zooms, ...pans } : zooms);
  });
  listenToPointers(element, picture);
}
