// A run that the clock paces, and the controls of its variables.

import { bench, tell } from "page/bench/model.js";
import { Refused, ask } from "page/bench/server.js";
import { MODEL, run, track } from "page/data.js";
import { button, byId, make, setText, whenChanged } from "page/dom.js";
import { follow, state } from "page/state.js";
import { textsOf } from "page/text.js";
import { pause } from "page/transport.js";

/**
 * @typedef {import("page/data.js").Named} Named
 * @typedef {import("page/data.js").Who} Who
 */

const SPEEDS = [0, 0.01, 0.1, 0.5, 1, 2, 10, 100, 1000];

const speed = /** @type {HTMLSelectElement} */ (byId("live-speed"));
/** Each shows one variable's latest value. @type {(() => void)[]} */
let showers = [];

const isLive = () =>
  Boolean(bench.about?.isPaced) &&
  !run.isFinished &&
  bench.about?.revision === bench.document?.revision;

/** @param {unknown} steering */
const steer = (steering) => ask("steer", { steering }).catch(tell);

/**
 * @param {string} text Numbers or symbols, in brackets or not.
 * @param {Named} named
 */
function valuesIn(text, { name, elements }) {
  const words = text.split(/[\s,[\]]+/).filter(Boolean);
  const values = words.map((word) =>
    elements[0].isSymbol ? run.symbols.indexOf(word) : Number(word),
  );
  const fits = values.every(
    (value) => Number.isFinite(value) && (value >= 0 || !elements[0].isSymbol),
  );
  if (fits && values.length === elements.length) return values;
  const what = elements[0].isSymbol ? `of the symbols ${run.symbols.join(" ")}` : "number";
  tell(
    new Refused({ message: `\`${name}\` takes one ${what} for each of its elements`, hint: null }),
  );
}

/**
 * @param {Who} who
 * @param {Named} named
 */
function control(who, named) {
  const { name: group, agents } = run.casts[who.cast];
  const name = group ? `${group}.${named.name}` : named.name;
  /** @param {number[] | undefined} values */
  const set = (values) => values && steer({ set: { name, agent: agents[who.agent], values } });
  const latest = () => track(who, named.elements[0].feed).at(run.lastRow);

  const field = Object.assign(make("input", ""), { ariaLabel: `Set ${name}`, autocomplete: "off" });
  let isTyping = false;
  field.oninput = () => (isTyping = true);
  field.onchange = () => set(valuesIn(field.value, named))?.then(() => (isTyping = false));
  field.onblur = () => (isTyping = false);
  const toggle = button("", () => set([latest() ? 0 : 1]), { role: "switch", ariaLabel: name });
  toggle.hidden = named.elements.length > 1 || named.elements[0].isSymbol;
  showers.push(() => {
    const { full } = textsOf(who, named.elements, run.lastRow, Infinity);
    if (!isTyping && field.value !== full) field.value = full;
    toggle.ariaChecked = String(latest() !== 0);
  });
  return make("div", "variable", make("span", "", name), toggle, field);
}

function build() {
  byId("live-pane").hidden = !isLive();
  setText(byId("run-live"), isLive() ? "Stop" : "Run live");
  showers = [];
  if (!isLive()) return;
  // A command would be back at its first value before the tree could read it.
  const commands = bench.drawn.lists.commands.map(({ name }) => name.split(".").at(-1));
  const controls = (state.who.cast ? [MODEL, state.who] : [MODEL]).flatMap((who) =>
    run.casts[who.cast].values
      .filter(
        ({ section, name, elements }) =>
          section === "variable" && elements.length && !commands.includes(name),
      )
      .map((named) => control(who, named)),
  );
  const none = make("p", "help", "This model has no variables to set.");
  byId("live-variables").replaceChildren(...(controls.length ? controls : [none]));
}

export function start() {
  for (const rate of SPEEDS)
    speed.add(new Option(rate ? `${rate}×` : "paused", String(rate), false, rate === 1));
  speed.onchange = () => steer({ speed: Number(speed.value) });
  byId("run-live").onclick = () => {
    pause();
    if (isLive()) return steer("stop");
    if (speed.value === "0") speed.value = "1";
    ask("runLive", { speed: Number(speed.value) }).catch(tell);
  };
  follow(whenChanged(() => [run.serial, isLive(), state.who], build));
  follow(
    whenChanged(
      () => [run, showers],
      () => showers.forEach((show) => show()),
    ),
  );
}
