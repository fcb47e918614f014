// A field for each setting of what is chosen.

import { fillBar } from "page/bench/actions.js";
import { Field } from "page/bench/field.js";
import { holderOf } from "page/bench/marks.js";
import { bench, change, choose, inTurn, problems } from "page/bench/model.js";
import { isSame, isWithin, isXml } from "page/bench/server.js";
import { Parts, arrange, byId, make, onKeys, prose, setText, whenChanged } from "page/dom.js";
import { follow } from "page/state.js";

/**
 * @typedef {import("page/bench/server.js").Address} Address
 * @typedef {import("page/bench/server.js").Inspection} Inspection
 * @typedef {import("page/bench/server.js").Problem} Problem
 * @typedef {import("page/bench/server.js").Setting} Setting
 * @typedef {{label: string, address: Address, text: string, commit: (text: string) => Promise<unknown>,
 *   placeholder?: string, help?: string, isName?: boolean, isRare?: boolean}} Entry What a field shows.
 */

/** The sections whose keys are names that formulas read. */
const NAMED = ["params", "variables", "commands", "signals"];

const ASSIGNMENTS = "What it writes, as in `speed: 1`, or `a: 1, b: 2` for several.";

/** @type {Parts<Field>} */
const fields = new Parts();
/** Puts the focus on the choice, in its drawing. */
let goBack = () => {};

/** @param {Problem} problem */
export const wordsOf = ({ message, hint }) => (hint ? `${message}; ${hint}` : message);

/**
 * @param {Setting} setting
 * @param {Address} owner
 * @returns {Entry}
 */
function entryFor(setting, owner) {
  const { name, address, text } = setting;
  const help = name === "assignments" ? ASSIGNMENTS : setting.help;
  /** @param {string} value */
  const commit = (value) => {
    // A name that formulas may read takes them along.
    const isRenamed = name === "name" && text && value && !isXml(address);
    if (isRenamed)
      return change([{ edit: "rename", at: address, name: value }], { chooses: false });
    const edit = value ? { edit: "set", at: address, value } : { edit: "remove", at: address };
    return change([edit], { chooses: false });
  };
  const isRare = setting.is_option && text === null && !(name === "name" && isXml(owner));
  const placeholder = setting.default ?? (setting.is_required ? "needed" : "");
  return { label: name, address, text: text ?? "", commit, placeholder, help, isRare };
}

/**
 * @param {Inspection} inspection
 * @returns {Entry[]}
 */
function entriesOf({ address, source, settings }) {
  /** @type {Entry[]} */
  const entries = [];
  const state = bench.choice?.item?.state;
  const isEntry = NAMED.includes(String(address.path.at(-2)));
  if (state || isEntry) {
    entries.push({
      label: state ? "state" : "name",
      address,
      text: String(address.path.at(-1)),
      isName: true,
      commit: (name) => change([{ edit: "rename", at: address, name }]),
    });
  }
  const isValue = isEntry && address.path.at(-2) !== "signals";
  const isUseless = (/** @type {Setting} */ { name, is_option: isOption }) =>
    isOption && (isValue || (isEntry && name !== "restart"));
  const own = settings.filter((setting) => !setting.holds_children && !isUseless(setting));
  const isNode = !isXml(address) && settings.some((setting) => setting.is_option);
  if (isNode && !settings.some((setting) => setting.holds_children)) {
    entries.push({
      label: isValue ? "value" : "formula",
      address,
      text: source,
      isRare: own.some((setting) => !setting.is_option),
      commit: (value) => change([{ edit: "set", at: address, value }], { chooses: false }),
    });
  }
  return [...entries, ...own.map((setting) => entryFor(setting, address))];
}

/** The problems that are in the choice, and in no node below it. */
function ownProblems() {
  const { choice, drawn } = bench;
  return problems().filter(({ address }) => {
    const holder = holderOf(drawn.tree.items, address);
    return (
      isWithin(address, choice?.address) && (!holder || isSame(holder.address, choice?.address))
    );
  });
}

/**
 * Shows each problem under the field that it is in, and returns the others.
 * @param {Entry[]} entries
 */
