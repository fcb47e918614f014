// A slider and a field for each param. They try a value, until it is kept.

import { bench, change, choose, tell } from "page/bench/model.js";
import { ask } from "page/bench/server.js";
import { MODEL, run, track } from "page/data.js";
import { Parts, arrange, button, byId, make, onKeys, whenChanged } from "page/dom.js";
import { follow, state, update } from "page/state.js";

/** @typedef {import("page/bench/server.js").Entry} Entry */

/** The next value waits this many milliseconds at most for the run of the one before. */
const PATIENCE = 250;

/** The text of each param that is on trial. @type {Record<string, string>} */
let trials = {};
let isSending = false;
let hasNews = false;
/** Is told of the serial of each run that is shown or has failed. @type {(serial: number) => void} */
let onRun = () => {};
let latestSerial = 0;

/** @param {number} serial */
export function noteRun(serial) {
  latestSerial = serial;
  onRun(serial);
}

/** @param {Record<string, string>} told What the server has on trial. */
export function noteTrials(told) {
  if (isSending) return;
  trials = told;
  update();
}

/** A slider moves faster than a model runs. If each move cancelled a run, none would be seen. */
async function sendTrials() {
  hasNews = true;
  if (isSending) return;
  isSending = true;
  while (hasNews) {
    hasNews = false;
    const serial = await ask("try", { trials }).then((answer) => answer.serial, tell);
    await new Promise((done) => {
      onRun = (shown) => shown >= serial && done(null);
      onRun(latestSerial);
      setTimeout(done, PATIENCE);
    });
  }
  isSending = false;
}

/**
 * @param {string} name
 * @param {string | null} text `null` ends the trial.
 */
function forTrial(name, text) {
  const others = Object.entries(trials).filter(([other]) => other !== name);
  trials = Object.fromEntries(text === null ? others : [...others, [name, text]]);
}

/**
 * A param's number in the run, if it has just one.
 * @param {Entry} entry
 */
function numberInRun({ name }) {
  const [own, inner] = name.split(".");
  const who = inner ? state.who : MODEL;
  const named = run.casts[who.cast].values.find((value) => value.name === (inner ?? own));
  if (named?.elements.length !== 1 || named.elements[0].isSymbol) return NaN;
  return track(who, named.elements[0].feed).at(0);
}

/**
 * A range with the value in its middle, and steps that give round numbers.
 * @type {(value: number, isWhole: boolean) => {min: number, max: number, step: number}}
 */
function rangeAround(value, isWhole) {
  if (value === 0) return isWhole ? { min: 0, max: 10, step: 1 } : { min: -1, max: 1, step: 0.01 };
  const fine = 10 ** (Math.floor(Math.log10(Math.abs(value) / 2.5)) - 1);
  const step = Number((isWhole ? Math.max(fine, 1) : fine).toPrecision(1));
  const far = Number((Math.ceil((2 * Math.abs(value)) / step) * step).toPrecision(12));
  return value > 0 ? { min: 0, max: far, step } : { min: -far, max: 0, step };
}

class Row {
  /** Its value is on the way into the file. */
  isKeeping = false;
  field = make("input", "");
  slider = Object.assign(make("input", ""), { type: "range" });

  /** @param {Entry} entry */
  constructor(entry) {
    const { name } = entry;
    this.entry = entry;
    /** The number that the file has. */
    this.kept = NaN;
    Object.assign(this.field, { ariaLabel: name, spellcheck: false, autocomplete: "off" });
    this.slider.ariaLabel = `Slider of ${name}`;
    const label = button(name, () => choose({ address: this.entry.address }), {
      className: "plain",
    });
    const keep = button("Keep", () => this.keep(), {
      ariaLabel: `Keep ${name}`,
      className: "primary",
    });
    const reset = button("↺", () => this.reset(), {
      ariaLabel: `Reset ${name}`,
      title: "Reset (Escape)",
    });
    this.buttons = make("span", "buttons", keep, reset);
    this.element = make("div", "param", label, this.field, this.slider, this.buttons);

    this.slider.oninput = () => this.tryOut(String(Number(this.slider.value)));
    // Half a formula is not worth a run.
    this.field.oninput = () => {
      if (this.field.value.trim() && Number.isFinite(Number(this.field.value)))
        this.tryOut(this.field.value);
    };
    this.field.onchange = () => this.tryOut(this.field.value);
    for (const input of [this.field, this.slider])
      input.onkeydown = (event) =>
        onKeys(event, { Enter: () => this.keep(), Escape: () => this.reset() });
  }

  /** @param {string} typed */
  tryOut(typed) {
    const text = typed.trim();
    const trial = text === "" || text === this.entry.text ? null : text;
    if (this.isKeeping || trial === (trials[this.entry.name] ?? null)) return;
    forTrial(this.entry.name, trial);
    sendTrials();
    this.show(this.entry);
  }

  reset() {
    this.field.value = this.entry.text;
    this.tryOut("");
  }

  keep() {
    const { name, setting, text } = this.entry;
    const value = this.field.value.trim();
    if (!value || value === text) return;
    if (this.buttons.contains(document.activeElement)) this.field.focus();
    forTrial(name, null);
    const edit = { edit: "set", at: setting, value };
    this.isKeeping = true;
    change([edit], { chooses: false, kept: [name] })
      .catch(tell)
      .finally(() => {
        this.isKeeping = false;
        this.show(this.entry);
      });
  }

  /** @param {Entry} entry */
  show(entry) {
    const hasNewText = entry.text !== this.entry.text;
    this.entry = entry;
    if (this.isKeeping) return;
    const trial = trials[entry.name];
    const text = trial ?? entry.text;
    if (document.activeElement !== this.field || hasNewText) this.field.value = text;
    this.element.classList.toggle("on-trial", trial !== undefined);
    if (Number.isFinite(Number(entry.text))) this.kept = Number(entry.text);
    else if (!bench.about?.isTrial) this.kept = numberInRun(entry);
    this.slider.hidden = !Number.isFinite(this.kept);
    if (this.slider.hidden) return;
    Object.assign(this.slider, rangeAround(this.kept, entry.isWhole));
    this.slider.value = String(Number.isFinite(Number(text)) ? Number(text) : numberInRun(entry));
  }
}

/** @type {Parts<Row>} */
const rows = new Parts();

function show() {
  rows.newRound();
  const elements = bench.drawn.lists.params.map((entry) => {
    const row = rows.get(entry.name, () => new Row(entry));
    row.show(entry);
    return row.element;
  });
  arrange(byId("params"), elements);
}

export function start() {
  follow(whenChanged(() => [bench.drawn, trials, run.serial], show));
}
