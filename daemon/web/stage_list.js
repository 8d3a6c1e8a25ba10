// The stages of a design, which can be added, removed and reordered.
import { h } from "./dom.js";
import { StageCard } from "./stage_card.js";
import { splitSpec, STAGES, withStage } from "./stages.js";

// No chain has this many. The SPEC's own field can still hold more.
const MOST_STAGES = 32;

export class StageList {
  #stages = [];
  #cards = [];
  #implied = null;
  #dragged = null;
  #list = h("ol.stages", { "aria-label": "Stages" });

  // `changed` gets the SPEC, and whether it is still being typed.
  constructor(changed, redraw) {
    Object.assign(this, { changed, redraw });
    const option = ({ name, help }) => h("option", { value: name }, `${name}: ${help}`);
    const all = [...STAGES.values()];
    const groups = [...new Set(all.map(({ group }) => group))].map((label) =>
      h("optgroup", { label }, all.filter(({ group }) => group === label).map(option)),
    );
    const adder = h("select", { "aria-label": "Stage to add" }, groups);
    const add = () => this.#rearrange(withStage(this.#stages, adder.value));
    const adding = h("div.adder", {}, adder, h("button", { onclick: add }, "Add stage"));
    this.element = h("div", {}, adding, this.#list);
  }

  get portraits() {
    return [...this.#cards, this.#implied].filter(Boolean).map((card) => card.portrait);
  }

  set(spec) {
    this.#stages = splitSpec(spec);
    this.#implied = null;
    this.#cards = this.#stages.slice(0, MOST_STAGES).map((stage, i) => this.#card(stage, i));
    this.#list.replaceChildren(...this.#cards.map((card) => card.element));
  }

  // With no reply, the stages stand bare.
  show(reply) {
    const { trace, refused } = reply ?? {};
    this.#list.style.minHeight = "";
    this.#cards.forEach((card, i) => {
      card.show(trace?.stages[i], trace, refused?.stage === i && refused.reason);
    });
    this.#implied?.element.remove();
    const last = trace?.stages.at(-1);
    this.#implied = last?.implied ? new StageCard(last.stage, { redraw: this.redraw }) : null;
    if (!this.#implied) return;
    this.#implied.show(last, trace);
    this.#list.append(this.#implied.element);
  }

  #card(stage, index) {
    const card = new StageCard(stage, {
      redraw: this.redraw,
      changed: (text) => {
        this.#stages[index] = text;
        this.changed(this.#stages.join("+"), true);
      },
      move: (by) => this.#move(index, index + by, by < 0 ? ".up" : ".down"),
      remove: () => this.#rearrange(this.#stages.toSpliced(index, 1), index, ".remove"),
    });
    const { element, title } = card;
    element.querySelector(".up").disabled = index === 0;
    element.querySelector(".down").disabled = index === this.#stages.length - 1;
    title.addEventListener("dragstart", ({ dataTransfer }) => {
      this.#dragged = index;
      dataTransfer.effectAllowed = "move";
      dataTransfer.setData("text/plain", stage);
    });
    title.addEventListener("dragend", () => (this.#dragged = null));
    element.addEventListener("dragover", (event) => {
      if ([null, index].includes(this.#dragged)) return;
      event.preventDefault();
      element.dataset.drop = this.#dragged < index ? "after" : "before";
    });
    element.addEventListener("dragleave", () => delete element.dataset.drop);
    element.addEventListener("drop", (event) => {
      if (this.#dragged === null) return;
      event.preventDefault();
      this.#move(this.#dragged, index, ".up");
    });
    return card;
  }

  #move(from, to, focused) {
    this.#dragged = null;
    const others = this.#stages.toSpliced(from, 1);
    this.#rearrange(others.toSpliced(to, 0, this.#stages[from]), to, focused);
  }

  // The cards are made anew, so the focus is given to a button of that at `index`.
  #rearrange(stages, index, focused) {
    const spec = stages.join("+") || "raw";
    // The page keeps its length, and so its scroll, until the plots are back.
    this.#list.style.minHeight = `${this.#list.offsetHeight}px`;
    this.set(spec);
    this.changed(spec, false);
    if (!focused) return;
    const { element } = this.#cards[Math.min(index, this.#cards.length - 1)];
    const button = element.querySelector(`${focused}:enabled`);
    (button ?? element.querySelector("button:enabled")).focus({ preventScroll: true });
  }
}
