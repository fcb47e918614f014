// The kinds of nodes that can be added.

import { pick } from "page/bench/dialog.js";
import { ask, isXml } from "page/bench/server.js";

/** @typedef {import("page/bench/server.js").Kind} Kind */

/** These come first, since most models are made of them. */
const COMMON = `sequence selector action wait set parallel machine guard repeat
  integrator gain adder step sine pid lowpass clamp delay
  Sequence Fallback ReactiveSequence Inverter RetryUntilSuccessful`.split(/\s+/);

/** What each use offers, and what it makes of any other text. */
const USES = {
  node: { fits: (/** @type {Kind} */ kind) => kind.is_behavior, other: "condition" },
  wrapper: { fits: (/** @type {Kind} */ kind) => kind.takes_children, other: "node" },
  block: { fits: (/** @type {Kind} */ kind) => !kind.is_behavior, other: "formula" },
};

/**
 * @param {string} title
 * @param {import("page/bench/server.js").Address} near
 * @param {keyof typeof USES} use
 * @returns {Promise<{name: string, section?: string, template: string} | null>}
 */
export async function pickKind(title, near, use) {
  const { fits } = USES[use];
  const other = isXml(near) ? "node of your own" : USES[use].other;
  /** @type {Kind[]} */
  const all = await ask("palette", { file: near.file });
  // A block can stand in a tree too, but is seldom what is looked for.
  const kinds = use === "node" ? all : all.filter(fits);
  /** @param {Kind} kind */
  const rank = (kind) => {
    const common = COMMON.indexOf(kind.name);
    return (common < 0 ? COMMON.length : common) + (fits(kind) ? 0 : COMMON.length + 1);
  };
  const offers = kinds
    .sort((a, b) => rank(a) - rank(b))
    .map((kind) => ({ label: kind.name, detail: kind.section, help: kind.help, value: kind }));
  return pick(title, offers, {
    placeholder: `Search, or type a ${other}`,
    offer: (text) => ({
      label: text,
      detail: `as a ${other}`,
      value: { name: "y", template: text },
    }),
  });
}
