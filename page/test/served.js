// Starts `blocktree open` on files of its own, and does what a user would on its page.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { afterEach } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { blocktree, folder, middleOf, visit } from "./browser.js";

const servers = [];
afterEach(() => servers.splice(0).forEach((server) => server.kill()));

/** Tries an assertion until it holds, for ten seconds at most. */
export async function eventually(check) {
  const deadline = Date.now() + 10_000;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(15);
    }
  }
}

class Bench {
  constructor(page, path) {
    this.page = page;
    this.path = path;
  }

  get text() {
    return readFileSync(this.path, "utf8");
  }

  /** Waits until the page has the answers to all that it has asked. */
  idle() {
    return this.page.waitForSelector("body[aria-busy=false]");
  }

  /** Waits until the file has this text, or fits this pattern. */
  async has(text) {
    await eventually(() => (text instanceof RegExp ? assert.match : assert.equal)(this.text, text));
    await this.idle();
  }

  shows(selector, pattern) {
    return eventually(async () => assert.match(await this.page.innerText(selector), pattern));
  }

  /** Waits until a signal or a variable has this value on the last row. */
  endsWith(name, value) {
    return eventually(async () => {
      const last = await this.page.evaluate(async (name) => {
        const { MODEL, run, track } = await import("page/data.js");
        const named = run.casts[0].values.find((value) => value.name === name);
        return run.isFinished && track(MODEL, named.elements[0].feed).at(run.lastRow);
      }, name);
      assert.equal(last, value);
    });
  }

  node(label) {
    return this.page.locator(`#drawing [data-label="${label}"]`);
  }

  card(name) {
    return this.page.locator(`#diagram [data-label^="${name}"]`);
  }

  async choose(part) {
    await part.locator("rect").click({ force: true });
    await this.idle();
  }

  async press(...keys) {
    for (const key of keys) {
      await this.page.keyboard.press(key);
      await this.idle();
    }
  }

  button(name, within = "body") {
    return this.page.locator(within).getByRole("button", { name, exact: true }).click();
  }

  /** Types into the dialog of this title, and presses Enter. */
  async answer(title, text) {
    await this.page.locator("dialog[open] h2", { hasText: title }).waitFor();
    await this.page.keyboard.insertText(text);
    await this.press("Enter");
  }

  field(label) {
    return this.page.locator("#inspector").getByLabel(label, { exact: true });
  }

  async fill(label, text) {
    await this.field(label).fill(text);
    await this.press("Enter");
  }

  /** A point on a part of a drawing, this far across it. */
  async across(part, share) {
    const { x, y, width, height } = await part.locator("rect").boundingBox();
    return { x: x + share * width, y: y + height / 2 };
  }

  /** Drags with the mouse from a part to each of some points in turn, which may be given late. */
  async drag(part, ...points) {
    const { mouse } = this.page;
    const { x, y } = await middleOf(part.locator("rect"));
    await mouse.move(x, y);
    await mouse.down();
    for (const point of points) {
      const { x, y } = typeof point === "function" ? await point() : point;
      await mouse.move(x, y, { steps: 2 });
    }
    await mouse.up();
  }
}

/** Opens the first of some files, which are given by their names. */
export async function open(files, ...flags) {
  const own = mkdtempSync(join(folder, "bench-"));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(own, name), text);
  const path = join(own, Object.keys(files)[0]);
  const server = spawn(blocktree, ["open", path, "--no-browser", ...flags]);
  servers.push(server);
  const [address] = await once(createInterface(server.stdout), "line");
  return new Bench(await visit(address), path);
}
