// What all tests of the page share. The browser is Chromium, or Firefox if `FIREFOX` names its program.

import assert from "node:assert/strict";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { after, afterEach } from "node:test";
import { fileURLToPath } from "node:url";
import axe from "axe-core";
import { chromium, firefox } from "playwright-core";

/** A path from the root of the project. */
export const project = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
export const blocktree = process.env.BLOCKTREE ?? project("target/debug/blocktree");
export const isFirefox = Boolean(process.env.FIREFOX);
export const folder = mkdtempSync(join(tmpdir(), "blocktree-"));

const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
const browser = await (isFirefox
  ? firefox.launch({ channel: "moz-firefox", executablePath: process.env.FIREFOX })
  : chromium.launch({ executablePath: process.env.CHROMIUM ?? onPath.find(existsSync) }));
// Firefox cannot be told to pretend these.
const PLAIN_MEDIA = { colorScheme: null, reducedMotion: null, forcedColors: null, contrast: null };
export const LAPTOP = { width: 1366, height: 768 };

/** One tab serves all tests, since a new one takes longer than most of them. */
const page = await browser.newPage({ viewport: LAPTOP, hasTouch: !isFirefox, ...PLAIN_MEDIA });
page.setDefaultTimeout(15_000);
let home = "";
const problems = [];
page.on("pageerror", (error) => problems.push(error.stack));
page.on("request", (request) => {
  const url = request.url();
  if (!url.startsWith(home) && !url.startsWith("data:")) problems.push(url);
});

afterEach(async () => {
  await page.goto("about:blank");
  await page.setViewportSize(LAPTOP);
  assert.deepEqual(problems.splice(0), []);
});
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

/** Loads a page, which may ask for nothing but what lies below its own address. */
export async function visit(address) {
  await page.goto("about:blank");
  home = address;
  await page.goto(address);
  await page.waitForSelector("body[data-ready]");
  return page;
}

export async function assertAccessible() {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => window.axe.run());
  assert.deepEqual(
    violations.map(({ id, nodes }) => `${id}: ${nodes.map(({ target }) => target)}`),
    [],
  );
}

/** The middle of an element, on the screen. */
export async function middleOf(locator) {
  const { x, y, width, height } = await locator.boundingBox();
  return { x: x + width / 2, y: y + height / 2 };
}

/**
 * Drags a finger. Chromium gets real touches, and so heeds `touch-action`. Firefox's driver has
 * none, so there the page gets the pointer events that they would cause.
 */
export async function swipe(from, to) {
  const between = { x: (from.x + to.x) / 2, y: (from.y + to.y) / 2 };
  if (isFirefox) {
    await page.evaluate(
      ([from, between, to]) => {
        const target = document.elementFromPoint(from.x, from.y);
        Element.prototype.setPointerCapture = () => {};
        const steps = { pointerdown: [from], pointermove: [between, to], pointerup: [to] };
        for (const [type, points] of Object.entries(steps)) {
          for (const { x: clientX, y: clientY } of points) {
            const init = {
              clientX,
              clientY,
              pointerType: "touch",
              bubbles: true,
              cancelable: true,
            };
            target.dispatchEvent(new PointerEvent(type, init));
          }
        }
      },
      [from, between, to],
    );
    return;
  }
  const session = await page.context().newCDPSession(page);
  const touch = (type, ...touchPoints) =>
    session.send("Input.dispatchTouchEvent", { type, touchPoints });
  await touch("touchStart", from);
  await touch("touchMove", between);
  await touch("touchMove", to);
  await touch("touchEnd");
  await session.detach();
}

/** From now on, notes the texts and the lines that are drawn on each canvas, as its `drawn`. */
export async function spyOnCanvases() {
  await page.evaluate(async () => {
    const pen = CanvasRenderingContext2D.prototype;
    const spy = (name, note) => {
      const real = pen[name];
      pen[name] = function (...given) {
        note(this, ...given);
        return real.apply(this, given);
      };
    };
    spy("scale", ({ canvas }) => (canvas.drawn = { texts: [], lines: [], dots: 0 }));
    spy("fillText", (pen, text, x, y) => {
      pen.canvas.drawn.texts.push({ text, x, y, width: pen.measureText(text).width });
    });
    spy("moveTo", (pen) => pen.canvas.drawn.lines.push([]));
    spy("lineTo", (pen, x, y) => pen.canvas.drawn.lines.at(-1).push([x, y]));
    spy("arc", (pen) => pen.canvas.drawn.dots++);
    const { update } = await import("page/state.js");
    update({ zoom: [0, 1] });
    update({ zoom: null });
  });
  return (selector) => page.$eval(selector, (canvas) => canvas.drawn);
}
