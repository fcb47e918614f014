// The variables, the checks, the plots and the solver: their lists, and adding to them.

import { addPlot, listFor, takenNames } from "page/bench/diagram-edits.js";
import { askFor, freeName, pick } from "page/bench/dialog.js";
import { editChoice } from "page/bench/inspector.js";
import { bench, change, choose, isOwnModel, tell } from "page/bench/model.js";
import { below } from "page/bench/server.js";
import { run } from "page/data.js";
import { byId, choice, make, prose, whenChanged } from "page/dom.js";
import { markOf } from "page/remarks.js";
import { follow } from "page/state.js";

/** @typedef {import("page/bench/server.js").Address} Address */

const SORTS_OF_VARIABLES = [
  {
    label: "command",
    value: "commands",
    help: "Goes back to its first value before each tick, so it holds only while an `action` sets it. Use it to drive a plant.",
  },
  {
    label: "variable",
    value: "variables",
    help: "Keeps what the tree last wrote. You can set it in a live run.",
  },
];

const CLAIMS = [
  { label: "always", value: "always", help: "The condition holds on every row." },
  { label: "never", value: "never", help: "It holds on no row." },
  { label: "eventually", value: "eventually", help: "It holds on some row." },
  { label: "finally", value: "finally", help: "It holds on the last row." },
];

/** @param {string[]} path */
const ofModel = (...path) => ({ file: String(bench.document?.model), path });

/** @param {Address | null} address */
async function edit(address) {
  await choose({ address });
  await editChoice();
}

/** @type {(title: string, section: string, stem: string, value: string) => Promise<void>} */
async function addEntry(title, section, stem, value) {
  const into = below(bench.home, section);
  /** @param {string} key */
  const commit = (key) => change([{ edit: "insert", into, key, value }]);
  if (await askFor(title, "name", commit, { text: freeName(stem, takenNames()) }))
    await editChoice();
}

async function addVariable() {
  const section = await pick("Add what the tree writes to", SORTS_OF_VARIABLES);
  if (section) await addEntry("Name it", section, "u", "0");
}

async function addCheck() {
  const claim = await pick("Add a check", CLAIMS);
  if (!claim) return;
  const { checks } = bench.drawn.lists;
  const into = listFor(checks, "expect");
  const address = below(into, checks.length, claim);
  /** @param {string} value */
  const commit = async (value) => {
    const insert = { edit: "insert", into, value: `${claim}: 0` };
    await change([insert, { edit: "set", at: address, value }], { chooses: false });
  };
  await askFor("Add a check", claim, commit, { address: ofModel("solver", "stop_when") });
}

/** The actions of the inspector for what is in neither drawing. */
export function otherActions() {
  const { address: at, item, card } = bench.choice ?? {};
  if (!at || item || card || at.path.length < 2) return [];
  return [{ label: "Delete", run: () => change([{ edit: "remove", at }]) }];
}

/**
 * @param {string} id
 * @param {HTMLElement[]} items
 */
function fill(id, items) {
  const list = byId(id);
  const old = /** @type {HTMLElement[]} */ ([...list.children]);
  if (items.length === old.length && items.every((item, at) => item.isEqualNode(old[at]))) {
    old.forEach((item, at) => (item.onclick = items[at].onclick));
    return;
  }
  const focused = old.findIndex((item) => item.contains(document.activeElement));
  list.replaceChildren(...items);
  items[focused]?.querySelector("button")?.focus();
}

function show() {
  const { variables, commands, checks, plots } = bench.drawn.lists;
  const entries = [...commands, ...variables].map((entry) => {
    const sort = commands.includes(entry) ? " command" : "";
    const content = prose(`\`${entry.name}: ${entry.text}\``);
    return choice(() => edit(entry.address), ...content, make("small", "", sort));
  });
  fill("variables", entries);
  const isJudged = bench.about?.revision === bench.revision && run.checks.length === checks.length;
  const judged = checks.map(({ text, address }, at) => {
    const [mark, change] = isJudged ? markOf(run.checks[at]) : ["", ""];
    return choice(() => edit(address), mark, make("code", "", text), change);
  });
  fill("checks", judged);
  fill(
    "plot-list",
    plots.map(({ text, address }) => choice(() => edit(address), make("code", "", text))),
  );
}

export function start() {
  /** @type {Record<string, () => Promise<unknown>>} */
  const buttons = {
    "add-param": () => addEntry("Add a param", "params", "k", "1"),
    "add-variable": addVariable,
    "add-check": addCheck,
    "add-plot": () =>
      askFor("Add a plot", "values", addPlot, { address: ofModel("solver", "stop_when") }),
    "edit-solver": () => edit(ofModel("solver")),
  };
  for (const [id, action] of Object.entries(buttons)) byId(id).onclick = () => action().catch(tell);
  follow(whenChanged(() => [bench.drawn, run.serial, run.isFinished], show));
  follow(() => (byId("lists").hidden = byId("params-pane").hidden = !isOwnModel()));
}
