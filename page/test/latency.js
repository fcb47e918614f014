// Times the workbench from a gesture to the frame that shows its run, on the gallery's small models.
// `BLOCKTREE` must name an optimised build. It prints the median and the worst, in milliseconds.

import { readFileSync } from "node:fs";
import { test } from "node:test";
import { project } from "./browser.js";
import { open } from "./served.js";

const MODELS = [
  "thermostat",
  "dc_motor",
  "bouncing_ball",
  "cart_pole",
  "clutch",
  "guard",
  "lorenz",
];
const GESTURES = 20;

/** Runs in the page. Moves the first slider to and fro, and keeps each value if `isKept`. */
async function timeGestures({ count, isKept }) {
  const slider = document.querySelector('#params [type="range"]:not([hidden])');
  const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const timeOf = async (gesture) => {
    const before = document.body.dataset.run;
    const isDone = () =>
      ![before, ""].includes(document.body.dataset.run) && document.body.ariaBusy === "false";
    const started = performance.now();
    await new Promise((done) => {
      const observer = new MutationObserver(() => isDone() && done(observer.disconnect()));
      observer.observe(document.body, { attributes: true });
      gesture();
    });
    await frame();
    const time = performance.now() - started;
    await new Promise((done) => setTimeout(done, 100));
    return time;
  };
  const times = [];
  for (let at = 0; at < count; at++) {
    const moved = await timeOf(() => {
      slider.stepUp(at % 2 ? -1 : 1);
      slider.dispatchEvent(new Event("input"));
    });
    const keep = () => slider.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
    times.push(isKept ? await timeOf(keep) : moved);
  }
  return times.sort((a, b) => a - b);
}

for (const name of process.env.MODELS?.split(",") ?? MODELS) {
  test(name, async () => {
    const { page } = await open({ "m.yaml": readFileSync(project(`models/${name}.yaml`)) });
    await page.waitForSelector('body[data-run="1"]');
    const cells = [];
    for (const isKept of [false, true]) {
      const times = await page.evaluate(timeGestures, { count: GESTURES, isKept });
      cells.push(`${times[GESTURES / 2].toFixed(0)} (${times.at(-1).toFixed(0)})`);
    }
    console.log(`| \`${name}\` | ${cells.join(" | ")} |`);
  });
}
