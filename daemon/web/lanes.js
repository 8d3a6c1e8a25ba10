// Fetches what the plots show, as the lanes that Plot takes.
import { get } from "./api.js";
import { roundStep } from "./axis.js";
import { cellsOf } from "./cells.js";
import { count, duration, measureTitle, plural } from "./format.js";
import { onChannels } from "./marks.js";

const MOST_POINTS = 2000;
// A pause of fewer steps than this is too narrow to look into.
const HIDING_STEPS = 4;

// A window that starts before the view may reach into it.
export const marginFor = ({ hop }, axis) => hop * axis.rowLength;

function placed(series, axis, chosen) {
  const slot = (channel) => ({ ...channel, slot: chosen.indexOf(channel.channel) });
  return {
    cells: series ? cellsOf(series, axis, series.span) : [],
    channels: series?.channels.map(slot).sort((a, b) => a.slot - b.slot) ?? [],
  };
}

function signalLanes(stream, series, axis, chosen) {
  const { cells, channels } = placed(series, axis, chosen);
  const stepped = Boolean(series?.counts);
  const step = stepped && (series.span ? duration(series.span) : plural(series.step, "row"));
  const resolution = stepped ? `least, mean and greatest of ${step}` : "samples";
  const caveat = series?.approximate && "stored with loss";
  return chosen.map((index) => {
    const { name, unit } = stream.channel_list[index];
    return {
      title: name,
      detail: [unit, resolution, caveat].filter(Boolean).join(" · "),
      empty: "No rows here",
      cells,
      channels: channels.filter(({ channel }) => channel === index),
      stepped,
      concerns: (mark) => onChannels(mark, [index]),
    };
  });
}

function measureLane(measure, series, axis, chosen) {
  const title = measureTitle(measure.name);
  const spec = title === measure.kind ? measure.spec.slice(title.length + 1) : measure.spec;
  const caveat = series?.approximate ? "approximate, from rows stored with loss · " : "";
  return {
    title,
    measure: measure.name,
    detail: caveat + spec.replaceAll(",", ", "),
    empty: `No window of ${plural(measure.window, "row")} is measured here`,
    ...placed(series, axis, chosen),
    stepped: true,
    concerns: (mark) =>
      onChannels(mark, chosen) && (mark.kind !== "alert" || mark.measure === measure.name),
  };
}

function gapNotice(gaps = []) {
  const told = gaps
    .slice(0, 3)
    .map(({ start, end, cause }) => `Rows ${count(start)} to ${count(end)} are gone: ${cause}.`);
  return [...told, gaps.length > 3 ? `So are ${count(gaps.length - 3)} more ranges.` : ""]
    .join(" ")
    .trim();
}

export async function loadLanes(stream, viewport, channels, measures, width) {
  const { axis } = viewport;
  const points = Math.min(MOST_POINTS, Math.ceil(1.5 * width));
  const query = async (what, margin) => {
    const range = viewport.bounds(margin);
    return (
      await get("query", { stream: stream.name, channel: channels, points, ...range, ...what })
    ).series;
  };
  const alike = (hop) => {
    const names = measures.filter((measure) => measure.hop === hop).map(({ name }) => name);
    return query({ measure: names }, marginFor({ hop }, axis));
  };
  // A step of rows tells only where it begins and ends, so a burst between two pauses may hide in
  // one. Steps of time cost the daemon more, and are asked for only then.
  const rows = async () => {
    const margin = Math.min(axis.rowLength, viewport.length);
    const [series] = await query({ samples: true }, margin);
    const cells = series?.counts && axis.timed ? cellsOf(series, axis) : [];
    const reach = cells.length ? cells.at(-1).to - cells[0].from : 0;
    const span = roundStep(Math.max(1, viewport.length / points, reach / points));
    if (!cells.some(({ split }) => split > HIDING_STEPS * span)) return series;
    const step = `${BigInt(Math.round(span))}ns`;
    const [timed] = await query({ samples: true, points: null, step }, margin);
    return timed && { ...timed, span };
  };
  const hops = [...new Set(measures.map(({ hop }) => hop))];
  const [samples, ...groups] = await Promise.all([rows(), ...hops.map(alike)]);
  const results = new Map(groups.flat().map((series) => [series.measure, series]));
  const signals = signalLanes(stream, samples, axis, channels);
  const lanes = measures.map((measure) =>
    measureLane(measure, results.get(measure.name), axis, channels),
  );
  return {
    signals,
    measures: lanes,
    cells: [signals[0], ...lanes].flatMap((lane) => lane.cells),
    notice: gapNotice(samples?.gaps?.filter(({ end }) => end > stream.first)),
  };
}
