// The model's panels, after the plot of a value that the user has picked.

import { PLAIN_AXIS, colourOf } from "page/chart.js";
import { MODEL, run } from "page/data.js";
import { byId, whenChanged } from "page/dom.js";
import { densityMap } from "page/plots/density.js";
import { againstValue } from "page/plots/phase.js";
import { againstTime, symbolBands } from "page/plots/time.js";
import { cast, follow, state } from "page/state.js";

/** @typedef {import("page/data.js").Chart} Chart */

const MOST_PICKED_LINES = 10;

/** @type {import("page/plots/frame.js").Plot[]} */
let plots = [];

/**
 * @param {(typeof run.panels)[number]} panel
 * @param {number} at
 */
function plotOf(panel, at) {
  if (panel.type === "symbols") return symbolBands(panel, MODEL);
  if (panel.type === "density")
    return densityMap(() => /** @type {typeof panel} */ (run.panels[at]));
  if (panel.across) return againstValue(panel, panel.across);
  return againstTime(() => /** @type {Chart} */ (run.panels[at]), MODEL);
}

function pickedPlot() {
  const named = cast().values.find(({ name }) => name === state.picked);
  if (!named?.elements.length) return null;
  const lanes = named.elements.slice(0, MOST_PICKED_LINES);
  if (lanes[0].isSymbol) return symbolBands({ type: "symbols", title: null, lanes }, state.who);
  /** @type {Chart} */
  const chart = {
    type: "curves",
    title: lanes.length < named.elements.length ? `the first ${lanes.length} elements` : null,
    x: { ...PLAIN_AXIS, label: "t" },
    y: PLAIN_AXIS,
    across: null,
    curves: lanes.map((series, at) => {
      const pen = named.isHeld ? "steps" : "line";
      return { label: series.name, pen, colour: colourOf(at), series, peaks: null, points: [] };
    }),
  };
  return againstTime(() => chart, state.who);
}

function build() {
  plots = run.panels.map(plotOf);
  const picked = pickedPlot();
  if (picked) {
    picked.element.id = "picked";
    plots.unshift(picked);
  }
  byId("plots").replaceChildren(...plots.map(({ element }) => element));
  const shares = byId("pictures").querySelectorAll(
    ".plot:not(.symbols), #world-pane:not([hidden])",
  );
  byId("pictures").style.setProperty("--shares", String(Math.max(shares.length, 1)));
  const lanes = byId("plots").querySelectorAll(".symbols");
  byId("pictures").style.setProperty("--lane-panels", String(lanes.length));
}

export function start() {
  const size = () => plots.map(({ element }) => [element.clientWidth, element.clientHeight]).join();
  follow(whenChanged(() => [run.serial, state.picked, state.picked && state.who], build));
  follow(
    whenChanged(
      () => [run, plots, state.zoom, size()],
      () => plots.forEach((plot) => plot.draw()),
    ),
  );
  follow(() => plots.forEach((plot) => plot.follow()));
}
