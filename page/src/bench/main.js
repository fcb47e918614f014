// The workbench: the views of a run, and those that edit its model.

import "page/bench/parts.js";
import * as diagramEdits from "page/bench/diagram-edits.js";
import * as diagram from "page/bench/diagram.js";
import * as inspector from "page/bench/inspector.js";
import * as lists from "page/bench/lists.js";
import * as live from "page/bench/live.js";
import { bench, redraw } from "page/bench/model.js";
import * as notices from "page/bench/notices.js";
import * as params from "page/bench/params.js";
import * as treeEdits from "page/bench/tree-edits.js";
import * as tree from "page/bench/tree.js";
import { ghost, run } from "page/data.js";
import { byId, whenChanged } from "page/dom.js";
import { listen } from "page/feed.js";
import { cast, follow, showRun, state, update } from "page/state.js";
import { startViews } from "page/views.js";

/** @typedef {import("page/data.js").Run} Run */

function focusChoice() {
  if (bench.choice?.item) tree.focusChoice();
  else if (bench.choice?.card) diagram.focusChoice();
  else byId("add-param").focus();
}

const actions = () => [treeEdits, diagramEdits, lists].flatMap((edits) => edits.otherActions());

/**
 * The ghost is the run before. While a value is on trial, it stays that of the value in the file.
 * @param {{run: Run, about: import("page/bench/server.js").About}} told
 */
function takeRun({ run: next, about }) {
  const isNew = next.serial !== run.serial;
  const staysGhost = !isNew || bench.about?.isTrial || !run.isFinished;
  // The cursor keeps up with a live run and with a log that grows, unless the user has moved it.
  const hasLogGrown = bench.document?.sort === "log" && !isNew;
  const isUnmoved = state.row === run.lastRow || (hasLogGrown && state.row === 0);
  const isAtHead = about.isPaced ? isNew || isUnmoved : hasLogGrown && isUnmoved;
  bench.about = about;
  if (isNew) tree.forgetNode();
  if (bench.obstacle && bench.obstacle.serial < next.serial) bench.obstacle = null;
  showRun(next, { ghost: staysGhost ? ghost : run, isAtHead });
  params.noteRun(next.serial);
  document.body.dataset.run = next.isFinished ? String(next.serial) : "";
}

startViews(
  tree,
  diagram,
  { start: () => inspector.start(actions, focusChoice) },
  params,
  lists,
  live,
  notices,
);
follow(
  whenChanged(
    () => [cast().name],
    () => bench.document && redraw(),
  ),
);

listen({
  async document(told) {
    bench.document = told;
    document.body.dataset.sort = told.sort;
    update();
    // The page that has made an edit has drawn it already.
    await redraw(told.revision);
    document.body.dataset.ready = "true";
  },
  run: takeRun,
  trials: params.noteTrials,
  obstacle(told) {
    bench.obstacle = told;
    params.noteRun(told.serial);
    update();
  },
});
