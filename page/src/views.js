// Starts the views of a run. Those that change the layout come before those that measure it.

import * as board from "page/board.js";
import { run } from "page/data.js";
import { byId, setText } from "page/dom.js";
import * as focus from "page/focus.js";
import * as node from "page/node.js";
import * as plots from "page/plots/list.js";
import * as remarks from "page/remarks.js";
import { follow, update } from "page/state.js";
import * as transport from "page/transport.js";
import * as tree from "page/tree.js";
import * as world from "page/world.js";

/** @param {{start: () => void}[]} others More views that change the layout. */
export function startViews(...others) {
  follow(() => {
    setText(byId("title"), run.title || document.title);
    setText(byId("notices"), run.notices.join(" "));
    byId("notices").hidden = run.notices.length === 0;
  });
  for (const view of [transport, focus, remarks, board, ...others, node, tree, world, plots])
    view.start();
  const observer = new ResizeObserver(() => update());
  document.querySelectorAll("canvas, .column").forEach((box) => observer.observe(box));
  new ResizeObserver(([{ target }]) => {
    document.body.style.setProperty("--header", `${target.clientHeight}px`);
  }).observe(byId("header"));
}
