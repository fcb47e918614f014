// Zooms and pans the world, by pointer and by keys.

const MOST_ZOOM = 1000;
const ZOOM_STEP = 1.5;
const PAN_PIXELS = 40;

export class Camera {
  zoom = 1;
  /** The point in the middle, unless the whole world is shown. @type {number[] | null} */
  middle = null;
  wasDragged = false;
  /** Told when the user moves the picture, which ends following an agent. */
  onPan = () => {};
  /** The scales as they were last aimed. @type {import("page/chart.js").Scale[]} */
  both = [];

  /**
   * Narrows the scales of the whole world to what the camera sees.
   * @param {import("page/chart.js").Scale[]} both
   */
  aim(both) {
    this.both = both;
    both.forEach((scale, axis) => {
      const half = (scale.high - scale.low) / 2 / this.zoom;
      const middle = this.middle?.[axis] ?? (scale.low + scale.high) / 2;
      [scale.low, scale.high] = [middle - half, middle + half];
    });
  }

  /** @param {number[]} pixels How far the picture is to move. */
  pan(pixels) {
    if (pixels.some(Boolean)) this.onPan();
    this.middle = this.both.map((scale, axis) =>
      scale.value((scale.start + scale.end) / 2 - pixels[axis]),
    );
  }

  /**
   * @param {number} factor
   * @param {number[]} [pixel] What stays in its place; by default the middle.
   */
  zoomBy(factor, pixel) {
    const zoom = Math.min(Math.max(this.zoom * factor, 1), MOST_ZOOM);
    const share = 1 - this.zoom / zoom;
    this.pan(
      this.both.map(({ start, end }, axis) =>
        pixel ? share * ((start + end) / 2 - pixel[axis]) : 0,
      ),
    );
    this.zoom = zoom;
    if (zoom === 1) this.middle = null;
  }

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {() => void} draw
   */
  listen(canvas, draw) {
    /** @type {Record<string, (() => void) | undefined>} */
    const keys = {
      "+": () => this.zoomBy(ZOOM_STEP),
      "-": () => this.zoomBy(1 / ZOOM_STEP),
      0: () => this.zoomBy(0),
      ArrowLeft: () => this.pan([PAN_PIXELS, 0]),
      ArrowRight: () => this.pan([-PAN_PIXELS, 0]),
      ArrowUp: () => this.pan([0, PAN_PIXELS]),
      ArrowDown: () => this.pan([0, -PAN_PIXELS]),
    };
    /** @type {(event: Event, change: (() => void) | undefined) => void} */
    const apply = (event, change) => {
      if (!change) return;
      event.preventDefault();
      change();
      draw();
    };
    for (const button of document.querySelectorAll("[data-zoom]"))
      button.addEventListener("click", (event) =>
        apply(event, keys[button.getAttribute("data-zoom") ?? ""]),
      );
    canvas.onkeydown = (event) =>
      apply(event, event.ctrlKey || event.metaKey ? undefined : keys[event.key]);
    canvas.onwheel = (event) => {
      if (event.ctrlKey)
        apply(event, () => this.zoomBy(1.003 ** -event.deltaY, [event.offsetX, event.offsetY]));
    };
    canvas.onpointerdown = (down) => {
      let last = down;
      this.wasDragged = false;
      canvas.setPointerCapture(down.pointerId);
      canvas.onlostpointercapture = () => (canvas.onpointermove = null);
      canvas.onpointermove = (move) => {
        const moved = [move.clientX - last.clientX, move.clientY - last.clientY];
        if (!this.wasDragged && Math.hypot(...moved) < 5) return;
        [last, this.wasDragged] = [move, true];
        apply(move, () => this.pan(moved));
      };
    };
  }
}
