// Makes each gesture of the workbench, and holds the file and the page against what it should do.

import assert from "node:assert/strict";
import { appendFileSync, chmodSync, readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { assertAccessible, middleOf, project, spyOnCanvases, swipe } from "./browser.js";
import { eventually, open } from "./served.js";

const RAMP = `solver: {dt: 1, until: 10}
params:
  slope: 2  # per second
signals:
  y: slope * t
expect:
  - always: y < 25
`;

const STEPS = `solver: {dt: 1, until: 9}
tree:
  sequence:
    # First of all.
    - wait: 1
    - wait: 2
    - selector:
        - t > 5
`;

test("a newcomer builds a plant and its tree from an empty file", async () => {
  const bench = await open({ "m.yaml": "" });
  assert.ok(await bench.page.isHidden("#problems-pane"));
  await bench.button("Add a variable or a command");
  await bench.answer("Add what", "command");
  await bench.answer("Name it", "heater");
  await bench.button("Add", "#diagram-tools");
  await bench.answer("Add a block", "integrator");
  await bench.answer("Name its signal", "temp");
  await bench.fill("initial", "15");
  await bench.drag(bench.card("heater"), await bench.across(bench.card("temp"), 0.5));
  await bench.has(/integrator\(heater/);

  await bench.button("Add", "#tree-tools");
  await bench.answer("Start the tree", "sequence");
  await bench.button("Add", "#tree-tools");
  await bench.answer("Add to sequence", "temp < 19");
  await bench.button("Add", "#tree-tools");
  await bench.answer("Add after", "action");
  await bench.fill("assignments", "heater: 1");
  await bench.fill("until", "temp > 21");
  await bench.button("Add a check");
  await bench.answer("Add a check", "finally");
  await bench.answer("Add a check", "abs(temp - 21) < 0.02");
  await bench.has(`commands:
  heater: 0
signals:
  temp: integrator(heater, initial=15)
tree:
  sequence:
    - temp < 19
    - action: {heater: 1}
      until: temp > 21
expect:
  - finally: abs(temp - 21) < 0.02
`);
  await bench.shows("#checks", /^✓/);
});

test("a slider tries a value over a ghost, until it is kept or reset", async () => {
  const bench = await open({ "m.yaml": RAMP });
  await bench.endsWith("y", 20);
  await bench.page.fill('[aria-label="Slider of slope"]', "3");
  await bench.endsWith("y", 30);
  await bench.shows("#checks", /✗.*passed before/);
  const { lines } = await (await spyOnCanvases())(".plot canvas");
  const rise = (line) => line[0][1] - line.at(-1)[1];
  assert.ok(Math.abs(rise(lines[0]) / rise(lines[1]) - 2 / 3) < 1e-6);
  assert.equal(bench.text, RAMP);

  await bench.button("Reset slope");
  await bench.endsWith("y", 20);
  await bench.page.fill('input[aria-label="slope"]', "1.5");
  await bench.endsWith("y", 15);
  await bench.button("Keep slope");
  await bench.has(RAMP.replace("slope: 2", "slope: 1.5"));
  await bench.button("Undo");
  await bench.has(RAMP);
  await bench.press("ControlOrMeta+Shift+z");
  await bench.has(/slope: 1.5/);
});

test("a long run streams in, and the next change cancels it", async () => {
  const bench = await open({
    "m.yaml": "params: {end: 1e12}\nsolver: {dt: 1, until: end}\nsignals: {y: t}\n",
  });
  const rows = () => bench.page.evaluate(async () => (await import("page/data.js")).run.lastRow);
  await eventually(async () => assert.ok((await rows()) > 0));
  const first = await rows();
  await eventually(async () => assert.ok((await rows()) > first));
  await bench.page.fill('input[aria-label="end"]', "7");
  await bench.endsWith("y", 7);
});

test("an error is shown at its node, and the last good run stays", async () => {
  const bench = await open({ "m.yaml": `${RAMP}tree:\n  sequence:\n    - y > 3\n    - wait: 1\n` });
  await bench.endsWith("y", 20);
  await bench.choose(bench.node("wait 1"));
  await bench.fill("seconds", "slop");
  await bench.shows("#inspector .field .error:not(:empty)", /slop.*slope/);
  assert.equal(await bench.node("wait slop").getAttribute("data-problem"), "error");
  await bench.shows("#problems", /m.yaml:11\s+The last good run/);
  await bench.endsWith("y", 20);
  await assertAccessible();

  await bench.field("seconds").press("Backspace");
  await bench.page.getByRole("option", { name: /^slope/ }).waitFor();
  await bench.press("ArrowDown", "Enter", "Enter");
  await bench.has(/wait: slope/);
  assert.ok(await bench.page.isHidden("#problems-pane"));
});

test("a fault of the run is shown at its signal", async () => {
  const bench = await open({ "m.yaml": "solver: {dt: 1}\nsignals:\n  x: t\n  y: sqrt(3 - x)\n" });
  await eventually(async () =>
    assert.equal(await bench.card("y").getAttribute("data-problem"), "error"),
  );
  await bench.shows("#problems", /t = 4/);
});

test("a change from another editor appears, and is not undone", async () => {
  const bench = await open({ "m.yaml": RAMP });
  await bench.page.fill('input[aria-label="slope"]', "3");
  await bench.press("Enter");
  await bench.has(/slope: 3/);
  const theirs = RAMP.replace("slope: 2", "slope: 4");
  writeFileSync(bench.path, theirs);
  await bench.endsWith("y", 40);
  assert.equal(await bench.page.inputValue('input[aria-label="slope"]'), "4");
  await bench.press("ControlOrMeta+z");
  assert.equal(bench.text, theirs);
  writeFileSync(bench.path, "signals: [\n");
  await bench.shows("#problems", /last good run/);
  assert.ok(await bench.card("y").isVisible());
});

test("a gesture that another editor overtakes is not made", async () => {
  const bench = await open({ "m.yaml": STEPS });
  const theirs = STEPS.replace("    # First", "    - wait: 7\n    # First");
  const target = await bench.across(bench.node("selector"), 0.5);
  await bench.drag(bench.node("wait 2"), async () => {
    writeFileSync(bench.path, theirs);
    await bench.page.waitForSelector("body[aria-busy=true]");
    return target;
  });
  await bench.shows("#toast", /changed elsewhere/);
  assert.equal(bench.text, theirs);
});

test("a save that fails is shown, and can be made again", async () => {
  const bench = await open({ "m.yaml": RAMP });
  chmodSync(bench.path, 0o444);
  await bench.choose(bench.card("y"));
  await bench.fill("formula", "5 * t");
  await bench.shows("#saving", /Not saved.*read-only/s);
  await bench.endsWith("y", 50);
  assert.equal(bench.text, RAMP);
  chmodSync(bench.path, 0o644);
  await bench.button("Try again");
  await bench.has(RAMP.replace("slope * t", "5 * t"));
});

test("a tree is coloured by the cursor, and a node tells why", async () => {
  const bench = await open({ "m.yaml": STEPS });
  await bench.page.waitForSelector('body[data-run="1"]');
  await bench.page.fill("#scrub", "1");
  const status = (label) => bench.node(label).getAttribute("data-status");
  assert.deepEqual(await Promise.all(["wait 1", "wait 2", "t > 5"].map(status)), [
    "success",
    "running",
    "idle",
  ]);
  await bench.choose(bench.node("wait 2"));
  await bench.page.locator("#why button", { hasText: "wait 1" }).click();
  await bench.shows("#inspector-title", /wait 1/);
  await bench.page.check("#outline");
  assert.equal(await bench.page.textContent('#tree [aria-selected="true"] .label'), " wait 1");
  await assertAccessible();
});

test("a node is dragged with its comment, by mouse and by finger", async () => {
  const bench = await open({ "m.yaml": STEPS });
  await bench.drag(bench.node("wait 1"), await bench.across(bench.node("wait 2"), 0.9));
  await bench.has(/- wait: 2\n {4}# First of all.\n {4}- wait: 1\n/);
  await swipe(
    await bench.across(bench.node("wait 1"), 0.5),
    await bench.across(bench.node("selector"), 0.5),
  );
  await bench.has(/- t > 5\n {8}# First of all.\n {8}- wait: 1\n$/);

  // A finger on any other node pans.
  const from = await bench.across(bench.node("wait 2"), 0.5);
  await swipe(from, { x: from.x + 60, y: from.y });
  assert.equal(Math.round((await bench.across(bench.node("wait 2"), 0.5)).x - from.x), 60);
  await bench.press("ControlOrMeta+z", "ControlOrMeta+z");
  await bench.has(STEPS);
});

test("the keys alone wrap, unwrap, move, add, extract and delete", async () => {
  const bench = await open({ "m.yaml": STEPS });
  await bench.node("sequence").focus();
  await bench.press("ArrowDown", "ArrowRight", "w");
  await bench.answer("Wrap wait 2", "timeout");
  await bench.page.keyboard.insertText("4");
  await bench.press("Enter");
  await bench.has(/- timeout: 4\n {6}do:\s+\{?wait: 2/);
  await bench.press("Escape", "u");
  await bench.has(STEPS);
  await bench.press("Shift+ArrowRight");
  await bench.has(/t > 5\n {4}- wait: 2\n$/);
  await bench.press("m");
  await bench.answer("Move wait 2", "selector");
  await bench.has(/t > 5\n {8}- wait: 2\n$/);
  await bench.press("b");
  await bench.answer("Add before", "t > 7");
  await bench.has(/t > 5\n {8}- t > 7\n {8}- wait: 2\n$/);
  await bench.press("Escape", "Delete", "x");
  await bench.answer("Make it a define", "late");
  await bench.has(/define:\n {2}late:\n {4}node:\n {6}selector:\n {8}- t > 5\n {8}- wait: 2\n/);
});

test("a machine gets states and transitions, and loses them", async () => {
  const bench = await open({ "m.yaml": "solver: {dt: 1, until: 5}\n" });
  await bench.button("Add", "#tree-tools");
  await bench.answer("Start the tree", "machine");
  await bench.button("Add", "#tree-tools");
  await bench.answer("Add to machine", "wait");
  await bench.answer("Name the state", "rest");
  await bench.has(/ {2}machine:\n {4}idle: \{action: \{\}\}\n {4}rest: \{wait: 1\}\n/);
  const state = (name) => bench.page.locator('#drawing [data-mark$="state"]', { hasText: name });
  await bench.drag(state("idle"), await bench.across(state("rest"), 0.5));
  await bench.answer("Go from idle to rest", "when");
  await bench.answer("Go to rest when", "t > max(1, 2)");
  await bench.has(/transitions:\n {4}- \{from: idle, to: rest, when: "t > max\(1, 2\)"\}/);
  await bench.fill("when", "t > 3");
  await bench.has(/when: "?t > 3"?\}/);

  await bench.choose(state("rest"));
  await bench.press("t");
  await bench.answer("From rest to", "idle");
  await bench.answer("Go from rest to idle", "success");
  await bench.has(/\{from: rest, to: idle, after: success\}/);
  await bench.choose(state("rest"));
  await bench.fill("state", "nap");
  await bench.has(/to: nap.*\n.*from: nap/);
  await bench.button("Start here");
  await bench.has(/initial: nap/);
  await bench.choose(state("nap"));
  await bench.button("Delete", "#tree-tools");
  await bench.has(/\ntree:\n {2}machine:\n {4}idle: \{action: \{\}\}\n {2}initial: idle\n$/);
  assert.ok(await bench.page.isHidden("#problems-pane"));
});

const XML = `<root BTCPP_format="4">
  <BehaviorTree ID="Main">
    <Sequence>
      <!-- Out we go. -->
      <Drive to="door"/>
      <Knock/>
    </Sequence>
  </BehaviorTree>
</root>
`;

test("an XML tree runs on mocks, and is edited as a model is", async () => {
  const bench = await open({ "t.xml": XML });
  const drive = bench.page.locator('#drawing [data-label^="Drive"]');
  await eventually(async () => assert.equal(await drive.getAttribute("data-status"), "running"));
  await bench.choose(drive);
  await bench.fill("to", "gate & yard");
  await bench.button("Wrap", "#tree-tools");
  await bench.answer("Wrap Drive", "Inverter");
  await bench.choose(bench.node("Knock"));
  await bench.press("a");
  await bench.answer("Add after Knock", "Wave");
  await bench.drag(bench.node("Wave"), await bench.across(bench.node("Knock"), 0.1));
  await bench.has(/<Wave\/>\s+<Knock\/>/);
  await bench.choose(bench.node("Knock"));
  await bench.press("Delete");
  await bench.has(
    /<Inverter>\s+(<!--.*\s+)?<Drive to="gate &amp; yard"\/>\s+<\/Inverter>\n {6}<Wave\/>\n {4}<\/Seq/,
  );
  assert.match(bench.text, /Out we go/);
  assert.ok(await bench.page.isHidden("#problems-pane"));
});

test("a tree of 400 nodes is folded, searched and zoomed", async () => {
  const group = (at) => ({
    name: `group${at}`,
    sequence: Array.from({ length: 19 }, (_, leaf) => ({ wait: 100 * at + leaf })),
  });
  const tree = { selector: Array.from({ length: 20 }, (_, at) => group(at)) };
  const bench = await open({ "m.json": JSON.stringify({ solver: { until: 0.1 }, tree }) });
  const drawn = () => bench.page.locator('#drawing [role="treeitem"]').count();
  assert.equal(await drawn(), 21);
  await bench.page.fill("#find", "wait 1907");
  await bench.press("Enter");
  assert.equal(await drawn(), 21 + 19);
  const [box, found] = await Promise.all(
    [bench.page.locator("#drawing"), bench.node("wait 1907")].map((part) => part.boundingBox()),
  );
  assert.ok(found.x > box.x && found.x + found.width < box.x + box.width);
  await bench.button("Zoom in on the tree");
  assert.ok((await bench.node("wait 1907").boundingBox()).width > 1.4 * found.width);
  await bench.button("All", "#tree-pane");
  await bench.node("group19: sequence").locator(".folder").dispatchEvent("click");
  await eventually(async () => assert.equal(await drawn(), 21));
  await bench.node("selector").focus();
  await bench.press("*");
  assert.equal(await drawn(), 401);
});

const BLOCKS = `signals:
  a: sin(t)
  b: gain(a, k=0.5)
  c: pid(b)  # the controller
`;

test("a signal is dragged to any input, and an algebraic loop turns red", async () => {
  const bench = await open({ "m.yaml": BLOCKS });
  const inlet = (name) => () => middleOf(bench.page.locator(".inlets li", { hasText: name }));
  await bench.drag(bench.card("a"), await bench.across(bench.card("c"), 0.5), inlet(/^ki/));
  await bench.has(/pid\(b, ki=a\) {2}# the controller/);
  assert.equal(await bench.page.locator("#diagram .looped").count(), 0);
  await swipe(
    await middleOf(bench.card("c").locator(".outlet")),
    await bench.across(bench.card("b"), 0.5),
  );
  await bench.has(/gain\(c, k=0.5\)/);
  assert.equal(await bench.page.locator("#diagram .looped").count(), 2);
  await bench.card("a").focus();
  await bench.press("c");
  await bench.answer("Connect a to", "b");
  await bench.answer("Which input", "input");
  await bench.has(/gain\(a, k=0.5\)/);
});

test("a signal is plotted, renamed, looked into and deleted", async () => {
  const bench = await open({ "m.yaml": BLOCKS });
  await bench.choose(bench.card("b"));
  await bench.shows("#picked h2", /^b/);
  await bench.fill("name", "error");
  await bench.has(BLOCKS.replace("b:", "error:").replace("(b)", "(error)"));
  await bench.button("Keep its plot");
  await bench.has(/plots:\n {2}- \[error\]\n$/);
  await bench.choose(bench.card("c"));
  await bench.button("Look inside");
  await bench.card("kp").waitFor();
  await bench.button("‹ c");
  await bench.choose(bench.card("c"));
  await bench.press("Delete");
  await eventually(() => assert.doesNotMatch(bench.text, /pid/));
});

test("the solver, a param and a check are edited in the inspector", async () => {
  const bench = await open({ "m.yaml": RAMP });
  await bench.button("Edit the solver");
  await bench.fill("until", "4");
  await bench.endsWith("y", 8);
  await bench.page.click("#checks button");
  await bench.fill("from", "2");
  await bench.button("Add a param");
  await bench.answer("Add a param", "offset");
  await bench.has(/offset: 1\n/);
  await bench.button("Delete", "#inspector");
  await bench.has(`${RAMP.replace("until: 10", "until: 4")}    from: 2\n`);
});

test("a live run goes by the clock, and hears an emergency stop", async () => {
  const bench = await open({
    "m.yaml": `solver: {until: 60}
variables: {stop: 0}
commands: {speed: 0}
signals: {x: integrator(speed)}
tree: {guard: not stop, do: {name: drive, action: {speed: 1}}}
`,
  });
  const started = Date.now();
  await bench.button("Run live");
  await bench.shows("#time", /^t = 0\.[2-9]/);
  const drive = bench.page.locator('#drawing [data-label^="drive"]');
  assert.equal(await drive.getAttribute("data-status"), "running");
  await bench.page.getByRole("switch", { name: "stop" }).click();
  await eventually(async () => assert.equal(await drive.getAttribute("data-status"), "idle"));
  await assertAccessible();
  await bench.button("Stop");
  await bench.shows("#run-live", /Run live/);
  const x = Number(await bench.page.getAttribute('#board [data-name="x"]', "title"));
  assert.ok(0.2 <= x && x <= (Date.now() - started) / 1000, String(x));
});

test("a half window has the controls beside the drawings, and its dialogs are accessible", async () => {
  const bench = await open({ "m.yaml": readFileSync(project("models/guard.yaml")) });
  await bench.page.setViewportSize({ width: 683, height: 768 });
  await bench.node("mind: machine").waitFor();
  await bench.page.waitForFunction(() => document.documentElement.scrollWidth <= 683);
  assert.ok((await bench.page.locator('[aria-label="Slider of range"]').boundingBox()).y < 768);
  await bench.node("mind: machine").focus();
  await bench.press("a");
  await bench.page.waitForSelector("dialog[open]");
  await assertAccessible();
});

test("a new tag in a model's XML gets a define, and both are undone together", async () => {
  const model = "define:\n  Drive: {node: 1}\n  Knock: {node: 1}\ntree: {xml: t.xml}\n";
  const bench = await open({ "m.yaml": model, "t.xml": XML });
  await bench.choose(bench.node("Knock"));
  await bench.press("a");
  await bench.answer("Add after Knock", "Wave");
  await bench.has(/Wave:\s+\{?node: \{wait: 1\}/);
  assert.ok(await bench.node("Wave").isVisible());
  await bench.button("Undo");
  await bench.has(model);
  assert.equal(readFileSync(bench.path.replace("m.yaml", "t.xml"), "utf8"), XML);
});

test("a new block moves no other one against its neighbours", async () => {
  const bench = await open({ "m.yaml": readFileSync(project("models/dc_motor.yaml")) });
  const places = () =>
    bench.page.$$eval("#diagram [data-label] > rect", (all) => {
      const boxes = all.slice(0, 5).map((rect) => rect.getBBox());
      return boxes.map(({ x, y }) => [Math.round(x - boxes[0].x), Math.round(y - boxes[0].y)]);
    });
  const before = await places();
  await bench.button("Add", "#diagram-tools");
  await bench.answer("Add a block", "2 * speed");
  await bench.answer("Name its signal", "twice");
  await bench.card("twice").waitFor();
  const moves = (await places()).map(([x, y], at) =>
    Math.hypot(x - before[at][0], y - before[at][1]),
  );
  assert.ok(Math.max(...moves) < 40, String(moves));
});

/** A log of BehaviorTree.CPP's `FileLogger2`: its head, or changes as [seconds, uid, status]. */
function logHead(xml) {
  const head = Buffer.alloc(5);
  head.writeUInt8(1);
  head.writeUInt32LE(xml.length, 1);
  return Buffer.concat([
    Buffer.from("BTCPP4-FileLogger2"),
    head,
    Buffer.from(xml),
    Buffer.alloc(8),
  ]);
}

function logChanges(...changes) {
  const bytes = Buffer.alloc(9 * changes.length);
  changes.forEach(([seconds, uid, status], at) => {
    bytes.writeUIntLE(Math.round(seconds * 1e6), 9 * at, 6);
    bytes.writeUInt16LE(uid, 9 * at + 6);
    bytes.writeUInt8(["idle", "running", "success", "failure"].indexOf(status), 9 * at + 8);
  });
  return bytes;
}

test("a robot's log shows what the robot did, and is followed as it grows", async () => {
  const head = logHead(`<root BTCPP_format="4"><BehaviorTree ID="Main"><ReactiveSequence _uid="1">
    <Inverter _uid="2"><IsHit _uid="3"/></Inverter><Drive _uid="4"/></ReactiveSequence></BehaviorTree></root>`);
  const look = (t, hit, inverted) => [
    ...[
      [t, 2, "running"],
      [t, 3, hit],
      [t, 3, "idle"],
      [t, 2, inverted],
    ],
  ];
  const clear = (t) => look(t, "failure", "success");
  const start = logChanges(
    ...[[5, 1, "running"], ...clear(5), [5, 4, "running"], [5, 2, "idle"]],
    ...[5.1, 5.2].flatMap((t) => [...clear(t), [t, 2, "idle"]]),
  );
  const bench = await open({ "run.btlog": Buffer.concat([head, start]) });
  const statuses = () =>
    Promise.all(["IsHit", "Drive"].map((label) => bench.node(label).getAttribute("data-status")));
  await eventually(async () => assert.deepEqual(await statuses(), ["failure", "running"]));

  const end = [
    [5.3, 2, "idle"],
    [5.3, 4, "idle"],
    [5.3, 1, "failure"],
    [5.3, 1, "idle"],
  ];
  appendFileSync(bench.path, logChanges(...look(5.3, "success", "failure"), ...end));
  await bench.shows("#time", /^t = 0.3 /);
  assert.deepEqual(await statuses(), ["success", "halted"]);
  await bench.choose(bench.node("Drive"));
  await bench.shows("#node", /Why halted at t = 0.3\s+IsHit — success/);
  await bench.press("Delete");
  assert.ok(await bench.node("Drive").isVisible());
});
