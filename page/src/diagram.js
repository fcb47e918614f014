// The diagram of the signals, with their values.

import { run } from "page/data.js";
import { byId, setText, whenChanged } from "page/dom.js";
import { Stage } from "page/stage.js";
import { cast, follow, state } from "page/state.js";
import { textsOf } from "page/text.js";

/** A block has room for this many elements. */
const MOST_ELEMENTS = 3;

export const stage = new Stage(byId("diagram-pane"), byId("diagram"));

/** Fills in the texts that are marked with the name of a value. */
export function showValues() {
  const values = new Map(cast().values.map(({ name, elements }) => [name, elements]));
  for (const text of stage.box.querySelectorAll("[data-name]")) {
    const elements = values.get(text.getAttribute("data-name") ?? "") ?? [];
    const most = elements.length > MOST_ELEMENTS ? MOST_ELEMENTS - 1 : MOST_ELEMENTS;
    setText(text, textsOf(state.who, elements, state.row, most).short);
  }
}

function build() {
  const { diagram, nodes } = cast();
  byId("diagram-pane").hidden = diagram === null;
  byId("tree-pane").hidden = nodes.length === 0;
  byId("structure").hidden = diagram === null && nodes.length === 0;
  if (diagram === null) stage.clear();
  else stage.show(diagram);
  const isWide = diagram !== null && stage.whole.width > innerWidth / 2;
  document.body.classList.toggle("diagram-on-top", isWide && nodes.length === 0);
}

export function start() {
  follow(whenChanged(() => [run.serial, state.who.cast], build));
  follow(showValues);
}
