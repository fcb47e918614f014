// Asks the server. `src/tools/workbench/questions.rs` answers.

/**
 * @typedef {{file: string, path: (string | number)[]}} Address
 * @typedef {{message: string, hint: string | null}} Refusal
 * @typedef {Refusal & {address: Address | null, is_warning?: boolean, line?: string}} Problem
 * @typedef {{name: string, text: string}} UnsavedText
 * @typedef {{revision: number, sort: "model" | "tree" | "log", model: string, problems: Problem[],
 *   canUndo: boolean, canRedo: boolean, saveFailure: string | null, unsaved: UnsavedText[],
 *   displaced: UnsavedText[]}} Document
 * @typedef {{revision: number, isTrial: boolean, isPaced: boolean}} About What is known of a run.
 * @typedef {{serial: number, revision: number, problems: Problem[], fmus: string[]}} Obstacle
 * @typedef {{mark: string, key: string, label: string, state: string | null, address: Address | null,
 *   parent: number | null, depth: number, isTransition: boolean, ends: string[], isFolded: boolean | null,
 *   initial: string | null,
 *   room: "nothing" | "child" | "children" | "states" | "cases"}} Item A node of the tree.
 * @typedef {{name: string, sort: string, address: Address | null, hasInside: boolean,
 *   isLooped: boolean}} Card A box of the diagram.
 * @typedef {{name: string, text: string, address: Address | null, setting: Address | null,
 *   isWhole: boolean}} Entry A param, a variable or a command.
 * @typedef {{text: string, address: Address}} Line A check or a plot.
 * @typedef {{tree: {svg: string | null, items: Item[]},
 *   diagram: {svg: string | null, refusal: string | null, cards: Card[], inside: string[],
 *     signals: Address | null},
 *   lists: {params: Entry[], variables: Entry[], commands: Entry[], checks: Line[], plots: Line[]}}} Drawn
 * @typedef {{revision: number, home: Address, drawn: Drawn | null}} Picture
 * @typedef {{name: string, address: Address, text: string | null, default: string | null,
 *   is_required: boolean, is_option: boolean, holds_children: boolean, help: string}} Setting
 * @typedef {{address: Address, source: string, kind: string | null, help: string,
 *   ty: string | null, settings: Setting[]}} Inspection
 * @typedef {{name: string, section: string, signature: string, help: string, is_behavior: boolean,
 *   takes_children: boolean, template: string}} Kind
 * @typedef {{range: {start: number, end: number},
 *   items: {label: string, detail: string, help: string}[]}} Completions
 * @typedef {{edit: string} & Record<string, unknown>} Edit One of the language service's.
 */

export class Refused extends Error {
  /** @param {Refusal} refusal */
  constructor({ message, hint }) {
    super(hint ? `${message}; ${hint}` : message);
  }
}

/**
 * @param {string} question
 * @param {object} [details]
 */
export async function ask(question, details) {
  const body = JSON.stringify({ ask: question, ...details });
  const response = await fetch("ask", { method: "POST", body }).catch(() => null);
  if (!response?.ok) throw new Refused({ message: "blocktree did not answer", hint: null });
  const { answer, refusal } = await response.json();
  if (refusal) throw new Refused(refusal);
  return answer;
}

/** @type {(address: Address, ...steps: (string | number)[]) => Address} */
export const below = ({ file, path }, ...steps) => ({ file, path: [...path, ...steps] });

/** @param {Address} address */
export const above = ({ file, path }) => ({ file, path: path.slice(0, -1) });

/** @type {(inner?: Address | null, outer?: Address | null) => boolean} */
export const isWithin = (inner, outer) =>
  !!inner && inner.file === outer?.file && outer.path.every((step, at) => step === inner.path[at]);

/** @type {(a?: Address | null, b?: Address | null) => boolean} */
export const isSame = (a, b) => isWithin(a, b) && isWithin(b, a);

/** @param {Address} address */
export const isXml = ({ file }) => /\.(xml|btproj)$/i.test(file);
