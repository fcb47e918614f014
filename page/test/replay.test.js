// Drives pages that blocktree wrote, and holds them against the CSV files.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { assertAccessible, blocktree, folder, isFirefox, middleOf } from "./browser.js";
import { spyOnCanvases, swipe, visit } from "./browser.js";

function csv(name) {
  const [header, ...rows] = readFileSync(join(folder, name), "utf8")
    .trim()
    .split("\n")
    .map((line) => line.split(","));
  return rows.map((row) => Object.fromEntries(header.map((column, at) => [column, row[at]])));
}

async function open(model, ...flags) {
  writeFileSync(join(folder, "m.json"), JSON.stringify(model));
  execFileSync(blocktree, ["run", "m.json", "--html", "--no-plots", "--out", ".", ...flags], {
    cwd: folder,
    stdio: "pipe",
  });
  return visit(pathToFileURL(join(folder, "m.html")).href);
}

const scrub = (page, row) => page.fill("#scrub", String(row));
const row = async (page) => Number(await page.inputValue("#scrub"));
const node = (page, name) => page.locator(".row", { has: page.locator("b", { hasText: name }) });
const status = (page, name) => node(page, name).getAttribute("data-status");
const value = (page, name) => page.getAttribute(`#board [data-name="${name}"]`, "title");

const thermostat = {
  solver: { dt: 0.5, until: 200 },
  commands: { heater: 0 },
  signals: { temp: "integrator((5 - temp) / 100 + 0.3 * heater, initial=15)" },
  tree: {
    sequence: [
      { name: "gap", adder: [19, { name: "minus", negator: "temp" }] },
      { name: "cold", value: "temp < 19" },
      { say: "on at {temp}" },
      { name: "heat", action: { heater: 1 }, until: "temp > 21" },
    ],
  },
  plots: [["temp"], ["heater"]],
  expect: [{ always: "temp < 20.5" }],
};

test("values and statuses are those of the CSV", async () => {
  const [page, rows, seen] = [await open(thermostat), csv("m.csv"), new Set()];
  const done = rows.findIndex((one) => one.heat === "1");
  for (const at of [0, 37, done - 1, done, done + 1, 400]) {
    await scrub(page, at);
    assert.match(await page.textContent("#time"), new RegExp(`^t = ${rows[at].t} `));
    assert.equal(await value(page, "temp"), rows[at].temp);
    for (const name of ["gap", "minus"]) {
      assert.equal(await node(page, name).locator(".value").getAttribute("title"), rows[at][name]);
    }
    const heat = rows[at]["heat.running"] === "1" ? "running" : at === done ? "success" : "idle";
    assert.equal(await status(page, "heat"), heat);
    seen.add(heat);
  }
  assert.equal(seen.size, 3);
  await scrub(page, done + 1);
  assert.equal(await status(page, "cold"), "failure");
});

test("keys and buttons step and play", async () => {
  const page = await open(thermostat);
  for (const key of ["ArrowRight", "Shift+ArrowRight", "ArrowLeft"]) await page.keyboard.press(key);
  await page.click("#forward");
  assert.equal(await row(page), 11);
  await page.keyboard.press("Space");
  await page.waitForFunction(() => document.getElementById("scrub").value > 14);
  await page.click("#play");
  assert.equal(await page.textContent("#play"), "Play");
  await page.keyboard.press("End");
  assert.equal(await row(page), 400);
  await page.keyboard.press("+");
  const zoom = await page.evaluate(async () => (await import("page/state.js")).state.zoom);
  assert.deepEqual(zoom.map(Math.round), [133, 400]);
});

test("a node shows its source and history, and a subtree folds", async () => {
  const page = await open(thermostat);
  await node(page, "heat").locator(".label").click();
  assert.match(await page.textContent("#node-source"), /temp > 21/);
  await page.locator('#node-history [data-status="success"]').first().click();
  assert.equal(
    await row(page),
    csv("m.csv").findIndex((one) => one.heat === "1"),
  );
  await node(page, "gap").locator(".fold").click();
  assert.deepEqual(
    await Promise.all(["minus", "cold"].map((name) => node(page, name).isVisible())),
    [false, true],
  );
});

