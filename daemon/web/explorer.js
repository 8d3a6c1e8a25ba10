// A stream's signal, measures and heat map on one axis.
import { problemOf } from "./api.js";
import { axisOf } from "./axis.js";
import { sceneOf } from "./canvas.js";
import { addKeys, keyActions, keyHelp, RangeControls } from "./controls.js";
import { h, say } from "./dom.js";
import { Download } from "./download.js";
import { addGestures } from "./gestures.js";
import { HeatMap } from "./heat_map.js";
import { loadLanes } from "./lanes.js";
import { Levels } from "./levels.js";
import { Linked } from "./linked.js";
import { loadMarks } from "./marks.js";
import { Plot } from "./plot.js";
import { poll } from "./poll.js";
import { link, remember } from "./route.js";
import { Ruler } from "./ruler.js";
import { Selection } from "./selection.js";
import { Viewport } from "./viewport.js";

// While no row arrives, results and annotations still may.
const IDLE_MS = 2500;

export class Explorer {
  #plots = { signal: [], measure: [] };
  #groups = { signal: h("div"), measure: h("div") };
  #problem = h("p.problem", { role: "alert", hidden: true });
  #notice = h("p.muted", { hidden: true });
  #linkNotice = h("p.warning", { role: "status", hidden: true });
  #design = h("a.button", { title: "Try codecs on the rows in view" }, "Design a codec");
  #levels = new Levels();
  #marks = [];
  #pointer = null;
  #frame = 0;
  #linked = null;
  #version = "";
  #firstChannel = null;

  // `marked` gets the marks in view, and the axis, whenever they have been fetched.
  constructor(stream, firing, state, marked, signal) {
    const changed = () => this.#changed();
    Object.assign(this, { marked, signal });
    this.#linked = new Linked(state, stream);
    this.axis = axisOf(stream);
    this.viewport = new Viewport(this.axis, changed);
    this.selection = new Selection(this.#linked, changed, signal);
    this.heatMap = new HeatMap(changed);
    this.heatMap.chosen = this.#linked.heat;
    this.ruler = new Ruler(this.axis);
    this.download = new Download(stream.name, this.viewport, this.selection, signal);
    this.#build();

    const failed = (error) => say(this.#problem, problemOf(error));
    this.reload = poll({ work: () => this.#load(), failed, signal, everyMs: IDLE_MS });
    this.follow(stream, firing);

    const resizing = new ResizeObserver(() => this.#drawSoon());
    resizing.observe(this.element);
    addEventListener("themechange", () => this.#drawSoon(), { signal });
    signal.addEventListener("abort", () => {
      resizing.disconnect();
      for (const plot of this.#allPlots) plot.destroy();
    });
  }

  #build() {
    const { viewport, selection, heatMap } = this;
    const actions = keyActions(viewport, selection);
    this.controls = new RangeControls(viewport, actions);
    this.lanes = h(
      "div.lanes",
      { tabindex: 0, role: "group", "aria-label": "Plots", "aria-describedby": "key-help" },
      [this.ruler.element, this.#groups.signal, this.#groups.measure, heatMap.element],
    );
    const menus = [selection.channelPicker, selection.measurePicker, this.download];
    const toolbar = h(
      "header.row",
      {},
      this.controls.elements,
      h(
        "div.row.push",
        {},
        menus.map((menu) => menu.element),
        this.#design,
      ),
    );
    this.element = h(
      "section.card.explorer",
      {},
      toolbar,
      this.#problem,
      this.#linkNotice,
      this.lanes,
      this.#notice,
      keyHelp(),
    );
    addKeys(this.element, actions);
    addGestures(this.lanes, viewport, {
      width: () => this.#scene().width,
      point: (pointer) => {
        this.#pointer = pointer;
        this.#point(this.#scene());
      },
      click: (event) => {
        const channel = heatMap.channelAt(event.clientY)?.channel;
        if (channel === undefined) return;
        selection.pick(event.shiftKey ? [...new Set([...selection.channels, channel])] : [channel]);
      },
    });
  }

  follow(stream, firing) {
    Object.assign(this, { stream, firing });
    this.axis.follow(stream);
    this.selection.follow(stream, firing);
    const version = JSON.stringify([
      stream.rows,
      stream.first,
      stream.measures,
      stream.watches,
      firing,
    ]);
    if (version !== this.#version) this.reload();
    this.#version = version;
  }

  #changed() {
    const { stream, selection, viewport, heatMap } = this;
    if (this.signal.aborted) return;
    remember({ stream: stream.name, ...selection.state, ...viewport.state, heat: heatMap.chosen });
    say(this.#linkNotice, "");
    this.#drawSoon();
    this.reload();
  }

  async #restore() {
    const { stream, viewport, selection } = this;
    // A link may lead to results whose rows have expired, so the axis must reach them first.
    if (stream.first > 0) {
      const coarse = await loadLanes(stream, viewport, [0], selection.measures, 100);
      viewport.cover(coarse.cells);
    }
    await this.#linked.move(viewport);
    say(this.#linkNotice, this.#linked.notice);
    this.#linked = null;
  }

  async #load() {
    const { viewport, selection, heatMap } = this;
    if (this.#linked) await this.#restore();
    if (selection.channels[0] !== this.#firstChannel) heatMap.reveal(selection.channels[0]);
    this.#firstChannel = selection.channels[0];

    const { stream, firing } = this;
    const [{ width }, { whole }] = [this.#scene(), viewport];
    const [lanes, marks, levels] = await Promise.all([
      loadLanes(stream, viewport, selection.channels, selection.measures, width),
      loadMarks(stream, firing, viewport),
      this.#levels.load(stream, selection.channels),
      heatMap.load(stream, viewport, width),
    ]);
    if (this.signal.aborted) return;
    if (whole) viewport.cover(lanes.cells);
    this.#setLanes("signal", lanes.signals);
    this.#setLanes("measure", lanes.measures, levels);
    this.#marks = marks.all;
    this.marked(marks, this.axis);
    say(this.#problem, "");
    say(this.#notice, lanes.notice);
    this.#drawSoon();
  }

  #setLanes(kind, lanes, levels = []) {
    const plots = this.#plots[kind];
    for (const plot of plots.splice(lanes.length)) {
      plot.destroy();
      plot.element.remove();
    }
    lanes.forEach((lane, i) => {
      if (!plots[i]) this.#groups[kind].append((plots[i] = new Plot(kind)).element);
      plots[i].set(lane, levels);
    });
  }

  get #allPlots() {
    return Object.values(this.#plots).flat();
  }

  #scene() {
    return sceneOf(this.lanes, this.viewport, this.#marks);
  }

  #drawSoon() {
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => {
      if (this.signal.aborted || this.#linked) return;
      const scene = this.#scene();
      for (const part of [this.controls, this.download, ...this.#allPlots]) part.draw(scene);
      for (const part of [this.ruler, this.heatMap]) part.draw(scene, this.selection.channels);
      this.#point(scene);
      const { codec: design, name: stream } = this.stream;
      const [channel] = this.selection.channels;
      this.#design.href = link({ design, stream, ...this.viewport.bounds(), channel });
    });
  }

  #point(scene) {
    const x = this.#pointer && scene.from + this.#pointer.share * (scene.to - scene.from);
    const parts = [this.ruler, ...this.#allPlots, this.heatMap];
    for (const part of parts) part.point(scene, x, this.#pointer?.y);
  }
}
