// Chooses whom the page looks at: the model, or one agent of a group.

import { run, track } from "page/data.js";
import { byId, whenChanged } from "page/dom.js";
import { cast, focus, follow, state } from "page/state.js";

const casts = /** @type {HTMLSelectElement} */ (byId("cast"));
const agent = /** @type {HTMLInputElement} */ (byId("agent"));

function show() {
  casts.replaceChildren();
  run.casts.forEach(({ name, agents }, at) => {
    if (agents.length) casts.add(new Option(name ?? "the model", String(at)));
  });
  byId("focus-pane").hidden = casts.length < 2;
  casts.value = String(state.who.cast);
  agent.value = String(cast().agents[state.who.agent]);
  agent.hidden = cast().agents.length < 2;
}

/** Only a sample of a large group is there, so this goes on to the next of those. */
function chooseAgent() {
  const { agents } = cast();
  const wanted = Number(agent.value);
  const next =
    wanted > agents[state.who.agent]
      ? agents.findIndex((id) => id >= wanted)
      : agents.findLastIndex((id) => id <= wanted);
  focus({ cast: state.who.cast, agent: next < 0 ? state.who.agent : next });
}

export function start() {
  casts.onchange = () => focus({ cast: Number(casts.value), agent: 0 });
  agent.onchange = chooseAgent;
  follow(whenChanged(() => [run.serial, state.who], show));
  follow(() => {
    const { active } = cast();
    byId("inactive").hidden = active === null || track(state.who, active).at(state.row) !== 0;
  });
}
