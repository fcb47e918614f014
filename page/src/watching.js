// Shows a run that a host program steps.

import { ghost, run } from "page/data.js";
import * as diagram from "page/diagram.js";
import { listen } from "page/feed.js";
import { showRun, state } from "page/state.js";
import { startViews } from "page/views.js";

/** @param {{run: import("page/data.js").Run}} told */
function takeRun({ run: next }) {
  const isNew = next.serial !== run.serial;
  // The cursor keeps up with the run, unless the user has moved it back.
  const isAtHead = isNew || state.row === run.lastRow;
  showRun(next, { ghost: isNew && run.lastRow > 0 ? run : ghost, isAtHead });
  document.body.dataset.ready = "true";
}

startViews(diagram);
// The user may be in another tab, in the notebook that makes the steps.
listen({ run: takeRun }, { whileHidden: true });
