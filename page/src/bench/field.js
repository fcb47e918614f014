// A field for a formula or a name, with completions, help and errors.

import { Refused, ask } from "page/bench/server.js";
import { make, onKeys, prose, reveal } from "page/dom.js";

/** @typedef {import("page/bench/server.js").Completions} Completions */

const MOST_COMPLETIONS = 30;

let fieldCount = 0;

/** The server counts bytes of UTF-8. @type {(text: string, bytes: number) => number} */
const lengthUpTo = (text, bytes) =>
  new TextDecoder().decode(new TextEncoder().encode(text).slice(0, bytes)).length;

/** A list that the arrows move through, while the focus stays in a field. */
export class Options {
  element = make("ul", "options");
  active = -1;

  /**
   * @param {HTMLElement} input
   * @param {string} label
   * @param {(at: number) => void} accept
   */
  constructor(input, label, accept) {
    this.input = input;
    this.accept = accept;
    Object.assign(this.element, { id: `${input.id}-options`, role: "listbox", ariaLabel: label });
    input.setAttribute("aria-controls", this.element.id);
    input.ariaAutoComplete = "list";
    // A press on the list must not take the focus away.
    this.element.onmousedown = (event) => event.preventDefault();
    this.show([]);
  }

  get length() {
    return this.element.children.length;
  }

  /** @param {(Node | string)[][]} contents */
  show(contents, active = -1) {
    const options = contents.map((content, at) =>
      Object.assign(make("li", "", ...content), {
        id: `${this.element.id}-${at}`,
        role: "option",
        onclick: () => this.accept(at),
      }),
    );
    this.element.replaceChildren(...options);
    this.element.hidden = options.length === 0;
    this.activate(active);
  }

  /** @param {number} at */
  activate(at) {
    this.active = Math.min(Math.max(at, -1), this.length - 1);
    [...this.element.children].forEach((option, own) => {
      option.ariaSelected = String(own === this.active);
    });
    const option = this.element.children[this.active];
    if (option) {
      this.input.setAttribute("aria-activedescendant", option.id);
      reveal(this.element, option);
    } else this.input.removeAttribute("aria-activedescendant");
  }

  /** What the keys do while it has any options. */
  get keys() {
    if (this.length === 0) return {};
    return {
      ArrowDown: () => this.activate(this.active + 1),
      ArrowUp: () => this.activate(Math.max(this.active - 1, 0)),
      ...(this.active < 0 ? {} : { Enter: () => this.accept(this.active) }),
    };
  }
}

export class Field {
  input = make("textarea", "");
  /** It grows with the text, and the textarea with it. */
  box = make("div", "grows", this.input);
  help = make("p", "help");
  error = make("p", "error");
  /** The text that the file has. */
  saved = "";
  /** Where it is written, if it takes completions. @type {import("page/bench/server.js").Address | null} */
  address = null;
  /** @type {Completions | null} */
  completions = null;
  /** The text that is on its way to the file. @type {string | undefined} */
  submitted = undefined;

  /**
   * @param {string} label
   * @param {(text: string) => Promise<unknown>} commit It is called on Enter, and on leaving the field.
   */
  constructor(label, commit) {
    const id = `field-${fieldCount++}`;
    this.commit = commit;
    this.label = Object.assign(make("label", "", label), { htmlFor: id });
    Object.assign(this.input, { id, rows: 1, spellcheck: false, autocapitalize: "off" });
    this.help.id = `${id}-help`;
    this.error.id = `${id}-error`;
    this.input.setAttribute("aria-describedby", `${this.error.id} ${this.help.id}`);
    this.options = new Options(this.input, "Completions", (at) => this.complete(at));
    const entry = make("div", "entry", this.box, this.options.element);
    this.element = make("div", "field", this.label, entry, this.error, this.help);
    this.input.oninput = () => {
      this.setValue(this.input.value);
      this.offer();
    };
    this.input.onkeydown = (event) => this.onKey(event);
    // The help stays after the focus has left, or else what is being clicked would move away.
    this.input.onfocus = () => {
      document.querySelector(".helped")?.classList.remove("helped");
      this.element.classList.add("helped");
    };
    this.input.onblur = () => {
      this.options.show([]);
      // Turning to another window does not end the typing.
      if (document.hasFocus() && this.element.isConnected) this.submit();
    };
  }

  get isDirty() {
    return this.input.value.trim() !== this.saved;
  }

  /** @param {string} text */
  setValue(text) {
    if (this.input.value !== text) this.input.value = text;
    this.box.dataset.text = text;
    this.input.classList.toggle("dirty", this.isDirty);
  }

  /**
   * What the user is typing stays.
   * @param {string} text
   */
  setSaved(text) {
    const isTyping = this.isDirty && this.input.value.trim() !== this.submitted;
    this.saved = text.trim();
    this.setValue(isTyping ? this.input.value : this.saved);
  }

  /** @param {string[]} messages */
  setErrors(messages) {
    this.error.replaceChildren(...prose(messages.join(" ")));
    this.input.ariaInvalid = String(messages.length > 0);
  }

  async submit() {
    const text = this.input.value.trim();
    if (!this.isDirty || text === this.submitted) return;
    this.submitted = text;
    try {
      await this.commit(text);
    } catch (error) {
      if (!(error instanceof Refused)) throw error;
      this.setErrors([error.message]);
    } finally {
      this.submitted = undefined;
    }
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    if (event.shiftKey) return;
    const revert = () => {
      this.setValue(this.saved);
      this.setErrors([]);
    };
    onKeys(event, {
      Enter: () => {
        this.options.show([]);
        this.submit();
      },
      Escape: this.isDirty ? revert : undefined,
      ...(this.options.length ? { Escape: () => this.options.show([]) } : {}),
      ...this.options.keys,
    });
  }

  async offer() {
    const typed = this.input.value.slice(0, this.input.selectionStart);
    this.options.show([]);
    if (!this.address || !/[\p{L}_.]\w*$/u.test(typed)) return;
    /** @type {Completions | null} */
    const found = await ask("complete", { at: this.address, typed }).catch(() => null);
    const isCurrent = typed === this.input.value.slice(0, this.input.selectionStart);
    const isDone = this.submitted !== undefined || !this.isDirty;
    if (!found || !isCurrent || isDone || document.activeElement !== this.input) return;
    const start = lengthUpTo(typed, found.range.start);
    const word = typed.slice(start).toLowerCase();
    const fitting = found.items.filter(({ label }) => label.toLowerCase().startsWith(word));
    const items = fitting.length === 1 && fitting[0].label === word ? [] : fitting;
    this.completions = { range: { start, end: typed.length }, items };
    const content = items
      .slice(0, MOST_COMPLETIONS)
      .map(({ label, detail }) => [make("b", "", label), make("small", "", detail)]);
    this.options.show(content);
  }

  /** @param {number} at */
  complete(at) {
    if (!this.completions) return;
    const { range, items } = this.completions;
    this.input.setRangeText(items[at].label, range.start, range.end, "end");
    this.setValue(this.input.value);
    this.options.show([]);
  }
}
