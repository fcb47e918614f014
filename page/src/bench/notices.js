// What stands in the way: errors and warnings, an FMU that waits, and a save that has failed.

import { chooseCard } from "page/bench/diagram-edits.js";
import { wordsOf } from "page/bench/inspector.js";
import { holderOf } from "page/bench/marks.js";
import { bench, choose, problems, retrace, tell } from "page/bench/model.js";
import { ask } from "page/bench/server.js";
import { show } from "page/bench/tree.js";
import { run } from "page/data.js";
import { button, byId, choice, make, prose, whenChanged } from "page/dom.js";
import { follow } from "page/state.js";

/** @param {import("page/bench/server.js").Problem} problem */
function goTo({ address }) {
  const item = holderOf(bench.drawn.tree.items, address);
  const card = holderOf(bench.drawn.diagram.cards, address);
  if (item) show(item);
  else if (card) chooseCard(card);
  else if (address)
    choose({
      address: { ...address, path: address.path.slice(0, address.path[0] === "solver" ? 1 : 2) },
    });
}

function showProblems() {
  const { document: told, obstacle } = bench;
  const items = problems().map((problem) => {
    const place = problem.line ? make("small", "", ` ${problem.line}`) : "";
    const item = choice(() => goTo(problem), ...prose(wordsOf(problem)), place);
    item.className = problem.is_warning ? "warning" : "error";
    return item;
  });
  const fmus = obstacle?.revision === told?.revision ? (obstacle?.fmus ?? []) : [];
  if (fmus.length) {
    const text = `This model runs the code of ${fmus.join(" and ")}, which can do all that you can. `;
    items.unshift(
      make(
        "li",
        "warning",
        text,
        button("Load it and run", () => ask("loadFmus").catch(tell)),
      ),
    );
  }
  const hasFailed = problems().some((problem) => !problem.is_warning) || fmus.length > 0;
  const isStale = hasFailed && run.serial > 0 && run.serial !== obstacle?.serial;
  if (isStale) items.push(make("li", "help", "The last good run is shown."));
  document.body.classList.toggle("stale", isStale);
  byId("problems").replaceChildren(...items);
  byId("problems-pane").hidden = items.length === 0;
}

/** @param {import("page/bench/server.js").UnsavedText} unsaved */
function download({ name, text }) {
  const href = `data:text/plain;charset=utf-8,${encodeURIComponent(text)}`;
  return Object.assign(make("a", "", `Download ${name}`), { href, download: name });
}

function showSaving() {
  if (!bench.document) return;
  const { saveFailure, unsaved, displaced, canUndo, canRedo } = bench.document;
  const lines = [];
  if (saveFailure) {
    const again = button("Try again", () => ask("saveAgain").catch(tell));
    const text = `Not saved: ${saveFailure}. Your changes are kept here.`;
    lines.push(make("p", "", text, again, ...unsaved.map(download)));
  }
  if (displaced.length) {
    const forget = button("Discard", () => ask("forgetDisplaced").catch(tell));
    const text =
      "The file was changed elsewhere while your changes were unsaved. It is shown as it is now.";
    lines.push(make("p", "", text, ...displaced.map(download), forget));
  }
  lines.forEach((line) => (line.role = "alert"));
  byId("saving").replaceChildren(...lines);
  byId("saving").hidden = lines.length === 0;
  byId("undo").ariaDisabled = String(!canUndo);
  byId("redo").ariaDisabled = String(!canRedo);
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const key = event.key.toLowerCase();
  if (!(event.ctrlKey || event.metaKey) || !["z", "y"].includes(key)) return;
  // Text that is being typed has an undo of its own.
  if (
    event.target instanceof Element &&
    event.target.matches(".dirty, .on-trial > input, dialog *, #find")
  )
    return;
  event.preventDefault();
  retrace(key === "y" || event.shiftKey ? "redo" : "undo");
}

export function start() {
  byId("undo").onclick = () => retrace("undo");
  byId("redo").onclick = () => retrace("redo");
  addEventListener("keydown", onKey);
  follow(whenChanged(() => [bench.document, bench.obstacle, run.serial], showProblems));
  follow(whenChanged(() => [bench.document], showSaving));
}
