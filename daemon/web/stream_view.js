// One stream: what it is, its plots, and its alerts, annotations and rules.
import { get, problemOf } from "./api.js";
import { badge, chips, empty, h, patch, say } from "./dom.js";
import { Explorer } from "./explorer.js";
import * as format from "./format.js";
import { poll } from "./poll.js";
import { route } from "./route.js";
import { RowRates } from "./row_rates.js";
import { daemonNow } from "./status.js";
import { alertsCard, annotationsCard, rulesCard } from "./stream_tables.js";

// With more alerts than this, they are fetched anew only so often, unless their count changes.
const MANY_ALERTS = 500;
const MANY_ALERTS_MS = 10_000;
const MOST_ALERTS = 20_000;
const MOST_LOSSY_RANGES = 3;

function title(name, stream) {
  const back = h("a", { href: "#" }, "Streams");
  const rest = stream && [badge(stream.state), chips(stream.labels)];
  return h("div.row", {}, back, h("span.muted", {}, "/"), h("h1", {}, name), rest);
}

function facts(stream, rate) {
  const pairs = [
    ["Shape", `${format.count(stream.channels)} × ${stream.type}`],
    stream.image && ["Images", `${stream.image.width}×${stream.image.height}`],
    ["Clock", format.nominalRate(stream)],
    ["Rows", format.count(stream.rows)],
    ["Rows in", rate === null ? "–" : format.perSecond(rate)],
    ["Last row", format.ago(stream.last_row, daemonNow())],
    ["Stored", format.bytes(stream.stored_bytes)],
    ["Ratio", format.ratio(stream)],
    ["Codec", stream.codec],
  ].filter(Boolean);
  return h(
    "dl.facts",
    {},
    pairs.map(([name, text]) => h("div", {}, h("dt", {}, name), h("dd", {}, text))),
  );
}

function lossNotice(lossy) {
  const told = lossy.slice(-MOST_LOSSY_RANGES).map(({ start, end, bound }) => {
    const rows = `${format.count(start)} ${end == null ? "on" : `to ${format.count(end)}`}`;
    return `rows ${rows}, within ${bound}`;
  });
  const earlier = lossy.length - told.length;
  if (earlier > 0) told.push(`and ${format.plural(earlier, "earlier range")}`);
  return h("p.warning", {}, `Stored with loss: ${told.join("; ")}.`);
}

function notices({ failure, first, backfill_rows: backfill, watches = [], lossy = [] }) {
  const learning = watches.filter(({ state }) => state === "learning");
  const rulesAt = (progress) => {
    const own = learning.filter((watch) => format.progress(watch) === progress);
    return `${progress}, for ${[...new Set(own.map(({ rule }) => rule))].join(", ")}`;
  };
  const stages = [...new Set(learning.map(format.progress))].map(rulesAt);
  return [
    failure && h("p.problem", {}, `This stream takes no rows: ${failure}`),
    lossy.length > 0 && lossNotice(lossy),
    stages.length > 0 && h("p.muted", {}, `Learning a baseline: ${stages.join("; ")}.`),
    first > 0 && h("p.muted", {}, `The rows before ${format.count(first)} have expired.`),
    backfill > 0 && h("p.muted", {}, `A backfill has ${format.plural(backfill, "row")} to go.`),
  ];
}

export function showStream(root, state, signal) {
  const name = state.get("stream");
  document.title = `${name} · Hartley`;
  const rates = new RowRates();
  const heading = h("header.stack", {}, title(name));
  const problem = h("p.problem", { role: "alert", hidden: true });
  const body = h("div");
  const tables = h("div.cards");
  root.append(heading, problem, body, tables);

  let open = null;

  function close(...advice) {
    open?.closing.abort();
    open?.explorer.element.remove();
    open = null;
    patch(body, advice.length > 0 && h("div.card", {}, empty(...advice)));
    patch(tables);
  }
  signal.addEventListener("abort", () => close());

  function explore(stream, firing) {
    close();
    const closing = new AbortController();
    const marked = (marks, axis) => {
      const { stream } = explorer;
      const inView = h(
        "div.stack",
        {},
        alertsCard(marks, axis),
        annotationsCard(marks, axis, stream),
      );
      patch(tables, inView, rulesCard(stream));
    };
    const explorer = new Explorer(stream, firing, route(), marked, closing.signal);
    body.append(explorer.element);
    if ([root, document.body].includes(document.activeElement)) {
      explorer.lanes.focus({ preventScroll: true, focusVisible: false });
    }
    open = { explorer, closing, id: stream.id };
  }

  let fetched = null;

  async function alertsOf({ firing }) {
    if (!firing) return [];
    const isFresh = fetched?.firing === firing && performance.now() - fetched.at < MANY_ALERTS_MS;
    if (firing <= MANY_ALERTS || !isFresh) {
      const { alerts } = await get("alerts", { match: name, limit: MOST_ALERTS });
      fetched = { alerts, firing, at: performance.now() };
    }
    return fetched.alerts;
  }

  poll({
    signal,
    async work() {
      const stream = await get("stream", { stream: name });
      const alerts = await alertsOf(stream);
      if (signal.aborted) return;
      rates.observe([stream]);
      say(problem, "");
      patch(heading, title(name, stream), facts(stream, rates.of(stream)), notices(stream));
      if (!stream.rows) {
        const push = h("pre", {}, `hartley push ${format.shellWord(name)} FILE`);
        close("No rows yet", "They are drawn as soon as they arrive.", push);
        patch(tables, rulesCard(stream));
      } else if (open?.id === stream.id) {
        open.explorer.follow(stream, alerts);
      } else {
        explore(stream, alerts);
      }
    },
    failed(error) {
      if (![400, 403, 404].includes(error.status)) return say(problem, problemOf(error));
      patch(heading, title(name));
      close(error.status === 403 ? "This token may not read it" : "No such stream", error.message);
    },
  });
}
