// The codec designer: one design or two, tried on the same rows.
import { ApiError, get } from "./api.js";
import { Design } from "./design.js";
import { DesignSource } from "./design_source.js";
import { h, patch } from "./dom.js";
import { link, remember } from "./route.js";

// A pause in typing.
const TYPING_MS = 350;

class Designer {
  #designs = [];
  #heading = h("header.stack");
  #panels = h("div.designs");
  #compare = h("button", { onclick: () => this.#open(this.#designs[0].spec) }, "Compare");
  // Those that the daemon has yet to be asked about.
  #due = new Set();
  #isAsking = false;
  #timer = 0;
  #frame = 0;
  #titled;

  redraw = () => {
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => {
      const portraits = [this.source.portrait, ...this.#designs.flatMap((one) => one.portraits)];
      for (const portrait of portraits) portrait.draw(this.source.span);
    });
  };

  constructor(root, state, signal) {
    this.signal = signal;
    this.source = new DesignSource(state, () => this.#tryAll(), this.redraw);
    root.append(this.#heading, this.source.element, this.#panels);
    this.#add("A", state.get("design"), this.#compare);
    if (state.get("versus")) this.#open(state.get("versus"));
    this.#tryAll();

    const resizing = new ResizeObserver(this.redraw);
    resizing.observe(this.#panels);
    signal.addEventListener("abort", () => resizing.disconnect());
    addEventListener("themechange", this.redraw, { signal });
    const takeDrop = (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      if (event.type === "drop") this.source.takeFile(event.dataTransfer.files[0]);
    };
    for (const type of ["dragover", "drop"]) addEventListener(type, takeDrop, { signal });
  }

  changed(design, isTyped) {
    this.#remember();
    if (!this.source.isChosen) return design.show(null);
    design.outdate();
    this.#due.add(design);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#ask(), isTyped ? TYPING_MS : 0);
  }

  applied() {
    this.#title();
  }

  #add(letter, spec, button) {
    const design = new Design(letter, spec, this, button);
    this.#designs.push(design);
    this.#panels.append(design.element);
    return design;
  }

  #open(spec) {
    const close = () => {
      const design = this.#designs.pop();
      design.element.remove();
      this.#due.delete(design);
      this.#compare.hidden = false;
      this.#compare.focus();
      this.#remember();
      this.redraw();
    };
    const design = this.#add("B", spec, h("button", { onclick: close }, "Close"));
    if (document.activeElement === this.#compare) design.element.querySelector(".spec").focus();
    this.#compare.hidden = true;
    this.changed(design, false);
    this.redraw();
  }

  #tryAll() {
    if (this.#titled !== this.source.stream) this.#title();
    for (const design of this.#designs) this.changed(design, false);
  }

  #remember() {
    const [design, versus] = this.#designs.map(({ spec }) => spec);
    if (!this.signal.aborted) remember({ design, versus, ...this.source.state });
  }

  // One request at a time, since each keeps the daemon's cores busy.
  async #ask() {
    if (this.#isAsking) return;
    this.#isAsking = true;
    // A design that changes meanwhile joins the set again, and so gets another turn.
    for (const design of this.#due) {
      this.#due.delete(design);
      if (this.signal.aborted || !this.source.isChosen) continue;
      let [reply, problem] = [null, ""];
      try {
        reply = await this.source.ask(design.spec);
      } catch (error) {
        if (!(error instanceof ApiError)) reportError(error);
        problem = error.message;
      }
      const isWanted = !this.#due.has(design) && this.#designs.includes(design);
      if (isWanted && this.source.isChosen) this.#show(design, reply, problem);
    }
    this.#isAsking = false;
  }

  #show(design, reply, problem) {
    const [first, second] = this.#designs;
    this.source.show(reply, problem);
    design.show(reply);
    if (second?.reply) second.compare(first.reply);
    this.#remember();
    this.redraw();
  }

  async #title() {
    const stream = (this.#titled = this.source.stream);
    const slash = () => h("span.muted", {}, "/");
    const path = () =>
      h("div.row", {}, h("a", { href: "#" }, "Streams"), slash(), [
        stream && [h("a.clip", { href: link({ stream }) }, stream), slash()],
        h("h1", {}, "Codec designer"),
      ]);
    patch(this.#heading, path(), stream && h("p.muted", {}, "Its codec is …"));
    // The designs' own requests tell of any failure.
    const found = stream && (await get("stream", { stream }).catch(() => null));
    if (stream !== this.#titled) return;
    patch(this.#heading, path(), [
      found && h("p.muted", {}, "Its codec is ", h("code", {}, found.codec), "."),
      found?.lossy?.length > 0 &&
        h("p.warning", {}, "Some of its rows were stored with loss. Errors here come on top."),
    ]);
  }
}

export function showDesigner(root, state, signal) {
  document.title = "Codec designer · Hartley";
  new Designer(root, state, signal);
}