test("a failed check is marked, and plots share their zoom and cursor", async () => {
  const page = await open(thermostat);
  await page.click("#marks button");
  assert.equal(
    await row(page),
    csv("m.csv").findIndex((one) => one.temp >= 20.5),
  );
  assert.match(await page.textContent("#said"), /^t = 0: on at 15/);
  const cursors = () =>
    page.$$eval(".plot .cursor", (all) => all.map((one) => parseFloat(one.style.left)));
  const [before, { x, y, width }] = [
    await cursors(),
    await page.locator(".area").first().boundingBox(),
  ];
  await page.mouse.move(x + 62, y + 30);
  await page.mouse.down();
  await page.mouse.move(x + 62 + (width - 76) / 2, y + 30);
  await page.mouse.up();
  const [first, second] = await cursors();
  assert.equal(first, second);
  assert.ok(Math.abs((first - 62) / (before[0] - 62) - 2) < 0.05);
});

test("users' text stays text", async () => {
  const title = "</script><script>window.hit = 1</script><!-- <b>&amp; $& ü";
  const page = await open({
    title,
    signals: { a: "'</text><i>'", b: "a == a" },
    tree: { once: { say: title } },
  });
  assert.deepEqual([await page.title(), await page.textContent("h1")], [title, title]);
  assert.equal(await page.textContent("#said"), `t = 0: ${title}`);
  assert.equal(await page.textContent('#diagram [data-name="a"]'), "</text><i>");
  assert.equal(await page.evaluate(() => window.hit), undefined);
});

test("a long run is thinned, but for a status that lasts one row", async () => {
  const model = {
    solver: { dt: 1, until: 300000 },
    signals: { x: "t" },
    tree: { name: "blip", value: "row == 123457" },
  };
  const page = await open(model, "--every", "1000");
  assert.match(await page.textContent("#notices"), /thinned: values are kept for one row in 8/);
  await scrub(page, 123456);
  assert.deepEqual([await status(page, "blip"), await value(page, "x")], ["failure", "123456"]);
  await page.click("#forward");
  assert.deepEqual([await row(page), await status(page, "blip")], [123457, "success"]);
  assert.match(await page.textContent("#time"), /with the values of row 123456$/);
});

test("a thinned run keeps the rows around a failure", async () => {
  const page = await open({
    solver: { dt: 1, until: 300000 },
    signals: { x: "t" },
    expect: [{ always: "x != 123457" }],
  });
  await page.click("#failures button");
  assert.equal(await value(page, "x"), "123457");
  await page.click("#back");
  await page.click("#back");
  assert.equal(await value(page, "x"), "123455");
  assert.doesNotMatch(await page.textContent("#time"), /values of row/);
});

async function why(page, name, at) {
  await scrub(page, at);
  await node(page, name).locator(".label").click();
  return `${await page.textContent("#why-heading")}\n${await page.textContent("#why")}`;
}

test("a change of state tells its transition, with the values that it read", async () => {
  const page = await open({
    solver: { dt: 1, until: 10 },
    params: { range: 6 },
    signals: { gap: "10 - t" },
    tree: {
      initial: "patrol",
      machine: { patrol: { wait: 99 }, chase: { wait: 99 } },
      transitions: [{ from: "patrol", to: "chase", when: "gap < range" }],
    },
  });
  assert.equal(await value(page, "range"), "6");
  assert.match(await why(page, "chase", 2), /not been reached/);
  for (const state of ["chase", "patrol"]) {
    const told = await why(page, state, 5);
    assert.match(told, /at t = 5\n.*patrol → chase.*gap < range is 1, where gap = 5, range = 6/);
  }
});