function showFields(entries) {
  const inSight = entries.filter(({ isName, isRare }) => !isName && !isRare);
  const placed = ownProblems().map((problem) => ({
    problem,
    entry: holderOf(inSight, problem.address),
  }));
  fields.newRound();
  /** @param {Entry} entry */
  const elementFor = (entry) => {
    const field = fields.get(
      [entry.label, entry.address],
      () => new Field(entry.label, entry.commit),
    );
    field.commit = entry.commit;
    field.address = entry.isName ? null : entry.address;
    field.input.placeholder = entry.placeholder ?? "";
    field.element.classList.toggle("name", Boolean(entry.isName));
    field.help.replaceChildren(...prose(entry.help ?? ""));
    field.setSaved(entry.text);
    field.setErrors(
      placed.filter((it) => it.entry === entry).map(({ problem }) => wordsOf(problem)),
    );
    return field.element;
  };
  // A field that goes away must not write to an address that may be another node's by now.
  const commitsNothing = () => Promise.resolve();
  for (const field of fields.earlier.values()) field.commit = commitsNothing;
  const rare = entries.filter(({ isRare }) => isRare);
  arrange(byId("fields"), entries.filter(({ isRare }) => !isRare).map(elementFor));
  arrange(byId("option-fields"), rare.map(elementFor));
  byId("options").hidden = rare.length === 0;
  return placed.filter(({ entry }) => !entry).map(({ problem }) => problem);
}

function titleOf() {
  const { choice, inspection } = bench;
  const name = choice?.card?.name ?? choice?.item?.label ?? choice?.address?.path.join(" ");
  const type = choice?.item ? null : inspection?.ty;
  return type ? `${name}: ${type}` : `${name}`;
}

function show() {
  const { choice, inspection } = bench;
  const pane = byId("inspector");
  const hadFocus = pane.contains(document.activeElement);
  pane.hidden = choice === null;
  // Until the new choice is inspected, the fields of the old one stay but take no input.
  pane.inert =
    Boolean(choice?.address) && !isSame(inspection?.address, choice?.address) && !hadFocus;
  if (pane.inert) return;
  setText(byId("inspector-title"), titleOf());
  const help = inspection?.help ?? "This is built in, or in no file, so it cannot be changed here.";
  byId("inspector-help").replaceChildren(...prose(choice?.card?.sort === "tree" ? "" : help));
  const others = showFields(inspection ? entriesOf(inspection) : []);
  const notes = others.map((it) =>
    make("li", it.is_warning ? "warning" : "error", ...prose(wordsOf(it))),
  );
  byId("inspector-problems").replaceChildren(...notes);
  byId("source").hidden = !inspection?.source;
  setText(byId("source-text"), inspection?.source ?? "");
  setText(byId("source-place"), `Source, in ${inspection?.address.file.split(/[\\/]/).at(-1)}`);
  if (hadFocus && !pane.contains(document.activeElement)) {
    if (pane.hidden) goBack();
    else pane.querySelector("textarea")?.focus();
  }
}

/**
 * Puts the focus on the first field of the choice.
 * @param {boolean} [isNew] A new node with nothing to fill in has the focus itself.
 */
export async function editChoice(isNew = false) {
  await inTurn(async () => {});
  show();
  const all = [...byId("fields").querySelectorAll("textarea")];
  const first = all.find((input) => !input.closest(".name")) ?? all[0];
  const takesChildren = ["children", "states"].includes(bench.choice?.item?.room ?? "");
  if (!first || (isNew && takesChildren)) return goBack();
  first.focus();
  first.select();
}

/**
 * @param {() => import("page/bench/actions.js").Action[]} actions
 * @param {() => void} focusChoice
 */
export function start(actions, focusChoice) {
  goBack = focusChoice;
  byId("inspector-close").onclick = () => {
    goBack();
    choose(null);
  };
  byId("inspector").onkeydown = (event) => onKeys(event, { Escape: goBack });
  const inputs = () => [bench.choice, bench.inspection, bench.document, bench.obstacle];
  follow(whenChanged(inputs, show));
  follow(
    whenChanged(inputs, () =>
      fillBar(
        byId("actions"),
        actions().filter(({ run }) => run),
      ),
    ),
  );
  follow(
    whenChanged(
      () => [JSON.stringify(bench.choice?.address)],
      () => bench.choice && byId("facts").scrollTo(0, 0),
    ),
  );
}
