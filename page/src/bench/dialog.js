// Asks the user to pick from a list that can be searched, or to type one thing.

import { Field, Options } from "page/bench/field.js";
import { button, byId, make, onKeys, prose, setText } from "page/dom.js";

/**
 * @template Value
 * @typedef {{label: string, detail?: string, help?: string, value: Value}} Offer
 */

const dialog = /** @type {HTMLDialogElement} */ (byId("dialog"));

/**
 * Shows a dialog until `finish` is called, or the user leaves it, which gives `null`.
 * @template Value
 * @param {string} title
 * @param {(finish: (value: Value | null) => void) => Node[]} build
 * @returns {Promise<Value | null>}
 */
function modal(title, build) {
  return new Promise((resolve) => {
    /** @param {Value | null} value */
    const finish = (value) => {
      dialog.close();
      byId("dialog-body").replaceChildren();
      resolve(value);
    };
    setText(byId("dialog-title"), title);
    byId("dialog-body").replaceChildren(...build(finish));
    dialog.oncancel = () => finish(null);
    dialog.onpointerdown = ({ target }) => target === dialog && finish(null);
    dialog.showModal();
  });
}

/**
 * Names that fit come before help that mentions the text.
 * @template Value
 * @param {Offer<Value>[]} offers
 * @param {string} text
 */
function matching(offers, text) {
  const wanted = text.toLowerCase();
  /** @param {Offer<Value>} offer */
  const rank = ({ label, detail = "", help = "" }) => {
    const name = label.toLowerCase();
    const tests = [name === wanted, name.startsWith(wanted), name.includes(wanted)];
    return [...tests, `${detail} ${help}`.toLowerCase().includes(wanted)].indexOf(true);
  };
  return offers.filter((offer) => rank(offer) >= 0).sort((a, b) => rank(a) - rank(b));
}

/**
 * @template Value
 * @param {string} title
 * @param {Offer<Value>[]} offers
 * @param {{placeholder: string, offer: (text: string) => Offer<Value>}} [free] Takes any other text.
 * @returns {Promise<Value | null>}
 */
export function pick(title, offers, free) {
  return modal(title, (finish) => {
    const search = make("input", "");
    Object.assign(search, {
      id: "search",
      role: "combobox",
      ariaExpanded: "true",
      ariaLabel: "Search",
    });
    Object.assign(search, { placeholder: free?.placeholder ?? "Search", autocomplete: "off" });
    let shown = offers;
    const options = new Options(search, title, (at) => finish(shown[at].value));
    const filter = () => {
      const text = search.value.trim();
      shown = matching(offers, text);
      if (free && text) {
        // What is more than a word is a formula, and not a search.
        const isFirst =
          /\W/.test(text) || !shown[0]?.label.toLowerCase().includes(text.toLowerCase());
        shown.splice(isFirst ? 0 : shown.length, 0, free.offer(text));
      }
      const contents = shown.map(({ label, detail = "", help = "" }) => [
        make("b", "", label),
        make("small", "", detail),
        make("p", "", ...prose(help)),
      ]);
      options.show(contents, 0);
    };
    search.oninput = filter;
    search.onkeydown = (event) => onKeys(event, options.keys);
    filter();
    return [search, options.element];
  });
}

/**
 * @param {string} title
 * @param {string} label
 * @param {(text: string) => Promise<unknown>} commit If it is refused, the dialog stays and says why.
 * @param {{text?: string, address?: import("page/bench/server.js").Address}} [start]
 *   `address` is where completions come from.
 * @returns {Promise<true | null>}
 */
export function askFor(title, label, commit, { text = "", address } = {}) {
  return modal(title, (finish) => {
    const field = new Field(label, (typed) => commit(typed).then(() => finish(true)));
    field.address = address ?? null;
    field.input.onblur = null;
    field.input.addEventListener("keydown", ({ key }) => key === "Escape" && finish(null));
    field.setValue(text);
    field.input.select();
    const buttons = [button("Cancel", () => finish(null)), button("OK", () => field.submit())];
    return [field.element, make("div", "buttons", ...buttons)];
  });
}

/**
 * The first of `stem`, `stem2`, ... that is free.
 * @param {string} stem
 * @param {(string | null)[]} taken
 */
export function freeName(stem, taken) {
  let name = stem;
  for (let number = 2; taken.includes(name); number++) name = `${stem}${number}`;
  return name;
}