test("a reason has the value that was read, not the one that the row ends with", async () => {
  const spend = { sequence: ["coins > 2", { name: "buy", set: { coins: 0 } }] };
  const page = await open({
    solver: { dt: 1, until: 5 },
    variables: { coins: 0 },
    tree: { selector: [spend, { set: { coins: "coins + 1" } }] },
  });
  assert.match(await why(page, "buy", 3), /coins > 2 is 1, where coins = 3/);
  assert.equal(await value(page, "coins"), "0");
});

test("every element of a long vector can be read, and so can a crowd's signals", async () => {
  const ants = { count: 60, signals: { pos: "[id, 0]", third: "(id + 1) / 3" }, record: [] };
  const page = await open({ signals: { v: "[i + t for i in range(40)]" }, agents: { ants } });
  await page.check("#in-full");
  assert.match(await page.textContent('#board [data-name="v"]'), /, 38, 39\]$/);
  await page.selectOption("#cast", { label: "ants" });
  assert.equal(await value(page, "third"), String(1 / 3));
});

test("the diagram can take the whole window, and a phone does not scroll sideways", async () => {
  const page = await open(thermostat);
  await page.check("#enlarge");
  assert.ok((await page.locator("#diagram").boundingBox()).height > 600);
  await page.uncheck("#enlarge");
  await page.setViewportSize({ width: 390, height: 800 });
  await page.waitForFunction(() => document.documentElement.scrollWidth <= 390);
});

test("a click on one of 1,000 agents shows its own tree", async () => {
  const ants = {
    count: 1000,
    // The last is in the middle of the ring that the others make.
    signals: { pos: "(id < 999) * [cos(id + t), sin(id + t)]" },
    tree: { selector: [{ name: "late", value: "row > id" }, { wait: 0 }] },
    record: [],
  };
  const page = await open({ agents: { ants } });
  assert.ok(await page.isHidden("#notices"));
  await scrub(page, 500);
  assert.equal(await status(page, "late"), "success");
  const { width, height } = await page.locator("#world").boundingBox();
  await page.click("#world", { position: { x: (62 + width - 14) / 2, y: (height - 18) / 2 } });
  assert.equal(await page.textContent("#tree-heading"), "Tree of ants[999]");
  assert.equal(await status(page, "late"), "failure");
});

test("a value that is rounded or cut says so, and can be read in full", async () => {
  const page = await open({ signals: { x: "1 + 1e-9", v: "[1, 2, 3, 4] + 0 * x" } });
  assert.equal(await page.textContent('#board [data-name="x"]'), "≈1");
  assert.equal(await page.textContent('#diagram [data-name="v"]'), "[1, 2, …]");
  await page.check("#in-full");
  assert.equal(await page.textContent('#board [data-name="x"]'), "1.000000001");
});

test("whole numbers keep their digits, a matrix its rows, and a legend can be in full", async () => {
  const signals = { p: 101325.65, n: 123457, m: "[[1, 2, 3], [4, 5, 6]]" };
  const page = await open({ signals, plots: [["p"]] });
  assert.deepEqual(await page.locator("#board .value").allTextContents(), [
    "≈101326",
    "123457",
    "[[1, 2, 3], [4, 5, 6]]",
  ]);
  await page.check("#in-full");
  assert.equal(await page.textContent(".plot .key b"), "101325.65");
});

test("a thinned plot keeps a spike, and its slider keeps its width", async () => {
  const page = await open({
    solver: { dt: 1, until: 300000 },
    signals: { y: "5 * (row == 100001)" },
    tree: { name: "hit", value: "y > 1" },
    plots: [["y"]],
  });
  const drawn = await page.evaluate(async () => {
    const { run } = await import("page/data.js");
    return [100000, 100001, 100008].map((at) =>
      run.tracks.get(run.panels[0].curves[0].peaks).at(at),
    );
  });
  assert.deepEqual(drawn, [0, 5, 0]);
  const before = await page.locator("#scrub").boundingBox();
  await scrub(page, 100001);
  assert.deepEqual(await page.locator("#scrub").boundingBox(), before);
  assert.equal(await node(page, "hit").locator(".value").textContent(), "");
});

