// One design: its SPEC, its figures and its stages.
import { post } from "./api.js";
import { h, patch, say } from "./dom.js";
import { bytes, count, duration, number } from "./format.js";
import { Portrait } from "./portrait.js";
import { StageList } from "./stage_list.js";

const percent = (share) => `${number(100 * share, 3)}%`;

function against(own, other) {
  if (own === other) return "The same as A";
  return own < other ? `${percent(1 - own / other)} under A` : `${percent(own / other - 1)} over A`;
}

// `rival` is the reply that this one is compared with, if any.
function figures(reply, rival) {
  const tile = (name, value, detail) =>
    h("div", { role: "group", "aria-label": name }, [
      h("dt", {}, name),
      h("dd.value.clip", {}, value ?? "–"),
      h("dd.muted.clip", { title: detail }, detail),
    ]);
  const names = ["Size", "Ratio", "Largest error", "RMS error", "Encoding", "Decoding"];
  if (!reply?.bytes) return names.map((name) => tile(name));
  const { input, errors } = reply;
  const miss = (key) =>
    errors.max === 0 ? ["0", "Exact"] : [percent(errors[`${key}_share`]), number(errors[key], 3)];
  const time = (ns) => [duration(ns), `${bytes((input.raw_bytes * 1e9) / ns)}/s`];
  const ratio = `${(input.raw_bytes / reply.bytes).toFixed(2)}×`;
  const texts = [
    [`${count(reply.bytes)} B`, `of ${bytes(input.raw_bytes)}`],
    [ratio, rival?.bytes && against(reply.bytes, rival.bytes)],
    miss("max"),
    miss("rms"),
    time(reply.encode_ns),
    time(reply.decode_ns),
  ];
  return names.map((name, i) => tile(name, ...texts[i]));
}

// Resolves to whether the user agrees.
function confirmLoss(stream, bound) {
  const [kind, value] = bound.split("=");
  const bounds = value.split("/");
  const unit = kind === "rel" ? " of its channel's range in a frame" : "";
  const limit = `${bounds.reduce((a, b) => (+b > +a ? b : a))}${unit}`;
  const listed = bounds.length > 16 ? [...bounds.slice(0, 16), "…"] : bounds;
  const byChannel = ` By channel the bounds are ${listed.join(", ")}, where 0 is exact.`;
  const button = (text, attributes) =>
    h("button", { ...attributes, onclick: () => dialog.close(text) }, text);
  const dialog = h(
    "dialog.confirm",
    { "aria-label": "Store with loss?" },
    h("h2", {}, "Store with loss?"),
    h("p", {}, "From its next row, ", h("b", {}, stream), " will not keep samples exactly."),
    h("p", {}, `Each may change by up to ${limit}, and cannot be had back.`, bounds.length > 1 ? byChannel : ""),
    h("div.row", {}, [
      button("Cancel", { class: "push", autofocus: true }),
      button("Apply with loss", { class: "primary" }),
    ]),
  );
  document.getElementById("view").append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "Apply with loss");
    });
  });
}

export class Design {
  // The daemon's answer for the SPEC and the rows as they now are, once it has come.
  reply = null;
  #input;
  #loss;
  #figures = h("dl.figures", {}, figures());
  #status = h("p.muted", { role: "status", hidden: true });
  #problem = h("p.problem", { role: "alert", hidden: true });
  #decoded = new Portrait();
  #error = new Portrait();
  #apply = h("button.primary", { onclick: () => this.#applyToStream() }, "Apply to stream");
  #candidates = h("select.push", { "aria-label": "Start from" });

  // `page` has changed(design, isTyped), redraw(), applied() and the source. `button` opens or
  // closes the other design.
  constructor(letter, spec, page, button) {
    Object.assign(this, { spec, page });
    this.list = new StageList((text, isTyped) => {
      this.#input.value = text;
      this.#edited(text, isTyped);
    }, page.redraw);
    this.#input = h("input.spec", {
      "aria-label": "SPEC",
      value: spec,
      spellcheck: "false",
      autocapitalize: "off",
      placeholder: "default",
      oninput: () => this.#take(this.#input.value.trim() || "default", true),
    });
    this.#candidates.addEventListener("change", () => {
      this.#take((this.#input.value = this.#candidates.value || this.spec), false);
    });
    const copy = h("button", { onclick: () => this.#copy() }, "Copy SPEC");
    const after = (title, portrait) =>
      h("section.stage", { "aria-label": title }, h("h3", {}, title), portrait.element);
    this.#loss = h("div.loss", {}, after("Decoded", this.#decoded), after("Error", this.#error));
    this.element = h(
      `section.card.design.design-${letter.toLowerCase()}`,
      { "aria-label": `Design ${letter}` },
      h("header.row", {}, h("h2", {}, `Design ${letter}`), this.#candidates, button),
      h("div.row.naming", {}, this.#input, copy, this.#apply),
      [this.#status, this.#problem, this.#figures, this.list.element, this.#loss],
    );
    this.list.set(spec);
    this.show(null);
  }

  get portraits() {
    return [...this.list.portraits, this.#decoded, this.#error];
  }

  // What is shown stays, dimmed, until the next reply.
  outdate() {
    this.reply = null;
    this.#apply.disabled = true;
    this.element.setAttribute("aria-busy", true);
  }

  show(reply) {
    this.reply = reply;
    this.element.setAttribute("aria-busy", false);
    this.#apply.hidden = !this.page.source.stream;
    this.#apply.disabled = !reply?.bytes;
    this.compare(null);
    this.list.show(reply);
    const { trace, input } = reply ?? {};
    this.#loss.hidden = !trace?.decoded;
    this.#decoded.set(trace?.decoded, trace?.at);
    const own = reply?.channel_errors;
    const misses = own && h("span", {}, `Largest ${number(own.max, 3)}, RMS ${number(own.rms, 3)}`);
    this.#error.set(trace?.error, trace?.at, misses);
    const specs = input?.candidates ?? ["fast", "default", "max"];
    const options = specs.map((value) => h("option", { value }, value));
    patch(this.#candidates, h("option", { value: "" }, "Start from…"), options);
    if (!specs.includes(this.spec)) this.#candidates.value = "";
  }

  compare(rival) {
    patch(this.#figures, figures(this.reply, rival));
  }

  #take(spec, isTyped) {
    this.list.set(spec);
    this.#edited(spec, isTyped);
  }

  #edited(spec, isTyped) {
    this.spec = spec;
    if (this.#candidates.value !== spec) this.#candidates.value = "";
    this.#tell("", "");
    this.page.changed(this, isTyped);
  }

  #tell(status, problem) {
    say(this.#status, status);
    say(this.#problem, problem);
  }

  async #copy() {
    try {
      await navigator.clipboard.writeText(this.spec);
      this.#tell("Copied.", "");
    } catch {
      // Only a page from localhost or over TLS has the clipboard.
      this.#input.select();
      this.#tell(document.execCommand("copy") ? "Copied." : "Selected. Press Ctrl+C to copy.", "");
    }
  }

  async #applyToStream() {
    const [{ stream }, { codec, bound }] = [this.page.source, this.reply];
    if (bound && !(await confirmLoss(stream, bound))) return;
    try {
      await post("codec", { stream, codec });
      this.#tell(`Applied to ${stream}, from its next row. Stored rows stay as they are.`, "");
      this.page.applied();
    } catch (error) {
      this.#tell("", `Not applied: ${error.message}`);
    }
  }
}
