// The model as the server has told it, what is chosen in it, and the one way to change it.

import { Refused, ask, isSame } from "page/bench/server.js";
import { byId, prose } from "page/dom.js";
import { cast, update } from "page/state.js";

/**
 * @typedef {import("page/bench/server.js").Address} Address
 * @typedef {import("page/bench/server.js").Edit} Edit
 * @typedef {import("page/bench/server.js").Item} Item
 * @typedef {import("page/bench/server.js").Card} Card
 * @typedef {{address: Address | null, item?: Item, card?: Card}} Choice
 *   A node, a box of the diagram, or something that is in neither drawing.
 */

/** A refusal is shown for this many milliseconds. */
const TOAST = 8000;

/** @type {import("page/bench/server.js").Drawn} */
const BLANK = {
  tree: { svg: null, items: [] },
  diagram: { svg: null, refusal: null, cards: [], inside: [], signals: null },
  lists: { params: [], variables: [], commands: [], checks: [], plots: [] },
};

export const bench = {
  /** @type {import("page/bench/server.js").Document | null} */
  document: null,
  /** That of the run which is shown. @type {import("page/bench/server.js").About | null} */
  about: null,
  /** Why the latest run has failed, if it has. @type {import("page/bench/server.js").Obstacle | null} */
  obstacle: null,
  /** The revision that is drawn. While a text cannot be read at all, an earlier one stays. */
  revision: 0,
  drawn: BLANK,
  /** The model or the group whose sections are edited. @type {Address} */
  home: { file: "", path: [] },
  /** @type {Choice | null} */
  choice: null,
  /** That of the choice. @type {import("page/bench/server.js").Inspection | null} */
  inspection: null,
  /** Whether a node is folded, by its key, where the user has said so. @type {Record<string, boolean>} */
  folds: {},
  /** The signals whose defines are looked into. @type {string[]} */
  inside: [],
};

/** The latest revision that the user has seen, or has made. */
let knownRevision = 0;
/** How often the text has changed in another way than by an edit of this page. */
let changesElsewhere = 0;
/** @type {Promise<unknown>} */
let queue = Promise.resolve();
let toastTimer = 0;

/** @param {unknown} error */
export function tell(error) {
  if (!(error instanceof Refused)) throw error;
  byId("toast").replaceChildren(...prose(error.message));
  byId("toast").hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (byId("toast").hidden = true), TOAST);
}

let tasks = 0;

/**
 * Questions that build on each other are asked one after the other.
 * @template Result
 * @param {() => Promise<Result>} task
 */
export function inTurn(task) {
  document.body.ariaBusy = String(++tasks > 0);
  const result = queue.then(task).finally(() => (document.body.ariaBusy = String(--tasks > 0)));
  queue = result.catch(() => {});
  return result;
}

/**
 * The same thing in the drawings as they now are.
 * @param {Choice} old
 * @param {boolean} mayHaveMoved Its address may be another node's by now, so its name goes first.
 * @returns {Choice | null}
 */
function findAgain(old, mayHaveMoved) {
  const { items } = bench.drawn.tree;
  const { cards, inside } = bench.drawn.diagram;
  const namesake = items.find(({ key }) => key === old.item?.key);
  const isThere = namesake && (mayHaveMoved || isSame(namesake.address, old.address));
  const item = isThere ? namesake : items.find(({ address }) => isSame(address, old.address));
  if (item && !old.card) return { address: item.address, item };
  const card =
    cards.find(({ address }) => isSame(address, old.address)) ??
    cards.find(({ name, sort }) => name === old.card?.name && sort === old.card.sort);
  if (card) return { address: card.address, card };
  return old.item || (old.card && inside.length === 0) ? null : { address: old.address };
}

async function inspect() {
  const { choice } = bench;
  const inspection = choice?.address ? await ask("inspect", { at: choice.address }) : null;
  if (choice !== bench.choice) return;
  bench.inspection = inspection;
  if (!inspection && !choice?.item && !choice?.card) bench.choice = null;
}

/** A press on a node ends the typing in a field. That node must still be there when the press ends. */
let released = Promise.resolve();
addEventListener("pointerdown", holdPicture, { capture: true });

/** @param {PointerEvent} down */
function holdPicture({ target }) {
  if (!(target instanceof Element && target.closest(".stage, #lists"))) return;
  released = new Promise((done) => {
    for (const type of ["pointerup", "pointercancel", "contextmenu"])
      addEventListener(type, () => setTimeout(done), { once: true });
  });
}

/** A gesture that is under way holds addresses, which may now be those of other nodes. */
function dropGestures() {
  changesElsewhere++;
  document.querySelector("dialog[open]")?.dispatchEvent(new Event("cancel"));
}

async function look() {
  await released;
  const { folds, inside } = bench;
  /** @type {import("page/bench/server.js").Picture} */
  const { revision, home, drawn } = await ask("look", { group: cast().name, folds, inside });
  bench.home = home;
  // Without a drawing and without an error, the model is empty.
  if (drawn || bench.document?.problems.length === 0) {
    const isChangedElsewhere = revision > knownRevision;
    if (isChangedElsewhere) dropGestures();
    knownRevision = revision;
    Object.assign(bench, { revision, drawn: drawn ?? BLANK });
    bench.inside = bench.drawn.diagram.inside;
    bench.choice &&= findAgain(bench.choice, isChangedElsewhere);
  }
  await inspect();
  update();
}

/** @param {number} [revision] Nothing is done if this one is drawn by then. */
export function redraw(revision) {
  return inTurn(async () => revision !== bench.revision && look()).catch(tell);
}

/** @param {Choice | null} choice */
export function choose(choice) {
  bench.choice = choice;
  if (!choice?.address) bench.inspection = null;
  update();
  return inTurn(inspect).then(() => update(), tell);
}

/**
 * Makes the edits of one gesture, and throws if they are refused.
 * @param {Edit[]} edits
 * @param {{chooses?: boolean, kept?: string[]}} [how] `chooses` picks what the last edit has made.
 *   `kept` are the params whose trial they end.
 */
export function change(edits, { chooses = true, kept = [] } = {}) {
  const changesBefore = changesElsewhere;
  return inTurn(async () => {
    // The server refuses an edit of any revision but its latest.
    const seen = changesElsewhere === changesBefore ? knownRevision : 0;
    const { revision, selects } = await ask("edit", { revision: seen, edits, kept });
    knownRevision = revision;
    byId("toast").hidden = true;
    if (chooses) bench.choice = selects && { address: selects };
    await look();
  });
}

/** @param {"undo" | "redo"} way */
export function retrace(way) {
  return inTurn(async () => {
    await ask(way, { revision: knownRevision });
    await look();
  }).catch(tell);
}

/** Whether the model is the file that was opened, and not one of mocks around that. */
export const isOwnModel = () => bench.document?.sort === "model";

/** The errors and warnings of the text, and then those of its latest run. */
export function problems() {
  const { document, obstacle } = bench;
  const ofRun = obstacle?.revision === document?.revision ? obstacle?.problems : [];
  return [...(document?.problems ?? []), ...(ofRun ?? [])];
}
