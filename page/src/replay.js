// Shows the run that the page itself holds.

import { runOf } from "page/data.js";
import * as diagram from "page/diagram.js";
import { byId } from "page/dom.js";
import { showRun } from "page/state.js";
import { startViews } from "page/views.js";

const text = atob(byId("tracks").textContent);
const packed = new Uint8Array(text.length);
for (let at = 0; at < text.length; at++) packed[at] = text.charCodeAt(at);
const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
const bytes = new DataView(await new Response(stream).arrayBuffer());

startViews(diagram);
showRun(runOf(JSON.parse(byId("contents").textContent), bytes, 0));
document.body.dataset.ready = "true";
