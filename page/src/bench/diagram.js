// The diagram, whose signals can be chosen, plotted and connected.

import { fillBar, performByKey } from "page/bench/actions.js";
import * as drag from "page/bench/diagram-drag.js";
import { canBeRead, chooseCard, lookInto } from "page/bench/diagram-edits.js";
import { mainActions, otherActions } from "page/bench/diagram-edits.js";
import { editChoice } from "page/bench/inspector.js";
import {
  boxOf,
  giveRole,
  knob,
  markChosen,
  markProblems,
  partsOf,
  shape,
} from "page/bench/marks.js";
import { bench, isOwnModel } from "page/bench/model.js";
import { showValues, stage } from "page/diagram.js";
import { byId, onKeys, setText, whenChanged } from "page/dom.js";
import { follow, state } from "page/state.js";

/** @typedef {import("page/bench/server.js").Card} Card */

const NO_SIGNALS = "Signals are the plant and its blocks. Add one, such as an integrator.";

/** A diagram that needs this share of the window gets all its width, unless there is a tree. */
const WIDE = 0.6;

const { box } = stage;
/** @type {Map<string, SVGElement[]>} */
let parts = new Map();
/** The cards that `parts` were drawn for. @type {Card[]} */
let cards = [];
let drawnInside = "";

/** @param {Card | undefined} card */
const partOf = (card) => card && parts.get(String(cards.indexOf(card)))?.[0];

/** @param {Element | null} element */
function cardAt(element) {
  const mark = box.contains(element) && element?.closest("[data-mark]")?.getAttribute("data-mark");
  return mark ? cards[Number(mark)] : undefined;
}

function draw() {
  const { svg, refusal, inside, cards: drawn } = bench.drawn.diagram;
  const hadFocus = box.contains(document.activeElement);
  const places = new Map(cards.map((card) => [card.name, partOf(card)]));
  if (drawnInside !== inside.join()) {
    drawnInside = inside.join();
    stage.fitting = "readable";
  }
  cards = drawn;
  setText(byId("no-diagram"), refusal ?? NO_SIGNALS);
  byId("no-diagram").hidden = svg !== null;
  byId("diagram-pane").classList.toggle("blank", svg === null);
  if (svg === null) stage.clear();
  parts = svg === null ? new Map() : partsOf(stage.show(svg));
  const isWide = svg !== null && stage.whole.width > WIDE * innerWidth;
  document.body.classList.toggle("diagram-on-top", isWide && bench.drawn.tree.svg === null);
  byId("diagram-pane").hidden = !isOwnModel();
  for (const card of cards) {
    const part = partOf(card);
    if (!part) continue;
    giveRole(part, "option", card.name);
    part.classList.toggle("looped", card.isLooped);
    if (card.isLooped) part.append(shape("title", {}, `${card.name}, in an algebraic loop`));
    const { x, y, width, height } = boxOf(part);
    if (canBeRead(card)) part.append(knob("outlet", x + width, y + height / 2, ""));
  }
  const anchor = [bench.choice?.card, ...cards].find((card) => card && places.get(card.name));
  const before = anchor && places.get(anchor.name);
  const after = partOf(anchor);
  stage.keepInPlace(null, before && after && [boxOf(before), boxOf(after)]);
  showChoice(hadFocus);
}

function showChoice(takesFocus = box.contains(document.activeElement)) {
  const part = partOf(bench.choice?.card);
  markChosen(cards.map(partOf), part);
  if (part) stage.reveal(part);
  if (takesFocus)
    (part ?? partOf(cards[0]) ?? byId("diagram-tools").querySelector("button"))?.focus();
}

/**
 * The nearest card in a direction. Sideways distance counts double.
 * @param {Card} from
 * @param {number[]} way
 */
function neighbour(from, [right, down]) {
  /** @param {Card} card */
  const middleOf = (card) => {
    const { x, y, width, height } = boxOf(partOf(card) ?? box);
    return [x + width / 2, y + height / 2];
  };
  const [x, y] = middleOf(from);
  const scored = cards.map((card) => {
    const [across, along] = middleOf(card).map((value, axis) => value - [x, y][axis]);
    const ahead = across * right + along * down;
    return { card, ahead, distance: ahead + 2 * Math.abs(across * down + along * right) };
  });
  return scored.filter(({ ahead }) => ahead > 1).sort((a, b) => a.distance - b.distance)[0]?.card;
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const card = cardAt(/** @type {Element} */ (event.target));
  if (!card) return;
  if (card !== bench.choice?.card && event.key !== "Tab" && event.key !== "Shift") chooseCard(card);
  performByKey(event, [...mainActions(), ...otherActions()]);
  /** @param {number[]} way */
  const go = (way) => () => chooseCard(neighbour(card, way) ?? card);
  onKeys(event, {
    ArrowLeft: go([-1, 0]),
    ArrowRight: go([1, 0]),
    ArrowUp: go([0, -1]),
    ArrowDown: go([0, 1]),
    Enter: () => editChoice(),
  });
}

export const focusChoice = () => showChoice(true);

export function start() {
  box.role = "listbox";
  box.removeAttribute("tabindex");
  drag.start(stage, cardAt);
  box.addEventListener("keydown", onKey);
  box.addEventListener("click", ({ target }) => {
    const card = cardAt(/** @type {Element} */ (target));
    chooseCard(card);
    partOf(card)?.focus();
  });
  box.ondblclick = () => {
    const card = bench.choice?.card;
    if (card?.hasInside) lookInto([...bench.inside, card.name]);
    else editChoice();
  };

  follow(whenChanged(() => [bench.drawn], draw));
  follow(whenChanged(() => [bench.choice?.card], showChoice));
  follow(() => (state.picked = (bench.inside.length === 0 && bench.choice?.card?.name) || null));
  follow(
    whenChanged(
      () => [cards, bench.choice, bench.document],
      () => fillBar(byId("diagram-tools"), mainActions()),
    ),
  );
  follow(
    whenChanged(
      () => [cards, bench.document, bench.obstacle],
      () => markProblems(stage, cards, partOf),
    ),
  );
  follow(showValues);
}
