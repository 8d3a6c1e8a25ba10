// The rows that designs are tried on: a stretch of a stream, or a file.
import { get, post } from "./api.js";
import { choice, field, h, offer, patch, say } from "./dom.js";
import { bytes, count, plural } from "./format.js";
import { Portrait } from "./portrait.js";

// The daemon's kMostUploadBytes.
const MOST_FILE_BYTES = 16 << 20;
const MOST_OFFERED_STREAMS = 50;
const PATIENCE_MS = 30_000;
const SPANS = [64, 256, 1024, 4096];
const TYPES = ["u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64", "f32", "f64"];
const FORMATS = ["raw", "csv", "tsv", "wav", "flac", "npy", "edf", "hty"];
// The flags of `compress`, each with an example or its choices. The daemon's errors name them so.
const FLAGS = { dtype: TYPES, channels: "1", image: "WxH" };
const MORE_FLAGS = {
  "input-format": FORMATS,
  columns: "A,B",
  rate: "Hz",
  start: "RFC 3339",
  axis: "0",
  time: "column",
  "time-unit": "s",
  timezone: "UTC",
  dates: ["dmy", "mdy", "ymd"],
  separator: ";",
  decimal: ".",
  "header-line": "1",
  "skip-lines": "0",
  missing: "-9999",
  encoding: "utf-8",
  "skip-bad-lines": ["true"],
};

