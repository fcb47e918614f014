// The variables, signals and params, with their values. A click on a name shows its formula.

import { MODEL, run } from "page/data.js";
import { byId, make, setText, whenChanged } from "page/dom.js";
import { follow, reading, state, update } from "page/state.js";

/**
 * @typedef {import("page/data.js").Who} Who
 * @typedef {import("page/data.js").Named} Named
 */

const HEADINGS = { variable: "Blackboard", signal: "Signals", param: "Params" };

/** The elements that show a value. @type {{element: Element, who: Who, named: Named}[]} */
let readings = [];
/** The names whose formulas are shown. @type {Set<string>} */
const opened = new Set();

/**
 * @param {Who} who
 * @param {Named} named
 */
function line(who, named) {
  const element = make("span", "value");
  element.dataset.name = named.name;
  readings.push({ element, who, named });
  const summary = make("summary", "", named.name, element);
  const details = make("details", "", summary, make("pre", "formula", named.source));
  details.open = opened.has(named.name);
  details.ontoggle = () => (details.open ? opened.add(named.name) : opened.delete(named.name));
  return details;
}

/**
 * @param {Who} who
 * @param {string} [owner] Whose they are, if that is not plain.
 */
function sections(who, owner) {
  return Object.entries(HEADINGS).flatMap(([section, heading]) => {
    const own = run.casts[who.cast].values.filter((named) => named.section === section);
    if (own.length === 0) return [];
    const title = make("h2", "", owner ? `${owner} ${heading.toLowerCase()}` : heading);
    return [make("div", section, title, ...own.map((named) => line(who, named)))];
  });
}

function build() {
  readings = [];
  byId("board").replaceChildren(...sections(state.who));
  if (state.who.cast !== MODEL.cast) byId("board").append(...sections(MODEL, "The model's"));
  byId("board-pane").hidden = readings.length === 0;
}

function showValues() {
  for (const { element, who, named } of readings) {
    const { shown, full } = reading(who, named.elements);
    setText(element, shown);
    element.setAttribute("title", full);
  }
}

export function start() {
  follow(whenChanged(() => [run.serial, state.who], build));
  follow(showValues);
  const inFull = /** @type {HTMLInputElement} */ (byId("in-full"));
  inFull.onchange = () => {
    document.body.classList.toggle("in-full", inFull.checked);
    update({ isInFull: inFull.checked });
  };
}
