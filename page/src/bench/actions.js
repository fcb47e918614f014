// Things that can be done to what is chosen, by a button or by a key.

import { tell } from "page/bench/model.js";
import { button, onKeys } from "page/dom.js";

/**
 * @typedef {object} Action
 * @property {string} label
 * @property {string} [key] With "Shift+" before it, if that is held.
 * @property {(() => Promise<unknown>) | null | undefined | false} run Falsy while it cannot be done.
 */

/** @param {Action} action */
export const perform = ({ run }) => (run ? run().catch(tell) : undefined);

/** @param {Action} action */
export function buttonFor(action) {
  const { label, key, run } = action;
  const title = key ? `${label} (${key.length === 1 ? key.toUpperCase() : key})` : "";
  return button(label, () => perform(action), { disabled: !run, title });
}

/**
 * Fills an element with buttons. A button that stays keeps the focus.
 * @param {HTMLElement} bar
 * @param {Action[]} actions
 */
export function fillBar(bar, actions) {
  const focused = bar.contains(document.activeElement) ? document.activeElement?.textContent : null;
  const old = /** @type {HTMLButtonElement[]} */ ([...bar.children]);
  const buttons = actions.map(buttonFor);
  if (
    buttons.length === old.length &&
    buttons.every((it, at) => it.textContent === old[at].textContent)
  ) {
    buttons.forEach(({ disabled, onclick }, at) => Object.assign(old[at], { disabled, onclick }));
    return;
  }
  bar.replaceChildren(...buttons);
  buttons.find(({ textContent }) => textContent === focused)?.focus();
}

/**
 * @param {KeyboardEvent} event
 * @param {Action[]} actions
 */
export function performByKey(event, actions) {
  const name = event.key === "Backspace" ? "Delete" : event.key;
  const pressed = event.shiftKey ? `Shift+${name}` : name;
  const action = actions.find(({ key }) => key === pressed);
  if (action) onKeys(event, { [event.key]: () => perform(action) });
}
