// What the tree's drawing and the diagram have alike: parts that can be chosen, and errors at them.

import { problems } from "page/bench/model.js";
import { isWithin } from "page/bench/server.js";
import { make, prose } from "page/dom.js";

/** @typedef {import("page/bench/server.js").Address} Address */

/** The size of the note under a part that has an error. */
const NOTE = { width: 230, height: 64 };

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
export function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/**
 * The box of a marked part, in the units of its drawing.
 * @param {Element} part
 */
export function boxOf(part) {
  const rect = part.querySelector("rect");
  const [x, y, width, height] = ["x", "y", "width", "height"].map((name) =>
    Number(rect?.getAttribute(name)),
  );
  return { x, y, width, height };
}

/**
 * A small round button on a part, for pointers. The keys have their own way.
 * @type {(className: string, x: number, y: number, text: string) => Element}
 */
export const knob = (className, x, y, text) =>
  shape(
    "g",
    { class: `knob ${className}`, transform: `translate(${x} ${y})`, "aria-hidden": "true" },
    shape("circle", { r: 13, class: "reach" }),
    shape("circle", { r: 7 }),
    shape("text", { y: 4 }, text),
  );

/**
 * The parts of a drawing by their marks. All are hidden from screen readers, until they get a role.
 * @param {SVGSVGElement} svg
 */
export function partsOf(svg) {
  svg.setAttribute("role", "none");
  for (const child of svg.children) child.setAttribute("aria-hidden", "true");
  /** @type {Map<string, SVGElement[]>} */
  const parts = new Map();
  for (const part of /** @type {NodeListOf<SVGElement>} */ (svg.querySelectorAll("[data-mark]"))) {
    const mark = part.dataset.mark ?? "";
    parts.set(mark, [...(parts.get(mark) ?? []), part]);
  }
  return parts;
}

/**
 * A screen reader names it by its texts.
 * @type {(part: SVGElement, role: string, label: string) => void}
 */
export function giveRole(part, role, label) {
  part.removeAttribute("aria-hidden");
  Object.assign(part, { role, tabIndex: -1 }).dataset.label = label;
  for (const text of part.querySelectorAll("text")) text.append(" ");
}

/**
 * Marks the chosen part. The Tab key leads to that one, or else to the first.
 * @param {(SVGElement | undefined)[]} parts
 * @param {SVGElement | undefined} chosen
 */
export function markChosen(parts, chosen) {
  const first = parts.find(Boolean);
  for (const part of parts) {
    if (!part) continue;
    part.ariaSelected = String(part === chosen);
    part.tabIndex = part === (chosen ?? first) ? 0 : -1;
  }
}

/**
 * The innermost of some things that holds an address.
 * @template {{address: Address | null}} Thing
 * @param {Thing[]} things
 * @param {Address | null} address
 */
export function holderOf(things, address) {
  const around = things.filter((thing) => isWithin(address, thing.address));
  return around
    .sort((a, b) => Number(b.address?.path.length) - Number(a.address?.path.length))
    .at(0);
}

/**
 * Shows each problem at the part that it is in.
 * @template {{address: Address | null}} Thing
 * @param {import("page/stage.js").Stage} stage
 * @param {Thing[]} things
 * @param {(thing: Thing) => SVGElement | undefined} partOf
 */
export function markProblems(stage, things, partOf) {
  const { svg } = stage;
  if (!svg) return;
  svg.querySelectorAll(".note").forEach((note) => note.remove());
  for (const part of svg.querySelectorAll("[data-problem]")) {
    part.removeAttribute("data-problem");
    part.removeAttribute("aria-description");
  }
  for (const { address, message, is_warning: isWarning } of problems()) {
    const thing = holderOf(things, address);
    const part = thing && partOf(thing);
    if (!part || part.dataset.problem) continue;
    part.dataset.problem = isWarning ? "warning" : "error";
    part.setAttribute("aria-description", message);
    if (isWarning) continue;
    const { x, y, width, height } = boxOf(part);
    const place = { x: x + (width - NOTE.width) / 2, y: y + height + 6, ...NOTE };
    const note = make("p", "", ...prose(message));
    svg.append(shape("foreignObject", { class: "note", "aria-hidden": "true", ...place }, note));
    stage.makeRoomFor(place);
  }
}
