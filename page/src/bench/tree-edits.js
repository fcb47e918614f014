// What can be done to a node, as edits of the language service.

import { askFor, freeName, pick } from "page/bench/dialog.js";
import { editChoice } from "page/bench/inspector.js";
import { bench, change, choose, isOwnModel } from "page/bench/model.js";
import { pickKind } from "page/bench/palette.js";
import { below, isWithin, isXml } from "page/bench/server.js";
import { canGo, childrenOf, editable, hasKeys, items, parentOf } from "page/bench/tree-spots.js";
import { rowOf, spotAt, spotBeside } from "page/bench/tree-spots.js";

/**
 * @typedef {import("page/bench/actions.js").Action} Action
 * @typedef {import("page/bench/server.js").Address} Address
 * @typedef {import("page/bench/server.js").Edit} Edit
 * @typedef {import("page/bench/tree-spots.js").Item} Item
 * @typedef {import("page/bench/tree-spots.js").Spot} Spot
 */

/**
 * Makes an edit that puts something at a spot, and first asks for its name if it needs one there.
 * @param {Spot} spot
 * @param {Edit} edit
 */
async function place({ into, index, owner, first }, edit) {
  /** @param {string | null} key */
  const commit = (key) => change([...first, { ...edit, into, index, key }]);
  const isOwnChild =
    edit.edit === "move" && childrenOf(owner).some((it) => it.address === edit.node);
  if (!hasKeys(owner) || isOwnChild) return commit(null).then(() => true);
  if (owner?.room === "cases") return askFor("Which case is this?", "value", commit);
  const text = freeName(
    "state",
    childrenOf(owner).map(({ state }) => state),
  );
  return askFor("Name the state", "name", commit, { text });
}

/**
 * A model cannot read XML with a tag that it does not know. So a new one gets a mock among its defines.
 * @param {{section?: string, template: string}} kind
 * @param {Address} near
 * @returns {Edit[]}
 */
function bindingFor({ section, template }, near) {
  const isKnown = section !== undefined && section !== "Described";
  const key = /^<?(\w+)/.exec(template)?.[1];
  if (isKnown || !key || !isXml(near) || !isOwnModel()) return [];
  const into = { file: String(bench.document?.model), path: ["define"] };
  return [{ edit: "insert", into, key, value: "node: {wait: 1}" }];
}

/** @type {(title: string, spot: Spot) => Promise<void>} */
async function add(title, spot) {
  const kind = await pickKind(title, spot.into, "node");
  if (!kind) return;
  const first = [...bindingFor(kind, spot.into), ...spot.first];
  if (await place({ ...spot, first }, { edit: "insert", value: kind.template })) editChoice(true);
}

async function addRoot() {
  const kind = await pickKind("Start the tree with", bench.home, "node");
  if (!kind) return;
  await change([{ edit: "set", at: below(bench.home, "tree"), value: kind.template }]);
  editChoice(true);
}

/** @type {(item: Item, spot: Spot) => Promise<unknown>} */
export const move = (item, spot) => place(spot, { edit: "move", node: item.address });

/** @param {Item} item */
async function moveElsewhere(item) {
  const offers = items().flatMap((other) => {
    const target = editable(other);
    const spot = target ? spotAt(target, "inside") : null;
    return canGo(item, spot)
      ? { label: other.label, detail: parentOf(other)?.label, value: spot }
      : [];
  });
  const spot = await pick(`Move ${item.label} into`, offers);
  if (spot) await move(item, spot);
}

/**
 * @param {Item} item
 * @param {-1 | 1} way
 */
function shifting(item, way) {
  const row = rowOf(item);
  const neighbour = editable(row[row.indexOf(item) + way]);
  const spot = neighbour && spotAt(neighbour, way < 0 ? "before" : "after");
  if (!spot) return null;
  return () => change([{ edit: "move", node: item.address, into: spot.into, index: spot.index }]);
}

/** @param {Item} item */
async function wrap(item) {
  const kind = await pickKind(`Wrap ${item.label} in`, item.address, "wrapper");
  if (!kind) return;
  await change([{ edit: "wrap", node: item.address, wrapper: kind.template }]);
  editChoice(true);
}

/**
 * The edits that let a machine do without a state: another start, and no transition that needs it.
 * @param {Item} item
 * @returns {Edit[]}
 */
function editsToSpare(item) {
  const machine = editable(parentOf(item));
  if (!machine || item.state === null) return [];
  const { state } = item;
  const transitions = childrenOf(machine).filter(({ isTransition }) => isTransition);
  const orphans = transitions.filter(({ ends }) => ends.includes(state));
  const going =
    orphans.length > 0 && orphans.length === transitions.length
      ? [below(machine.address, "transitions")]
      : orphans.reverse().map(({ address }) => address);
  /** @type {Edit[]} */
  const edits = going.map((at) => ({ edit: "remove", at }));
  const heir = rowOf(item).find((other) => other !== item);
  if (heir && machine.initial === state)
    edits.push({ edit: "set", at: below(machine.address, "initial"), value: heir.state });
  return edits;
}

