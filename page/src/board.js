// What is told in words and numbers: whom the page looks at, its values, and what was said.

import { MODEL, run, textsOf, track } from "page/data.js";
import { byId, choice, make, setText, whenChanged } from "page/dom.js";
import { focus, follow, reading, state, update } from "page/state.js";

/** @typedef {import("page/data.js").Who} Who */

/** The elements that show a value. @type {{element: Element, who: Who, named: import("page/data.js").Named}[]} */
let readings = [];
/** A block of the diagram has room for this many elements. */
const IN_DIAGRAM = 3;

const HEADINGS = { variable: "Blackboard", signal: "Signals", param: "Params" };

/**
 * @param {Who} who
 * @param {string} [owner] Whose they are, if that is not plain.
 */
function sections(who, owner) {
  return Object.entries(HEADINGS).flatMap(([section, heading]) => {
    const lines = run.casts[who.cast].values
      .filter((named) => named.section === section)
      .map((named) => {
        const element = make("span", "value");
        element.dataset.name = named.name;
        readings.push({ element, who, named });
        const line = make("div", "", named.name, element);
        line.title = named.source;
        return line;
      });
    const title = owner ? `${owner} ${heading.toLowerCase()}` : heading;
    return lines.length ? [make("h2", "", title), ...lines] : [];
  });
}

function buildBoard() {
  const { who } = state;
  const { values, diagram, nodes } = run.casts[who.cast];
  readings = [];
  byId("board").replaceChildren(...sections(who));
  if (who.cast !== MODEL.cast) byId("board").append(...sections(MODEL, "The model's"));
  byId("board-pane").hidden = readings.length === 0;

  byId("diagram-pane").hidden = diagram === null;
  document.body.classList.remove("diagram-on-top");
  if (diagram === null) return;
  const svg = new DOMParser().parseFromString(diagram, "image/svg+xml").documentElement;
  byId("diagram").style.setProperty("--natural", `${svg.getAttribute("width")}px`);
  byId("diagram").replaceChildren(svg);
  const isWide = Number(svg.getAttribute("width")) > innerWidth / 2;
  document.body.classList.toggle("diagram-on-top", isWide && nodes.length === 0);
  for (const element of byId("diagram").querySelectorAll("[data-name]")) {
    const named = values.find(({ name }) => name === element.getAttribute("data-name"));
    if (named) readings.push({ element, who, named });
    else element.remove();
  }
}

function showValues() {
  for (const { element, who, named } of readings) {
    const { shown, full } = reading(who, named.elements);
    const most = named.elements.length > IN_DIAGRAM ? IN_DIAGRAM - 1 : IN_DIAGRAM;
    const isDrawn = element instanceof SVGElement;
    setText(element, isDrawn ? textsOf(who, named.elements, state.row, most).short : shown);
    element.setAttribute("title", full);
  }
}

function startFocus() {
  const casts = /** @type {HTMLSelectElement} */ (byId("cast"));
  const agent = /** @type {HTMLInputElement} */ (byId("agent"));
  run.casts.forEach(({ name, agents }, at) => {
    if (agents.length) casts.add(new Option(name ?? "the model", String(at)));
  });
  byId("focus-pane").hidden = casts.length < 2;
  casts.onchange = () => focus({ cast: Number(casts.value), agent: 0 });
  agent.onchange = () => {
    // Only a sample of a large group is there, so this goes on to the next of those.
    const { agents } = run.casts[state.who.cast];
    const wanted = Number(agent.value);
    const next =
      wanted > agents[state.who.agent]
        ? agents.findIndex((id) => id >= wanted)
        : agents.findLastIndex((id) => id <= wanted);
    focus({ cast: state.who.cast, agent: next < 0 ? state.who.agent : next });
  };
  const show = () => {
    const { agents } = run.casts[state.who.cast];
    casts.value = String(state.who.cast);
    agent.value = String(agents[state.who.agent]);
    agent.hidden = agents.length < 2;
  };
  follow(whenChanged(() => [state.who], show));
  follow(() => {
    const { active } = run.casts[state.who.cast];
    byId("inactive").hidden = active === null || track(state.who, active).at(state.row) !== 0;
  });
}

/**
 * Fills a list whose items lead to their rows.
 * @param {string} id
 * @param {import("page/data.js").Remark[]} remarks
 * @param {(text: string) => (Node | string)[]} content
 */
function list(id, remarks, content) {
  byId(`${id}-pane`).hidden = remarks.length === 0;
  return remarks.map(({ row, text }) =>
    byId(id).appendChild(choice(() => update({ row }), ...content(text))),
  );
}

function startRemarks() {
  list("failures", run.failures, (text) => {
    const [first, ...rest] = text.split("\n");
    // The lines wrap here, so an underline would point at nothing.
    const lines = rest.filter((line) => /[^\s|^]/.test(line)).map((line) => line.trim());
    return [first.replace(/^error: /, ""), make("pre", "", lines.join("\n"))];
  });
  const items = list("said", run.lines, (text) => [text]);
  const latest = () => run.lines.findLastIndex(({ row }) => row <= state.row);
  const show = () => {
    const now = latest();
    items.forEach((item, at) => item.classList.toggle("later", at > now));
    byId("said").scrollTop = (items[now]?.offsetTop ?? 0) - byId("said").clientHeight / 2;
  };
  follow(whenChanged(() => [latest()], show));
}

export function start() {
  byId("enlarge").onchange = () => byId("diagram-pane").classList.toggle("large");
  startFocus();
  startRemarks();
  follow(whenChanged(() => [state.who], buildBoard));
  follow(showValues);
  const inFull = /** @type {HTMLInputElement} */ (byId("in-full"));
  inFull.onchange = () => update({ isInFull: inFull.checked });
}
