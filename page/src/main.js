// Starts each view. Those that change the layout come before those that measure it.

import * as board from "page/board.js";
import { run } from "page/data.js";
import { byId, setText } from "page/dom.js";
import * as node from "page/node.js";
import * as plots from "page/plots.js";
import { update } from "page/state.js";
import * as transport from "page/transport.js";
import * as tree from "page/tree.js";
import * as world from "page/world.js";

setText(byId("title"), run.title);
setText(byId("notices"), run.notices.join(" "));
byId("notices").hidden = run.notices.length === 0;
[transport, board, node, tree, world, plots].forEach((view) => view.start());
update();
const observer = new ResizeObserver(() => update());
document.querySelectorAll("canvas").forEach((canvas) => observer.observe(canvas));
document.body.dataset.ready = "true";
