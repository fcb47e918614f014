// The cursor and the zoom, which all plots and strips share.

import { make } from "page/dom.js";
import { DRAG_PIXELS, WHEEL_ZOOM } from "page/gestures.js";
import { state, update, view, wholeRun } from "page/state.js";

const FEWEST_ROWS = 4;

/**
 * A double click shows the whole run. Its two clicks have moved the cursor, so that goes back.
 * @param {HTMLElement} element
 * @param {(event: MouseEvent) => boolean} [counts]
 */
export function undoZoomOnDoubleClick(element, counts = () => true) {
  let rowBefore = state.row;
  /** @param {MouseEvent} event */
  const remember = (event) => event.detail === 1 && (rowBefore = state.row);
  element.addEventListener("click", remember, { capture: true });
  element.ondblclick = (event) => counts(event) && update({ zoom: null, row: rowBefore });
}

/** @param {number[]} ends */
function zoomTo(ends) {
  const [, last] = wholeRun();
  const zoom = [Math.max(Math.min(...ends), 0), Math.min(Math.max(...ends), last)];
  if (zoom[1] - zoom[0] >= last) update({ zoom: null });
  else if (zoom[1] - zoom[0] >= FEWEST_ROWS) update({ zoom });
}

/**
 * @param {number} factor
 * @param {number} [middle] The row that stays in its place.
 */
export function zoomBy(factor, middle = state.row) {
  zoomTo(view().map((row) => middle + (row - middle) / factor));
}

/**
 * A click moves the cursor; a drag, or the wheel with Ctrl, zooms.
 * @param {HTMLElement} area
 * @param {(pixel: number) => number} rowAt
 */
export function listen(area, rowAt) {
  /** @param {MouseEvent} event */
  const pixelOf = (event) => event.clientX - area.getBoundingClientRect().left;
  let wasDragged = false;
  undoZoomOnDoubleClick(area);
  area.onclick = (event) => {
    if (!wasDragged) update({ row: rowAt(pixelOf(event)) });
  };
  area.onwheel = (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    zoomBy(WHEEL_ZOOM ** -event.deltaY, rowAt(pixelOf(event)));
  };
  area.onpointerdown = (down) => {
    const drag = area.appendChild(make("div", "drag"));
    area.setPointerCapture(down.pointerId);
    area.onpointermove = (move) => {
      drag.style.left = `${Math.min(pixelOf(down), pixelOf(move))}px`;
      drag.style.width = `${Math.abs(move.clientX - down.clientX)}px`;
    };
    area.onlostpointercapture = () => drag.remove();
    area.onpointerup = (up) => {
      wasDragged = Math.abs(up.clientX - down.clientX) >= DRAG_PIXELS;
      if (wasDragged) zoomTo([down, up].map((event) => rowAt(pixelOf(event))));
    };
  };
}

/**
 * @param {HTMLElement} cursor
 * @param {import("page/chart.js").Scale} scale
 * @param {number} value
 */
export function placeCursor(cursor, scale, value) {
  cursor.hidden = !scale.holds(scale.pixel(value));
  cursor.style.left = `${scale.pixel(value) - 0.75}px`;
}
