// Takes the messages of the server, one at a time. `src/tools/serve/feed.rs` writes them.

import { runOf } from "page/data.js";
import { byId, make } from "page/dom.js";

/** After a failure, it asks again in this many milliseconds. */
const RETRY = 2000;

const gone = make("aside", "banner alarm", "blocktree no longer serves this page.");
gone.role = "alert";

/** A page that nobody can see asks for nothing, which spares the server. */
async function whenVisible() {
  while (document.hidden)
    await new Promise((done) => addEventListener("visibilitychange", done, { once: true }));
}

/**
 * @param {ArrayBuffer} bytes
 * @returns {[string, any]} The topic, and what is said of it.
 */
function unpack(bytes) {
  const end = 4 + new DataView(bytes).getUint32(0, true);
  const [topic, body] = JSON.parse(new TextDecoder().decode(new Uint8Array(bytes, 4, end - 4)));
  if (topic !== "run") return [topic, body];
  const run = runOf(body.contents, new DataView(bytes, end), body.serial);
  return [topic, { run, about: body.about }];
}

/** @param {number} after */
async function next(after) {
  const response = await fetch(`next?after=${after}`);
  if (!response.ok) throw new Error(response.statusText);
  const number = Number(response.headers.get("X-Number"));
  return number ? { number, bytes: await response.arrayBuffer() } : null;
}

/** @param {Record<string, (body: any) => void>} handlers One for each topic. */
export async function listen(handlers, { whileHidden = false } = {}) {
  for (let after = 0; ;) {
    if (!whileHidden) await whenVisible();
    const message = await next(after).catch(() => undefined);
    if (message === undefined) {
      byId("header").after(gone);
      await new Promise((done) => setTimeout(done, RETRY));
      continue;
    }
    gone.remove();
    if (message === null) continue;
    after = message.number;
    const [topic, body] = unpack(message.bytes);
    try {
      handlers[topic](body);
    } catch (error) {
      reportError(error);
    }
  }
}
