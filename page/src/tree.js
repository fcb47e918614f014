// The tree as an outline, with each node's statuses over time beside it.

import { Scale, bands } from "page/chart.js";
import { OUTCOME_SPAN, keptRow, run, statusAt, track } from "page/data.js";
import { byId, make, onKeys, pen, reveal, setText, whenChanged } from "page/dom.js";
import { placeCursor, undoZoomOnDoubleClick } from "page/plots/zoom.js";
import { cast, follow, reading, state, update, view } from "page/state.js";

const ROW_HEIGHT = 22;
const COLOURS = ["transparent", "#56b4e9", "#008a60", "#f0a070", "#22262b", "#c4bbd9"];

const tree = byId("tree");
const canvas = /** @type {HTMLCanvasElement} */ (byId("strips").firstElementChild);
const cursor = byId("strips").appendChild(make("div", "cursor"));
/** @type {{row: HTMLElement, value: HTMLElement}[]} */
let entries = [];
/** The numbers of the nodes that are not folded away. @type {number[]} */
let unfolded = [];

const nodes = () => cast().nodes;
const rowScale = () => new Scale(view(), [0, canvas.clientWidth]);

function applyFolds() {
  let foldedAt = Infinity;
  unfolded = [];
  nodes().forEach(({ depth }, at) => {
    const { row } = entries[at];
    row.hidden = depth > foldedAt;
    if (row.hidden) return;
    foldedAt = row.ariaExpanded === "false" ? depth : Infinity;
    unfolded.push(at);
  });
  byId("tree-pane").style.setProperty("--rows", String(unfolded.length));
}

/**
 * @param {import("page/data.js").TreeNode} node
 * @param {number} at
 */
function entry({ name, kind, detail, nature, depth }, at) {
  const [fold, value] = [make("button", "fold"), make("span", "value")];
  const label = make(
    "span",
    "label",
    make("b", "", name ?? ""),
    ` ${kind} `,
    kind ? make("small", "", detail) : detail,
  );
  const row = make("div", `row ${nature}`, fold, make("span", "dot"), label, value);
  Object.assign(row, { role: "treeitem", ariaLevel: depth + 1, tabIndex: at ? -1 : 0 });
  label.title = label.textContent.trim();
  row.style.setProperty("--depth", String(depth));
  Object.assign(fold, {
    disabled: !(nodes()[at + 1]?.depth > depth),
    ariaLabel: "Fold",
    tabIndex: -1,
  });
  if (!fold.disabled) row.ariaExpanded = "true";
  fold.onclick = (event) => {
    event.stopPropagation();
    row.ariaExpanded = String(row.ariaExpanded === "false");
    applyFolds();
    update();
  };
  row.onclick = (event) => {
    const pixel = event.clientX - canvas.getBoundingClientRect().left;
    update(pixel >= 0 ? { node: at, row: rowScale().value(pixel) } : { node: at });
  };
  row.onkeydown = (event) => {
    /** @param {number} way */
    const move = (way) => entries[unfolded[unfolded.indexOf(at) + way]]?.row.focus();
    onKeys(event, {
      Enter: () => update({ node: at }),
      ArrowUp: () => move(-1),
      ArrowDown: () => move(1),
      f: () => fold.click(),
    });
  };
  row.onfocus = () => entries.forEach((entry) => (entry.row.tabIndex = entry.row === row ? 0 : -1));
  return { row, value };
}

function build() {
  entries = nodes().map(entry);
  tree.replaceChildren();
  entries.forEach(({ row }) => tree.append(row));
  const deepest = nodes().reduce((deepest, { depth }) => Math.max(deepest, depth), 1);
  tree.style.setProperty("--deepest", String(deepest));
  const key = run.statuses.slice(1).map((status) => {
    const entry = make("i", "", status);
    entry.dataset.status = status;
    return entry;
  });
  byId("tree-key").replaceChildren(...key);
  applyFolds();
}

function light() {
  nodes().forEach((node, at) => {
    const { row, value } = entries[at];
    const statuses = track(state.who, node.status);
    const status = statusAt(state.who, node, state.row);
    if (row.dataset.status !== status) row.dataset.status = status;
    if ((row.ariaSelected === "true") !== (at === state.node))
      row.ariaSelected = String(at === state.node);
    // In a thinned run, a value from before the latest change of status would contradict it.
    const isStale = statuses.rows[statuses.indexAt(state.row)] > keptRow(state.row);
    const { shown, full } = reading(state.who, isStale ? [] : node.value);
    setText(value, shown);
    if (value.title !== full) value.title = full;
  });
}

/** Only the rows that are scrolled into sight are drawn. */
function drawStrips() {
  const { context, height } = pen(canvas);
  const first = Math.floor(tree.scrollTop / ROW_HEIGHT);
  unfolded.slice(first, first + height / ROW_HEIGHT + 2).forEach((node, at) => {
    const top = (first + at) * ROW_HEIGHT - tree.scrollTop + 5;
    context.fillStyle = "#0000000a";
    context.fillRect(0, top, canvas.clientWidth, ROW_HEIGHT - 10);
    bands(track(state.who, nodes()[node].status), rowScale(), (code, left, width, stripe) => {
      // An end after which the node started again is the news of its tick.
      context.fillStyle = COLOURS[Math.floor(code / OUTCOME_SPAN) || code];
      if (stripe) context.fillRect(left, top + 3 * (stripe - 1), width, 3);
      else context.fillRect(left, top, width, ROW_HEIGHT - 10);
    });
  });
}

export function start() {
  tree.onscroll = drawStrips;
  undoZoomOnDoubleClick(tree, (event) => event.clientX >= canvas.getBoundingClientRect().left);
  follow(whenChanged(() => [run.serial, state.who.cast], build));
  // The pane of a node takes room from the tree.
  follow(
    whenChanged(
      () => [state.node],
      () => state.node >= 0 && reveal(tree, entries[state.node].row),
    ),
  );
  follow(
    whenChanged(
      () => [run, state.who, state.zoom, unfolded, canvas.clientWidth, canvas.clientHeight],
      drawStrips,
    ),
  );
  follow(() => {
    const { name, agents } = cast();
    setText(
      byId("tree-heading"),
      name === null ? "Tree" : `Tree of ${name}[${agents[state.who.agent]}]`,
    );
    placeCursor(cursor, rowScale(), state.row);
    light();
  });
}
