// What part of the world is seen.

const MOST_ZOOM = 1000;

export class Camera {
  zoom = 1;
  /** The point in the middle, unless the whole world is shown. @type {number[] | null} */
  middle = null;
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
      scale.low = middle - half;
      scale.high = middle + half;
    });
  }

  /** @param {number[]} pixels How far the picture is to move. */
  pan(pixels) {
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
}