test("the keys reach a node, whose reasons give the formula of a signal", async () => {
  const page = await open({
    solver: { dt: 1, until: 9 },
    signals: { late: "t > 4" },
    tree: { sequence: ["late", { wait: 9 }] },
    expect: [{ never: "late" }],
  });
  assert.match(await page.textContent("#failures"), /where late = 1/);
  await scrub(page, 6);
  await page.locator(".row").first().focus();
  for (const key of ["ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  assert.match(await page.textContent("#why"), /late is 1.*late: "?t > 4/);
});

const line = {
  solver: { dt: 1, until: 10 },
  signals: { x: "t", y: "t" },
  tree: { wait: 3 },
  plots: [["x"], { x: "x", y: "y" }],
};
const skip = isFirefox ? "Firefox's driver sends two single clicks" : false;

test("a double click keeps the time", { skip }, async () => {
  const page = await open(line);
  await scrub(page, 2);
  await page.locator(".area").first().dblclick();
  assert.equal(await row(page), 2);
  const { x, y } = await page.locator("#strips").boundingBox();
  await page.mouse.dblclick(x + 100, y + 10);
  assert.equal(await row(page), 2);
});

test("a click on a curve finds its row", async () => {
  const page = await open(line);
  const { width, height } = await page.locator(".phase .area").boundingBox();
  await page.click(".phase .area", {
    position: { x: (62 + width - 14) / 2, y: (height - 31) / 2 },
  });
  assert.equal(await row(page), 5);
});

const walkers = {
  solver: { dt: 1, until: 10 },
  agents: {
    walkers: {
      count: 3,
      active: "id > 0 or t < 5",
      signals: { pos: "[id, t * id]" },
      tree: { wait: 2 },
    },
  },
};

/** Types as a user does, since Firefox's driver cannot fill a number field. */
async function lookAt(page, agent) {
  await page.click("#agent", { position: { x: 8, y: 8 } });
  for (const key of ["ControlOrMeta+a", String(agent), "Enter"]) await page.keyboard.press(key);
  assert.equal(await page.textContent("#tree-heading"), `Tree of walkers[${agent}]`);
}

test("the world zooms and follows an agent, and tells of one that is not active", async () => {
  const page = await open(walkers);
  await scrub(page, 7);
  assert.ok(await page.isVisible("#inactive"));
  await lookAt(page, 2);
  await page.check("#follow");
  await page.press("#world", "+");
  await page.uncheck("#follow");
  await lookAt(page, 1);
  const { width, height } = await page.locator("#world").boundingBox();
  await page.click("#world", { position: { x: (62 + width - 14) / 2, y: (height - 18) / 2 } });
  assert.equal(await page.textContent("#tree-heading"), "Tree of walkers[2]");
});

test("axe finds no fault of accessibility", async () => {
  for (const model of [thermostat, walkers]) {
    const page = await open(model);
    await page.locator(".row .label").first().click();
    await assertAccessible();
  }
});

test("a plot has the axes, the labels and the data of the picture", async () => {
  writeFileSync(join(folder, "seen.csv"), "t,y\n1,10\n2,100\n3,1000\n");
  const panel = { y: "y", log: "y", y_range: [1, 1e4], x_range: [1, 4], data: "seen.csv" };
  await open({
    solver: { dt: 1, until: 9 },
    signals: { y: "10 ^ t" },
    plots: [{ ...panel, x_label: "time (s)", y_label: "cells" }],
  });
  const { texts, lines, dots } = await (await spyOnCanvases())(".plot canvas");
  const at = (wanted) => texts.find(({ text }) => text === wanted);
  assert.ok(at("time (s)") && at("cells") && !at("5.5") && !at("100000"));
  assert.equal(dots, 3);
  // On a log axis the curve is straight, and each row is at its decade's tick.
  ["10", "100", "1000"].forEach((decade, row) => {
    assert.ok(Math.abs(lines[0][row][1] - at(decade).y) < 0.01);
  });
  assert.equal(lines[0][0][0], 62);
});

test("a curve has gaps for NaN, and steps for what is held", async () => {
  await open({
    solver: { dt: 1, until: 8 },
    signals: { x: "abs(t - 4) - 1.5", held: "hold(t, period=4)" },
    plots: [["sqrt(x)"], ["held"]],
  });
  const drawn = await spyOnCanvases();
  assert.equal((await drawn(".plot:first-child canvas")).lines.length, 2);
  const [steps] = (await drawn(".plot:last-child canvas")).lines;
  assert.ok(steps.slice(1).every(([x, y], at) => x === steps[at][0] || y === steps[at][1]));
});

test("the last tick is whole, and a plot keeps its height as its legend changes", async () => {
  const page = await open({
    solver: { dt: 1e4, until: 4e5 },
    signals: { v: "[-i * t / 7e13 for i in range(9)]" },
    plots: [["v"]],
  });
  const before = await page.locator(".area").boundingBox();
  const { texts } = await (await spyOnCanvases())(".plot canvas");
  const last = texts.find(({ text }) => text === "400000");
  assert.ok(last.x + last.width / 2 <= before.width);
  await scrub(page, 33);
  assert.deepEqual(await page.locator(".area").boundingBox(), before);
  await page.check("#in-full");
  assert.equal((await page.locator(".area").boundingBox()).height, before.height);
});

test("a density panel is there, and so is a `trace` check that fails", async () => {
  writeFileSync(join(folder, "want.csv"), "t,x\n0,0\n1,1\n2,5\n3,3\n");
  const page = await open({
    solver: { dt: 1, until: 3 },
    signals: { x: "t" },
    agents: { ants: { count: 2, signals: { pos: "[0.1, 0.1]" } } },
    plots: [{ density: ["ants"] }],
    expect: [{ trace: "want.csv" }, { always: "x < 9" }],
  });
  // Two agents in a cell of a quarter of a square metre.
  assert.equal(await page.textContent(".density h2"), "mean density, per m²248");
  await page.click("#marks button");
  assert.equal(await row(page), 2);
  assert.match(await page.textContent("#failures"), /differs from want.csv/);
  assert.match(await page.textContent("#verdicts"), /✗.*want.csv.*✓.*x < 9/);
});

const ticks = (until, tree, more) => open({ solver: { dt: 1, until }, tree, ...more });

test("a formula is that of the name that was read, and no namesake's", async () => {
  const page = await ticks(
    9,
    { name: "go", value: "move_to([3, 0])" },
    {
      commands: { velocity: [0, 0] },
      signals: { pos: "integrator(velocity)", gap: "42 + t" },
    },
  );
  const told = await why(page, "go", 3);
  assert.match(told, /Why success.*gap: norm\(target - pos\)/s);
  assert.doesNotMatch(told, /42/);
});

test("a goal is put down to what was read when it was spawned", async () => {
  const goal = { name: "job", wait: 2 };
  const page = await ticks(9, { sequence: ["t == 3", { spawn: goal }] });
  const told = await why(page, "job", 4);
  assert.match(told, /Why running at t = 4.*t == 3 is 1, where t = 3.*spawn — success at t = 3/s);
  assert.doesNotMatch(told, /is 0/);
});

test("a built-in define tells the user's own condition", async () => {
  const child = { name: "child", wait: 9 };
  for (const [tree, told] of [
    [{ substitute: "t > 2", by: child, do: { wait: 9 } }, /when: t > 2 is 1, where t = 3/],
    [{ daemon: "t > 2", do: child }, /when: t > 2 is 1, where t = 3/],
    [{ success_test: "late", do: child }, /condition: late is 1.*late: "?t > 2/],
  ]) {
    const page = await ticks(5, tree, { signals: { late: "t > 2" } });
    assert.match(await why(page, "child", 3), told);
    assert.doesNotMatch(await page.textContent("#why"), /!= 0|wait 9/);
  }
});

test("what follows from a node is not among its reasons", async () => {
  const steps = ["t >= 2", { set: { a: 1 } }, { name: "mine", say: "hi" }, "a == 1", { wait: 1 }];
  const page = await ticks(5, { sequence: steps }, { variables: { a: 0 } });
  const told = await why(page, "mine", 2);
  assert.match(told, /t >= 2 is 1/);
  assert.doesNotMatch(told, /a = 1|a == 1|wait/);
});

test("a halt is still explained on the tick after it", async () => {
  const page = await ticks(9, { guard: "t < 3", do: { name: "work", wait: 9 } });
  assert.match(await why(page, "work", 5), /Why halted at t = 3.*t < 3 is 0/s);
});

test("the history has each finish of a node that restarts at once, and says what it leaves out", async () => {
  const page = await ticks(600, { repeat: "forever", do: { name: "lap", wait: 2 } });
  assert.match(await why(page, "lap", 3), /Why success, then running at t = 2/);
  const history = () => page.locator("#node-history li").allTextContents();
  const first = await history();
  assert.deepEqual(first.slice(0, 2), ["t = 0: running", "t = 2: success, then running"]);
  assert.equal(first.at(-1), "… 101 later");
  await page.getByText("… 101 later").click();
  assert.equal((await history())[0], "… 100 earlier");
});

test("the keys show a formula, and keep their focus in the pane of a node and after it", async () => {
  const page = await open(thermostat);
  await page.press('summary:has([data-name="temp"])', "Enter");
  assert.match(await page.innerText("#board"), /integrator\(\(5 - temp\).*initial=15\)/);
  await node(page, "heat").press("Enter");
  await page.locator("#why button").first().press("Enter");
  assert.ok(await page.evaluate(() => document.activeElement.closest("#node") !== null));
  await page.press("#node-close", "Enter");
  assert.equal(await page.evaluate(() => document.activeElement.role), "treeitem");
});

test("in a narrow window, deep rows keep their labels and the time stays in sight", async () => {
  let tree = { name: "deepest", wait: 1 };
  for (let depth = 0; depth < 25; depth++) tree = { sequence: [tree] };
  const page = await ticks(5, tree, { signals: { x: "t" }, plots: [["x"], ["x"], ["x"]] });
  await page.setViewportSize({ width: 480, height: 600 });
  assert.ok((await node(page, "deepest").locator(".label").boundingBox()).width > 90);
  await page.evaluate(() => scrollTo(0, 500));
  assert.ok((await page.locator("#scrub").boundingBox()).y >= 0);
});

test("an enlarged diagram fits the window, and Escape closes it", async () => {
  const signals = { s0: "t" };
  for (let at = 1; at < 14; at++) signals[`s${at}`] = `s${at - 1} + 1`;
  const page = await open({ signals });
  await page.check("#enlarge");
  const last = await page.locator('#diagram [data-name="s13"]').boundingBox();
  assert.ok(last.x + last.width < 1366);
  await page.keyboard.press("Escape");
  assert.ok(!(await page.isChecked("#enlarge")));
});

test("playing, stepping and zooming leave Follow on, and a finger pans the world", async () => {
  const page = await open(walkers);
  await page.click("#follow");
  for (const key of ["Space", "Space"]) await page.keyboard.press(key);
  await scrub(page, 1);
  await page.press("#world", "ArrowRight");
  assert.equal(await row(page), 2);
  const wheel = { deltaY: -200, ctrlKey: true, clientX: 800, clientY: 200 };
  await page.$eval(
    "#world",
    (world, init) => world.dispatchEvent(new WheelEvent("wheel", init)),
    wheel,
  );
  assert.ok(await page.isChecked("#follow"));

  const drawn = await spyOnCanvases();
  const origin = async () => (await drawn("#world")).lines[0][0];
  const before = await origin();
  const from = await middleOf(page.locator("#world"));
  await swipe(from, { x: from.x, y: from.y + 80 });
  assert.ok(!(await page.isChecked("#follow")));
  assert.equal(Math.round((await origin())[1] - before[1]), 80);
});
