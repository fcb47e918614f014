// What can be done to a signal, as edits of the language service.

import { askFor, freeName, pick } from "page/bench/dialog.js";
import { editChoice } from "page/bench/inspector.js";
import { bench, change, choose, redraw } from "page/bench/model.js";
import { pickKind } from "page/bench/palette.js";
import { ask, below } from "page/bench/server.js";
import { state } from "page/state.js";

/**
 * @typedef {import("page/bench/server.js").Address} Address
 * @typedef {import("page/bench/server.js").Card} Card
 * @typedef {import("page/bench/actions.js").Action} Action
 * @typedef {{name: string, text: string, connect: (signal: string) => Promise<unknown>}} Input
 */

const cards = () => bench.drawn.diagram.cards;

/** Every name that a new one must differ from. */
export function takenNames() {
  const { params, variables, commands } = bench.drawn.lists;
  return [...cards(), ...params, ...variables, ...commands].map(({ name }) => name);
}

/** @param {Card} card */
export const canBeRead = ({ sort }) => sort !== "tree" && sort !== "output";
/** @param {Card} card */
export const canRead = ({ sort, address }) =>
  address !== null && ["signal", "output"].includes(sort);

/**
 * A block has an input for each parameter. A formula has none, so the user says where the name goes.
 * @param {Card} card
 * @returns {Promise<Input[]>}
 */
export async function inputsOf({ name, address }) {
  /** @type {import("page/bench/server.js").Inspection | null} */
  const inspection = address && (await ask("inspect", { at: address }));
  if (!address || !inspection) return [];
  const settings = inspection.settings.filter(({ is_option: isOption }) => !isOption);
  if (inspection.kind && settings.length) {
    return settings.map((setting) => ({
      name: setting.name,
      text: setting.text ?? setting.default ?? "",
      connect: async (signal) => {
        await change([{ edit: "connect", input: setting.address, signal }], { chooses: false });
        await chooseCard(cards().find((card) => card.name === name));
      },
    }));
  }
  const text = inspection.source;
  /** @param {string} value */
  const commit = (value) => change([{ edit: "set", at: address, value }]);
  /** @param {string} signal */
  const connect = (signal) =>
    Number.isFinite(Number(text))
      ? commit(signal)
      : askFor(`The formula of ${name}`, "formula", commit, {
          text: `${text} + ${signal}`,
          address,
        });
  return [{ name: "formula", text, connect }];
}

/** @param {Card} source */
async function connectFrom(source) {
  const readers = cards().filter(canRead);
  const target = await pick(
    `Connect ${source.name} to`,
    readers.map((card) => ({ label: card.name, value: card })),
  );
  if (!target) return;
  const inputs = await inputsOf(target);
  const offers = inputs.map((input) => ({ label: input.name, detail: input.text, value: input }));
  const input =
    inputs.length > 1 ? await pick(`Which input of ${target.name}?`, offers) : inputs[0];
  await input?.connect(source.name);
}

/**
 * Chooses a card, which also plots it.
 * @param {Card | undefined} card
 */
export function chooseCard(card) {
  return choose(card ? { address: card.address, card } : null);
}

/** @param {Address} into */
async function addBlock(into) {
  const kind = await pickKind("Add a block", into, "block");
  if (!kind) return;
  /** @param {string} key */
  const commit = (key) => change([{ edit: "insert", into, key, value: kind.template }]);
  const text = freeName(kind.name === "y" ? "y" : `${kind.name}1`, takenNames());
  if (await askFor("Name its signal", "name", commit, { text })) editChoice(true);
}

/** @param {string[]} inside */
export function lookInto(inside) {
  Object.assign(bench, { inside, choice: null, inspection: null });
  return redraw();
}

/**
 * Those of the toolbar.
 * @returns {Action[]}
 */
export function mainActions() {
  const { inside, signals } = bench.drawn.diagram;
  const card = bench.choice?.card;
  const into = inside.length ? signals : below(bench.home, "signals");
  const at = card?.sort === "output" ? null : card?.address;
  const back = {
    label: `‹ ${inside.join(".")}`,
    key: "o",
    run: () => lookInto(inside.slice(0, -1)),
  };
  return [
    ...(inside.length ? [back] : []),
    { label: "Add", key: "a", run: into && (() => addBlock(into)) },
    { label: "Connect", key: "c", run: card && canBeRead(card) && (() => connectFrom(card)) },
    { label: "Delete", key: "Delete", run: at && (() => change([{ edit: "remove", at }])) },
  ];
}

/**
 * Those of the inspector.
 * @returns {Action[]}
 */
export function otherActions() {
  const card = bench.choice?.card;
  if (!card) return [];
  const keepPlot = () => addPlot(card.name);
  const isPlotted = state.picked === card.name && bench.home.path.length === 0;
  return [
    {
      label: "Look inside",
      key: "i",
      run: card.hasInside && (() => lookInto([...bench.inside, card.name])),
    },
    { label: "Keep its plot", key: "p", run: isPlotted && card.address && keepPlot },
  ];
}

/**
 * A list of the model: the one that it has or inherits, or else a new one.
 * @param {import("page/bench/server.js").Line[]} lines
 * @param {string} section
 */
export const listFor = (lines, section) => ({
  file: lines[0]?.address.file ?? String(bench.document?.model),
  path: [section],
});

/** @param {string} names */
export function addPlot(names) {
  const into = listFor(bench.drawn.lists.plots, "plots");
  return change([{ edit: "insert", into, value: `[${names}]` }], { chooses: false });
}
