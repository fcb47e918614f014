// Small helpers over the document. Users' text only ever goes in as text.

/** @param {string} id */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/**
 * Leaves an element alone if its text is right, which saves the browser a layout.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * An item of a list that acts on a click, and on the keys of a button.
 * @param {() => void} action
 * @param {(Node | string)[]} children
 */
export function choice(action, ...children) {
  const item = make("li", "", make("button", "plain", ...children));
  item.onclick = action;
  return item;
}

/**
 * Scrolls one box, and never the page, until an element is in sight.
 * @param {Element} box
 * @param {Element} element
 */
export function reveal(box, element) {
  const [outer, inner] = [box, element].map((one) => one.getBoundingClientRect());
  box.scrollTop += Math.min(inner.top - outer.top, Math.max(inner.bottom - outer.bottom, 0));
}

/**
 * An entry of a legend.
 * @param {string} colour
 * @param {(Node | string)[]} children
 */
export function swatch(colour, ...children) {
  const entry = make("i", "", ...children);
  entry.style.setProperty("--swatch", colour);
  return entry;
}

/**
 * Clears a canvas, and scales it so that a unit is one CSS pixel.
 * @param {HTMLCanvasElement} canvas
 */
export function pen(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "11px system-ui, sans-serif";
  context.textBaseline = "middle";
  context.lineJoin = "round";
  return { context, width, height };
}

/**
 * Wraps work so that it is done only when its inputs have changed.
 * @param {() => unknown[]} inputs
 * @param {() => void} work
 */
export function whenChanged(inputs, work) {
  /** @type {unknown[] | undefined} */
  let old;
  return () => {
    const now = inputs();
    if (!old || now.some((input, at) => input !== old?.[at])) work();
    old = now;
  };
}

/**
 * A button whose whole face is its text.
 * @param {string} text
 * @param {(event: MouseEvent) => void} action
 * @param {Partial<HTMLButtonElement>} [properties]
 */
export const button = (text, action, properties) =>
  Object.assign(make("button", "", text), { type: "button", onclick: action }, properties);

/**
 * Does what a table says for a key, and then keeps the key from doing anything else.
 * @param {KeyboardEvent} event
 * @param {Record<string, (() => void) | undefined>} keys
 */
export function onKeys(event, keys) {
  const action = keys[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
  event.preventDefault();
  action();
}

/**
 * Gives an element these children. Those that it has already stay untouched, and so keep the focus.
 * @param {Element} parent
 * @param {Element[]} children
 */
export function arrange(parent, children) {
  for (const old of [...parent.children]) if (!children.includes(old)) old.remove();
  children.forEach((child, at) => {
    if (parent.children[at] !== child) parent.insertBefore(child, parent.children[at] ?? null);
  });
}

/**
 * Keeps what was made for each key, for as long as that key is asked for in each round.
 * @template Part
 */
export class Parts {
  /** @type {Map<string, Part>} */
  kept = new Map();
  /** @type {Map<string, Part>} */
  earlier = new Map();

  newRound() {
    this.earlier = this.kept;
    this.kept = new Map();
  }

  /**
   * @param {unknown} name
   * @param {() => Part} create
   */
  get(name, create) {
    const key = JSON.stringify(name);
    const part = this.earlier.get(key) ?? create();
    this.kept.set(key, part);
    return part;
  }
}

/**
 * Text in which backticks mark code.
 * @param {string} text
 */
export const prose = (text) =>
  text.split("`").map((part, at) => (at % 2 ? make("code", "", part) : part));
