// Puts the parts of `parts.html` in their places. It is imported before all that looks for them.

import { byId } from "page/dom.js";

const template = /** @type {HTMLTemplateElement} */ (byId("parts"));
for (const part of [...template.content.children]) {
  const { after, before } = /** @type {HTMLElement} */ (part).dataset;
  if (after) document.querySelector(after)?.after(part);
  if (before) document.querySelector(before)?.before(part);
}
byId("inspector").after(byId("node"));
byId("help").textContent =
  "In a drawing, the arrows move and Enter edits. Each button's tooltip has its key. " +
  "Ctrl+Z undoes, and Space plays.";
document.body.classList.add("bench");
