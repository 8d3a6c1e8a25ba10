// All streams, a page at a time, under the alerts that are firing.
import { get, problemOf } from "./api.js";
import { badge, chips, empty, h, patch, say, table } from "./dom.js";
import { FiringCard } from "./firing_card.js";
import * as format from "./format.js";
import { poll } from "./poll.js";
import { link, remember } from "./route.js";
import { RowRates } from "./row_rates.js";
import { daemonNow } from "./status.js";

const PAGE = 50;

// KEY=VALUE is a label. Other words are parts of the name, in order, or else a pattern for it.
function parseFilter(text) {
  const words = (text.match(/(?:"[^"]*"?|[^\s"])+/g) ?? []).map((word) => word.replaceAll('"', ""));
  const name = words.filter((word) => !word.includes("=")).join("*");
  const isPattern = words.some((word) => !word.includes("=") && /[*?]/.test(word));
  return {
    match: name ? (isPattern ? name : `*${name}*`) : null,
    label: words.filter((word) => word.indexOf("=") > 0),
  };
}

function streamColumns(rates) {
  const arriving = (stream) => {
    const rate = rates.of(stream);
    return rate === null ? "–" : format.perSecond(rate);
  };
  const state = ({ state, rules = [], lossy }) => [
    badge(state),
    lossy?.length > 0 && [" ", badge("lossy")],
    h("span.muted.wide", {}, ` ${rules.join(", ")}`),
  ];
  return [
    ["Name", "text", ({ name }) => h("a", { href: link({ stream: name }) }, name)],
    ["State", "", state],
    ["Labels", "wide", (stream) => h("div.row", {}, chips(stream.labels))],
    ["Shape", "number wide", (stream) => `${format.count(stream.channels)} × ${stream.type}`],
    ["Clock", "number wide", format.nominalRate],
    ["Rows in", "number", arriving],
    ["Rows", "number wide", (stream) => format.count(stream.rows)],
    ["Stored", "number wide", (stream) => format.bytes(stream.stored_bytes)],
    ["Ratio", "number", format.ratio],
    ["Last row", "number wide", (stream) => format.ago(stream.last_row, daemonNow())],
  ];
}

function noStreams(filtered) {
  if (filtered) {
    return empty(
      "No stream matches",
      "Filter by part of a name, a pattern such as rig/*, or KEY=VALUE.",
    );
  }
  return empty(
    "No streams yet",
    "Push a recording, and it appears here.",
    h("pre", {}, "hartley push rig/motor motor.wav"),
  );
}

export function showList(root, state, signal) {
  document.title = "Hartley";
  let page = Math.max(0, Math.min(parseInt(state.get("page")) - 1, 1e6)) || 0;
  const rates = new RowRates();

  const turnTo = (wanted) => {
    page = wanted;
    remember({ filter: filter.value || null, page: page ? page + 1 : null });
    hurry();
  };
  const filter = h("input.filter.push", {
    type: "search",
    value: state.get("filter"),
    placeholder: "Filter by name or label=value",
    "aria-label": "Filter streams",
    oninput: () => turnTo(0),
  });
  const previous = h("button.push", { onclick: () => turnTo(Math.max(0, page - 1)) }, "Previous");
  const next = h("button", { onclick: () => turnTo(page + 1) }, "Next");
  const position = h("span.muted");
  const pager = h("footer.row", { hidden: true }, position, previous, next);
  const summary = h("span.muted");
  const problem = h("p.problem", { role: "alert", hidden: true });
  const list = h("div.scroll");
  const firing = new FiringCard(() => hurry());
  const heading = h("header.row", {}, h("h1", {}, "Streams"), summary, filter);
  const designer = h("a", { href: link({ design: "default" }) }, "The codec designer");
  root.append(
    firing.element,
    h("section.card", { "aria-label": "Streams" }, heading, problem, list, pager),
    h("p.muted", {}, designer, " shows what each stage of a codec does to a stream or a file."),
  );

  function renderStreams({ streams, total, firing }, skip) {
    rates.observe(streams);
    patch(
      summary,
      `${format.count(total)} in all`,
      firing > 0 && ` · ${format.count(firing)} firing`,
    );
    patch(list, total ? table(streamColumns(rates), streams) : noStreams(filter.value.trim()));
    const [first, last] = [skip + 1, skip + streams.length].map(format.count);
    patch(position, `${first}–${last} of ${format.count(total)}`);
    pager.hidden = total <= PAGE;
    previous.disabled = skip === 0;
    next.disabled = skip + PAGE >= total;
  }

  const hurry = poll({
    signal,
    async work() {
      const [which, skip] = [parseFilter(filter.value), page * PAGE];
      const listed = await get("streams", { ...which, order: "state", skip, limit: PAGE });
      const alerts = await firing.load(which, listed);
      if (signal.aborted) return;
      if (skip && skip >= listed.total)
        return turnTo(Math.max(0, Math.ceil(listed.total / PAGE) - 1));
      say(problem, "");
      document.title = listed.firing ? `(${listed.firing}) Hartley` : "Hartley";
      firing.show(alerts, listed.firing);
      renderStreams(listed, skip);
    },
    failed: (error) => say(problem, problemOf(error)),
  });
}