/** @param {Item} item */
function remove(item) {
  const parent = parentOf(item);
  const first = editsToSpare(item);
  // What is chosen next must not be what is going, in case the key is held.
  const chosen = choose(parent ? { address: parent.address, item: parent } : null);
  // A tree of XML cannot be empty.
  const isXmlRoot = isXml(item.address) && item.address.path.length === 2;
  const removal = isXmlRoot ? { edit: "set", value: "AlwaysSuccess" } : { edit: "remove" };
  const edits = [...first, { ...removal, at: item.address }];
  return Promise.all([chosen, change(edits, { chooses: false })]);
}

/**
 * Adds a transition, and asks for what it lacks.
 * @param {Item} from
 * @param {string | null} [to]
 */
export async function addTransition(from, to) {
  const machine = editable(parentOf(from));
  const others = rowOf(from).filter((other) => other !== from);
  to ??= await pick(
    `From ${from.state} to`,
    others.map(({ state }) => ({ label: String(state), value: state })),
  );
  if (!machine || !to) return;
  const trigger = await pick(`Go from ${from.state} to ${to}`, [
    { label: "when a condition holds", value: "when" },
    { label: "after success", value: "success" },
    { label: "after failure", value: "failure" },
  ]);
  const into = below(machine.address, "transitions");
  const at = below(into, childrenOf(machine).filter(({ isTransition }) => isTransition).length);
  /** @type {(key: string, value: string) => Promise<void>} */
  const commit = async (key, value) => {
    const insert = { edit: "insert", into, value: `{from: ${from.state}, to: ${to}}` };
    await change([insert, { edit: "set", at: below(at, key), value }], { chooses: false });
    const item = items().find(({ address }) => isWithin(address, at));
    await choose({ address: at, item });
  };
  if (trigger === "when")
    await askFor(`Go to ${to} when`, "condition", (text) => commit("when", text), {
      address: from.address,
    });
  else if (trigger) await commit("after", trigger);
}

/** @param {Item} item */
function extract({ address }) {
  const title = isXml(address) ? "Make it a subtree" : "Make it a define";
  return askFor(title, "name", (name) => change([{ edit: "extract", node: address, name }]));
}

/**
 * Those of the toolbar.
 * @returns {Action[]}
 */
export function mainActions() {
  const item = editable(bench.choice?.item);
  const node = item?.isTransition ? undefined : item;
  const target = node ?? editable(items().find(({ address }) => address));
  const adding = () => {
    if (!target) return items().length === 0 && addRoot;
    const inside = spotAt(target, "inside");
    const question = target.room === "states" ? ": what does the new state do?" : "";
    if (inside) return () => add(`Add to ${target.label}${question}`, inside);
    return () => add(`Add after ${target.label}`, spotBeside(target, "after"));
  };
  return [
    { label: "Add", key: "a", run: adding() },
    { label: "Wrap", key: "w", run: node && (() => wrap(node)) },
    { label: "Delete", key: "Delete", run: item && (() => remove(item)) },
  ];
}

/**
 * Those of the inspector.
 * @returns {Action[]}
 */
export function otherActions() {
  const item = editable(bench.choice?.item);
  if (!item) return [];
  /** @type {Action[]} */
  const shifts = [
    { label: "Move earlier", key: "Shift+ArrowLeft", run: shifting(item, -1) },
    { label: "Move later", key: "Shift+ArrowRight", run: shifting(item, 1) },
  ];
  if (item.isTransition) return shifts;
  /** @param {"before" | "after"} side */
  const adding = (side) => () => add(`Add ${side} ${item.label}`, spotBeside(item, side));
  const unwrap = () => change([{ edit: "unwrap", node: item.address }]);
  const machine = editable(parentOf(item));
  const start = () => {
    const edit = machine && {
      edit: "set",
      at: below(machine.address, "initial"),
      value: item.state,
    };
    return change(edit ? [edit] : [], { chooses: false });
  };
  return [
    { label: "Add transition", key: "t", run: item.state !== null && (() => addTransition(item)) },
    { label: "Start here", key: "s", run: item.state !== null && start },
    { label: "Add before", key: "b", run: adding("before") },
    { label: "Add after", key: "n", run: adding("after") },
    ...shifts,
    { label: "Move into", key: "m", run: item.parent !== null && (() => moveElsewhere(item)) },
    { label: "Unwrap", key: "u", run: item.isFolded !== null && unwrap },
    { label: "Extract", key: "x", run: () => extract(item) },
  ];
}