export class DesignSource {
  stream = null;
  portrait = new Portrait();
  #range = {};
  #isCut = false;
  #file = null;
  #place = {};
  #flags = new Map();
  #facts = h("p.muted");
  #notes = h("p.muted", { hidden: true });
  #problem = h("span.problem", { role: "alert" });
  #streams = h("datalist", { id: "design-streams" });
  #name = h("input", {
    list: "design-streams",
    placeholder: "Name",
    autocomplete: "off",
    oninput: () => this.#offerStreams(),
    onchange: () => this.#takeStream(this.#name.value.trim()),
  });
  #picker = h("input.visually-hidden", {
    type: "file",
    onchange: () => this.takeFile(this.#picker.files[0]),
  });
  #newest = h("button", { onclick: () => this.#takeStream(this.stream) }, "Newest rows");
  #channel = h("select", { onchange: () => this.#look({ channel: this.#channel.value }) });
  #at = h("input", { type: "range", onchange: () => this.#look({ at: this.#at.value }) });
  #span = choice(
    SPANS.map((span) => [span, `${count(span)} values`]),
    1024,
  );

  // `changed` is called when the designs must be tried again.
  constructor(state, changed, redraw) {
    this.changed = changed;
    this.#name.value = this.stream = state.get("stream");
    this.#range = { from: state.get("from"), to: state.get("to") };
    this.#place = { channel: state.get("channel"), at: state.get("at") };
    this.#span.addEventListener("change", redraw);
    const more = h("div.row", {}, this.#flagFields(MORE_FLAGS));
    this.reading = h("div.row.reading", {}, this.#flagFields(FLAGS), [
      h("details", {}, h("summary", {}, "More options"), more),
    ]);
    this.failure = h("p.row", {}, this.#problem, h("button", { onclick: changed }, "Try again"));
    const looking = [field("Channel", this.#channel), field("Show", this.#span)];
    this.view = h("div.stage", {}, [
      h("div.row", {}, looking, h("div.position", {}, field("From row", this.#at))),
      this.portrait.element,
    ]);
    this.element = h(
      "section.card.source",
      { "aria-label": "Input" },
      h("header.row", {}, [
        h("h2", {}, "Input"),
        [field("Stream", this.#name), this.#streams, this.#newest, h("span.muted", {}, "or")],
        h("label.button", {}, this.#picker, "Choose a file"),
      ]),
      [this.reading, this.#facts, this.#notes, this.failure, this.view],
    );
    this.#offerStreams();
    this.show(null);
  }

  get isChosen() {
    return Boolean(this.stream || this.#file);
  }

  get span() {
    return Number(this.#span.value);
  }

  // For the URL, which cannot hold a file.
  get state() {
    return this.stream ? { stream: this.stream, ...this.#range, ...this.#place } : {};
  }

  ask(codec) {
    if (this.stream) return get("design", { ...this.state, codec }, PATIENCE_MS);
    const given = [...this.#flags].map(([flag, { value }]) => [flag, value.trim() || null]);
    const parameters = { name: this.#file.name, ...Object.fromEntries(given), ...this.#place };
    return post("design/file", { ...parameters, codec }, this.#file.body, PATIENCE_MS);
  }

  show(reply, problem = "") {
    patch(this.#problem, problem);
    this.failure.hidden = !problem;
    this.failure.lastChild.hidden = !this.isChosen;
    this.reading.hidden = !this.#file;
    this.#newest.hidden = !this.stream;
    this.view.hidden = !reply;
    say(this.#notes, reply?.notes.filter((note) => !note.startsWith("took ")).join("; "));
    const advice =
      "Name a stream, or choose or drop a file of up to 16 MiB: a table, WAV, FLAC, NPY, EDF, " +
      ".hty, raw samples or text. The daemon keeps nothing of it.";
    if (!reply) return say(this.#facts, this.#file?.name ?? (!this.stream && advice));
    const { input, trace, channel } = reply;
    // So that every design gets the same rows, however the stream grows.
    if (this.stream) this.#range = { from: input.start, to: input.end };
    this.#isCut ||= !input.whole;
    say(this.#facts, this.#describe(input, trace));
    offer(this.#channel, [...input.channels.entries()], channel);
    const step = trace.samples.image ? (input.image?.width ?? 1) * (input.image?.height ?? 1) : 1;
    Object.assign(this.#at, { min: input.start, max: input.end - 1, step, value: trace.at });
    this.portrait.set(trace.samples, trace.at);
  }

  #describe({ type, channels, image, start, end, raw_bytes: size }, trace) {
    const rows = (from, to) => `rows ${count(from)} to ${count(to)}`;
    const isPart = trace.end - trace.start < end - start;
    return [
      this.#file?.name,
      `${count(channels.length)} × ${type}`,
      image && `images of ${image.width}×${image.height}`,
      `${this.stream ? rows(start, end) : plural(end - start, "row")}, ${bytes(size)}`,
      this.#isCut && "the last of those asked for, up to 4 MiB",
      isPart && `stages are shown for ${rows(trace.start, trace.end)}`,
    ]
      .filter(Boolean)
      .join(" · ");
  }

  async takeFile(file) {
    if (!file) return;
    let [body, problem] = [null, `${file.name} is over 16 MiB; try 'hartley explore' on it.`];
    try {
      if (file.size <= MOST_FILE_BYTES) body = new Blob([await file.arrayBuffer()]);
    } catch (error) {
      problem = `${file.name} cannot be read: ${error.message}`;
    }
    // So that choosing it again, once it has changed, is heard.
    this.#picker.value = this.#name.value = "";
    // As in motor.i16x3.raw. A log is taken as bytes.
    const [, type, channels] = /\.([uif]\d+)x(\d+)\.\w+$/.exec(file.name) ?? [];
    const guesses = { dtype: /\.(log|json|md)$/i.test(file.name) ? "u8" : type, channels };
    for (const [flag, control] of this.#flags) control.value = guesses[flag] ?? "";
    this.#take(null, body && { name: file.name, body });
    if (!body) this.show(null, problem);
  }

  #takeStream(name) {
    this.#take(name || null, null, name === this.stream ? { channel: this.#place.channel } : {});
  }

  #take(stream, file, place = {}) {
    [this.stream, this.#file, this.#place, this.#range] = [stream, file, place, {}];
    this.#isCut = false;
    this.show(null);
    this.changed();
  }

  #look(place) {
    Object.assign(this.#place, place);
    this.changed();
  }

  #flagFields(flags) {
    return Object.entries(flags).map(([flag, hint]) => {
      // The file may now have other channels and rows.
      const onchange = () => this.#look({ channel: null, at: null });
      const named = (one) => [one, one === "u8" ? "u8, or text" : one || "auto"];
      const control = Array.isArray(hint)
        ? choice(["", ...hint].map(named), "", { onchange })
        : h("input", { size: 7, placeholder: hint, onchange });
      this.#flags.set(flag.replaceAll("-", "_"), control);
      return field(`--${flag}`, control);
    });
  }

  async #offerStreams() {
    const typed = this.#name.value;
    const wanted = { match: `*${typed.trim()}*`, limit: MOST_OFFERED_STREAMS };
    // They are only a help in typing, and a name that is wrong gets its own error.
    const { streams } = await get("streams", wanted).catch(() => ({ streams: [] }));
    if (typed !== this.#name.value) return;
    patch(
      this.#streams,
      streams.map(({ name }) => h("option", { value: name })),
    );
  }
}
