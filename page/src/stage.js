// A drawing that can be panned, zoomed and enlarged to the whole window.

import { onKeys } from "page/dom.js";
import { panAndZoom } from "page/gestures.js";

/** @typedef {{x: number, y: number, width: number, height: number}} Box */

/** A drawing is fitted to its box, but not made so small that it cannot be read. */
const READABLE_SCALE = 0.55;
const LARGEST_FIT = { usual: 1, enlarged: 1.8 };
const SCALES = { least: 0.02, most: 4 };
/** What is revealed keeps this many pixels from the edge. */
const MARGIN = 24;

export class Stage {
  /** @type {SVGSVGElement | null} */
  svg = null;
  /** All of the drawing, in its own units. */
  whole = { x: 0, y: 0, width: 1, height: 1 };
  /** The point of the drawing at the box's top left, and the pixels for each of its units. */
  x = 0;
  y = 0;
  scale = 1;
  /** Until the user moves it, it is fitted anew to each drawing and each size of its box. */
  fitting = /** @type {"readable" | "all" | null} */ ("readable");
  /** The x of what to show first of a drawing that is too wide. @type {number | null} */
  home = null;

  /**
   * @param {HTMLElement} pane It has the buttons, and a checkbox `.enlarge`.
   * @param {HTMLElement} box
   */
  constructor(pane, box) {
    this.pane = pane;
    this.box = box;
    panAndZoom(pane, box, this);
    new ResizeObserver(() => this.apply()).observe(box);
    // The focus must not scroll the box, since the drawing does the moving.
    box.onscroll = () => box.scrollTo(0, 0);
    box.addEventListener("wheel", (wheel) => {
      if (wheel.ctrlKey || this.showsAll) return;
      wheel.preventDefault();
      this.pan(wheel.shiftKey ? [-wheel.deltaY, 0] : [-wheel.deltaX, -wheel.deltaY]);
    });

    const enlarge = /** @type {HTMLInputElement} */ (pane.querySelector(".enlarge"));
    enlarge.onchange = () => {
      pane.classList.toggle("large", enlarge.checked);
      this.fitting = enlarge.checked ? "all" : "readable";
      this.apply();
    };
    addEventListener("keydown", (event) => {
      if (enlarge.checked && !document.querySelector("dialog[open]"))
        onKeys(event, { Escape: () => enlarge.click() });
    });
  }

  get width() {
    return this.box.clientWidth / this.scale;
  }

  get height() {
    return this.box.clientHeight / this.scale;
  }

  get showsAll() {
    return this.whole.width <= this.width + 1 && this.whole.height <= this.height + 1;
  }

  /** @param {string} text An SVG document. */
  show(text) {
    const parsed = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
    const svg = /** @type {SVGSVGElement} */ (/** @type {unknown} */ (parsed));
    const { x, y, width, height } = svg.viewBox.baseVal;
    this.whole = { x, y, width, height };
    this.pane.style.setProperty("--natural", `${height}px`);
    this.clear();
    this.box.append(svg);
    this.svg = svg;
    this.apply();
    return svg;
  }

  /**
   * Keeps the picture calm after an edit.
   * @param {Box | null} home What to show first of a drawing that is too wide.
   * @param {Box[]} [anchor] Where one part was, and where it is now. It stays at its pixel.
   */
  keepInPlace(home, anchor) {
    this.home = home && home.x + home.width / 2;
    if (anchor && !this.fitting) {
      const [before, after] = anchor;
      this.x += after.x - before.x;
      this.y += after.y - before.y;
    }
    this.apply();
  }

  /** @param {Box} added */
  makeRoomFor(added) {
    const x = Math.min(this.whole.x, added.x);
    const width = Math.max(this.whole.x + this.whole.width, added.x + added.width) - x;
    const height = Math.max(this.whole.height, added.y + added.height - this.whole.y);
    this.whole = { x, y: this.whole.y, width, height };
    this.apply();
  }

  /**
   * The point of the drawing that is under a pointer.
   * @param {MouseEvent} event
   */
  pointAt({ clientX, clientY }) {
    const { left, top } = this.box.getBoundingClientRect();
    return [this.x + (clientX - left) / this.scale, this.y + (clientY - top) / this.scale];
  }

  clear() {
    this.svg?.remove();
    this.svg = null;
  }

  fit() {
    const { whole, box } = this;
    const largest = this.pane.classList.contains("large")
      ? LARGEST_FIT.enlarged
      : LARGEST_FIT.usual;
    const fitted = Math.min(
      box.clientWidth / whole.width,
      box.clientHeight / whole.height,
      largest,
    );
    this.scale = this.fitting === "all" ? fitted : Math.max(fitted, READABLE_SCALE);
    const spare = this.width - whole.width;
    const wanted = (this.home ?? whole.x) - this.width / 2;
    this.x =
      spare >= 0 ? whole.x - spare / 2 : Math.min(Math.max(wanted, whole.x), whole.x - spare);
    this.y = whole.y - Math.max(this.height - whole.height, 0) / 2;
  }

  apply() {
    if (!this.svg || !this.box.clientWidth || !this.box.clientHeight) return;
    if (this.fitting) this.fit();
    // A part of the drawing always stays in sight.
    const { x, y, width, height } = this.whole;
    const kept = (2 * MARGIN) / this.scale;
    this.x = Math.min(Math.max(this.x, x - this.width + kept), x + width - kept);
    this.y = Math.min(Math.max(this.y, y - this.height + kept), y + height - kept);
    this.svg.setAttribute("viewBox", `${this.x} ${this.y} ${this.width} ${this.height}`);
  }

  /** @param {number[]} pixels */
  pan([right, down]) {
    this.fitting = null;
    this.x -= right / this.scale;
    this.y -= down / this.scale;
    this.apply();
  }

  /**
   * @param {number} factor
   * @param {number[]} [pixel]
   */
  zoomBy(factor, pixel = [this.box.clientWidth / 2, this.box.clientHeight / 2]) {
    const scale = Math.min(Math.max(this.scale * factor, SCALES.least), SCALES.most);
    this.x += pixel[0] / this.scale - pixel[0] / scale;
    this.y += pixel[1] / this.scale - pixel[1] / scale;
    this.scale = scale;
    this.fitting = null;
    this.apply();
  }

  showAll() {
    this.fitting = "all";
    this.apply();
  }

  /**
   * Pans as little as is needed to have a part of the drawing in sight.
   * @param {Element} part
   */
  reveal(part) {
    const outer = this.box.getBoundingClientRect();
    const inner = part.getBoundingClientRect();
    /** @type {(before: number, after: number) => number} */
    const shift = (before, after) => {
      if (before > 0) return before + MARGIN;
      return after < 0 ? Math.max(after - MARGIN, before) : 0;
    };
    const right = shift(outer.left - inner.left, outer.right - inner.right);
    const down = shift(outer.top - inner.top, outer.bottom - inner.bottom);
    if (outer.width && (right || down)) this.pan([right, down]);
  }
}
