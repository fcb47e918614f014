// Connects a signal by dragging it to an input. The inputs of a block show as the pointer reaches it.

import { canBeRead, canRead, inputsOf } from "page/bench/diagram-edits.js";
import { onDrag } from "page/bench/drag.js";
import { boxOf, shape } from "page/bench/marks.js";
import { bench, tell } from "page/bench/model.js";
import { make } from "page/dom.js";

/**
 * @typedef {import("page/bench/server.js").Card} Card
 * @typedef {import("page/bench/diagram-edits.js").Input} Input
 */

/** The list of a block's inputs, under its card. */
class Inlets {
  element = make("ul", "inlets");
  /** The one that a drop would connect. */
  aimed = 0;

  /**
   * @param {Card} card
   * @param {Element} part
   */
  constructor(card, part) {
    this.card = card;
    const { left, bottom, width } = part.getBoundingClientRect();
    Object.assign(this.element.style, {
      left: `${left}px`,
      top: `${bottom - 2}px`,
      minWidth: `${width}px`,
    });
    document.body.append(this.element);
    this.inputs = inputsOf(card);
    this.inputs.then((inputs) => {
      const lines = inputs.map(({ name, text }) => make("li", "", name, make("small", "", text)));
      this.element.append(...lines);
      this.aim(null);
    }, tell);
  }

  /** @param {Element | null} under On the card itself, it is the first. */
  aim(under) {
    const lines = [...this.element.children];
    this.aimed = Math.max(
      lines.findIndex((line) => line.contains(under)),
      0,
    );
    lines.forEach((line, at) => line.classList.toggle("aimed", at === this.aimed));
  }
}

/**
 * @param {import("page/stage.js").Stage} stage
 * @param {(element: Element | null) => Card | undefined} cardAt
 */
export function start(stage, cardAt) {
  onDrag(stage.box, (pressed, { pointerType }) => {
    const source = cardAt(pressed);
    // A finger pans, unless it is on an outlet or on the card that is chosen.
    const isHeld =
      pointerType !== "touch" || pressed.closest(".outlet") || source === bench.choice?.card;
    const part = pressed.closest("[data-mark]");
    if (!source || !part || !canBeRead(source) || !isHeld) return null;
    const { x, y, width, height } = boxOf(part);
    const wire = shape("line", { class: "loose", x1: x + width, y1: y + height / 2 });
    /** @type {Inlets | null} */
    let inlets = null;
    let hasLeft = false;
    return {
      label: source.name,
      over(under, event) {
        const [x2, y2] = stage.pointAt(event);
        wire.setAttribute("x2", String(x2));
        wire.setAttribute("y2", String(y2));
        stage.svg?.append(wire);
        const target = cardAt(under);
        // A slip of the hand on a card must not connect it to itself.
        hasLeft ||= target !== source;
        if (inlets && (inlets.element.contains(under) || target === inlets.card))
          return inlets.aim(under);
        inlets?.element.remove();
        const part = under?.closest("[data-mark]");
        inlets = hasLeft && target && part && canRead(target) ? new Inlets(target, part) : null;
      },
      end(isDropped) {
        wire.remove();
        inlets?.element.remove();
        if (!isDropped || !inlets) return;
        const { inputs, aimed } = inlets;
        inputs.then((all) => all[aimed]?.connect(source.name)).catch(tell);
      },
    };
  });
}
