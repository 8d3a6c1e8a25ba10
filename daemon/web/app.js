import { showDesigner } from "./designer_view.js";
import { showList } from "./list_view.js";
import { route } from "./route.js";
import { watchStatus } from "./status.js";
import { showStream } from "./stream_view.js";

// The first whose key is in the hash is shown. It fills `root`, and stops when `signal` aborts.
const VIEWS = [
  ["design", showDesigner],
  ["stream", showStream],
];

const root = document.getElementById("view");
let leaving = new AbortController();

function show() {
  leaving.abort();
  leaving = new AbortController();
  const state = route();
  const view = VIEWS.find(([key]) => state.get(key))?.[1] ?? showList;
  root.replaceChildren();
  view(root, state, leaving.signal);
}

addEventListener("hashchange", () => {
  root.focus({ preventScroll: true });
  scrollTo(0, 0);
  show();
});
watchStatus();
show();
