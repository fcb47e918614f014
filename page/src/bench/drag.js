// Drags a part of a drawing, with a mouse or a finger.

import { make } from "page/dom.js";
import { DRAG_PIXELS } from "page/gestures.js";

/**
 * @typedef {object} Drag
 * @property {string} label It follows the pointer.
 * @property {(under: Element | null, event: PointerEvent) => void} over
 * @property {(isDropped: boolean) => void} end
 */

/**
 * @param {HTMLElement} box
 * @param {(part: Element, down: PointerEvent) => Drag | null} begin Without a drag, the pointer pans.
 */
export function onDrag(box, begin) {
  /** @param {PointerEvent} down */
  const start = (down) => {
    const drag = down.button === 0 && down.target instanceof Element && begin(down.target, down);
    if (!drag) return;
    down.preventDefault();
    const label = make("div", "dragged", drag.label);
    const listening = new AbortController();
    const options = { signal: listening.signal, capture: true };
    /** @param {boolean} isDropped */
    const end = (isDropped) => {
      listening.abort();
      if (!label.isConnected) return;
      label.remove();
      // The click that follows a drag is none.
      const swallow = (/** @type {Event} */ click) => click.stopPropagation();
      addEventListener("click", swallow, { capture: true, signal: AbortSignal.timeout(0) });
      drag.end(isDropped);
    };
    /** @param {PointerEvent} move */
    const follow = (move) => {
      const { clientX, clientY } = move;
      const moved = Math.hypot(clientX - down.clientX, clientY - down.clientY);
      if (move.pointerId !== down.pointerId || (!label.isConnected && moved < DRAG_PIXELS)) return;
      document.body.append(label);
      label.style.translate = `${clientX + 12}px ${clientY + 12}px`;
      drag.over(document.elementFromPoint(clientX, clientY), move);
    };
    addEventListener("pointermove", follow, options);
    addEventListener("pointerup", () => end(true), options);
    addEventListener("pointercancel", () => end(false), options);
    addEventListener("keydown", ({ key }) => key === "Escape" && end(false), options);
  };
  box.addEventListener("pointerdown", start, { capture: true });
}
