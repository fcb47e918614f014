// Values as people read them.

import { run, track } from "page/data.js";

/**
 * Rounds to some digits, but never pads the whole part with zeros.
 * @param {number} number
 */
export function brief(number, digits = 5) {
  const isLong = Math.abs(number) >= 10 ** digits && Math.abs(number) < 1e9;
  const rounded = isLong ? Math.round(number) : Number(number.toPrecision(digits));
  const isPlain = rounded === 0 || (Math.abs(rounded) >= 1e-4 && Math.abs(rounded) < 1e9);
  return isPlain ? String(rounded) : rounded.toExponential();
}

/** A brief text has room for this many elements, and so has a tooltip. */
const FEW_ELEMENTS = 16;

/**
 * A float, a symbol, a vector or a matrix on one row, briefly and with all digits. What is rounded or cut says so.
 * @param {import("page/data.js").Who} who
 * @param {import("page/data.js").Series[]} elements
 * @param {number} row
 * @param {number} [most] The elements that there is room for.
 */
export function textsOf(who, elements, row, most = FEW_ELEMENTS) {
  const values = elements.slice(0, most).map((series) => track(who, series.feed).at(row));
  /** @param {(number: number) => string} spell */
  const text = (spell) => {
    const all = values.map((value, at) => {
      const { name, isSymbol } = elements[at];
      const text = isSymbol ? run.symbols[value] : spell(value);
      if (elements.length === 1) return text;
      const isLast = elements[at + 1]?.name.endsWith("][0]") ?? true;
      const opens = /\]\[0\]$/.test(name) ? "[" : "";
      const closes = /\]\[\d+\]$/.test(name) && isLast ? "]" : "";
      return `${opens}${text}${closes}`;
    });
    if (elements.length > most) all.push("…");
    return elements.length > 1 ? `[${all.join(", ")}]` : all.join("");
  };
  /** @param {number} value */
  const marked = (value) => {
    const short = brief(value, values.length > 1 ? 3 : 5);
    return Number(short) === value || Number.isNaN(value) ? short : `≈${short}`;
  };
  return { short: text(marked), full: text(String) };
}
