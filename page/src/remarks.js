// What a run has to tell: its failures, verdicts, results and warnings, and what its trees said.

import { ghost, run } from "page/data.js";
import { byId, choice, make, whenChanged } from "page/dom.js";
import { follow, state, update } from "page/state.js";

/** @param {string} text An error or a warning, as the command line prints it. */
function message(text) {
  const [first, ...rest] = text.split("\n");
  // The lines wrap here, so an underline would point at nothing.
  const lines = rest.filter((line) => /[^\s|^]/.test(line)).map((line) => line.trim());
  return [first.replace(/^error: /, ""), make("pre", "", lines.join("\n"))];
}

/**
 * @param {string} id
 * @param {HTMLElement[]} items
 */
function fill(id, items) {
  byId(`${id}-pane`).hidden = items.length === 0;
  byId(id).replaceChildren(...items);
}

/** @param {string | false | undefined} text What the ghost had in its place. */
const before = (text) => (text ? make("small", "", ` ${text}`) : "");

/**
 * The sign of a verdict, and what tells if the ghost had the other one.
 * @param {{text: string, hasPassed: boolean}} check
 */
export function markOf({ text, hasPassed }) {
  const word = hasPassed ? "passed" : "failed";
  const mark = make("b", word, hasPassed ? "✓ " : "✗ ");
  const hasTurned = ghost?.checks.some((old) => old.text === text && old.hasPassed !== hasPassed);
  const change = hasTurned && (hasPassed ? "failed before" : "passed before");
  return [Object.assign(mark, { role: "img", ariaLabel: word }), before(change)];
}

function verdicts() {
  const checks = run.checks.map((check) => {
    const [mark, change] = markOf(check);
    return make("li", "check", mark, make("code", "", check.text), change);
  });
  const results = run.results.map(([name, value]) => {
    const old = ghost?.results.find((result) => result[0] === name)?.[1];
    const change = old && old !== value && `was ${old}`;
    return make("li", "", `${name} = `, make("span", "value", value), before(change));
  });
  const warnings = run.warnings.map((text) => make("li", "warning", ...message(text)));
  return [...checks, ...results, ...warnings];
}

function showEnding() {
  const failures = run.failures.map(({ row, text }) =>
    choice(() => update({ row }), ...message(text)),
  );
  fill("failures", failures);
  fill("verdicts", verdicts());
}

function showSaid() {
  const said = run.lines.map(({ row, text }) => choice(() => update({ row }), text));
  fill("said", said);
}

const latestLine = () => run.lines.findLastIndex(({ row }) => row <= state.row);

function markSaid() {
  const list = byId("said");
  const items = /** @type {HTMLElement[]} */ ([...list.children]);
  const now = latestLine();
  items.forEach((item, at) => item.classList.toggle("later", at > now));
  if (items.length) list.scrollTop = (items[now]?.offsetTop ?? 0) - list.clientHeight / 2;
}

export function start() {
  follow(whenChanged(() => [run.serial, run.isFinished], showEnding));
  follow(whenChanged(() => [run.serial, run.lines.length], showSaid));
  follow(whenChanged(() => [run.serial, run.lines.length, latestLine()], markSaid));
}
