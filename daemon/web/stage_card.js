// One stage of a design: its parameters, and what it makes of the signal.
import { choice, field, h, offer, say } from "./dom.js";
import { bytes, duration, number } from "./format.js";
import { Portrait } from "./portrait.js";
import { nameOf, parametersOf, STAGES, withParameters } from "./stages.js";

function boundControls(stage, changed) {
  const given = parametersOf(stage);
  const kinds = [
    ["rel", "of the range"],
    ["abs", "in sample units"],
  ];
  const update = () => changed(withParameters(stage, [[kind.value, bound.value.trim()]]));
  const kind = choice(kinds, given.has("abs") ? "abs" : "rel", {
    "aria-label": "Kind of bound",
    onchange: update,
  });
  const bound = h("input", {
    value: given.get(kind.value),
    size: 7,
    title: "One bound, or one for each channel joined by /",
    oninput: update,
  });
  return [field("Bound", bound), kind];
}

function parameterControls(stage, parameters, changed) {
  const given = parametersOf(stage);
  return parameters.map(({ key, label, choices, hint }) => {
    const value = given.get(key) ?? "";
    const oninput = ({ target }) =>
      changed(withParameters(stage, given.set(key, target.value.trim())));
    if (!choices) return field(label, h("input", { value, size: 6, placeholder: hint, oninput }));
    const offered = [...new Set(["", ...choices, value])].map((one) => [one, one || "auto"]);
    return field(label, choice(offered, value, { oninput }));
  });
}

export class StageCard {
  portrait = new Portrait();
  #cost = h("span.cost.muted.push");
  #plane = h("select");
  #planeField = field("Plane", this.#plane);
  #problem = h("p.problem", { role: "alert", hidden: true });

  // `edit` has changed(stage), move(by), remove() and redraw(). With only the last, the stage is
  // one that the SPEC implies.
  constructor(stage, edit) {
    const name = nameOf(stage);
    const known = STAGES.get(name);
    const button = (text, label, kind, onclick) =>
      h(`button.${kind}`, { "aria-label": label, title: label, onclick }, text);
    this.title = h(
      "div.title",
      { draggable: edit.move && "true", title: known?.help },
      edit.move && h("span.grip", { "aria-hidden": "true" }),
      h("h3.clip", {}, name || "(empty)"),
      h("span.muted.clip", {}, edit.move ? known?.help : "Implied by the stages above"),
    );
    const buttons = edit.move && [
      button("↑", `Move ${name} up`, "up", () => edit.move(-1)),
      button("↓", `Move ${name} down`, "down", () => edit.move(1)),
      button("×", `Remove ${name}`, "remove", edit.remove),
    ];
    const controls =
      name === "quantize"
        ? boundControls(stage, edit.changed)
        : parameterControls(stage, known?.parameters ?? [], edit.changed);
    this.element = h(
      "li.stage",
      { "aria-label": name },
      h("header", {}, this.title, this.#cost, buttons && h("div.joined", {}, buttons)),
      h("div.row.parameters", {}, controls, this.#planeField),
      this.#problem,
      this.portrait.element,
    );
    this.redraw = edit.redraw;
    this.show(null);
  }

  // `traced` is this stage's part of the trace, if there is one.
  show(traced, trace, problem) {
    say(this.#problem, problem);
    this.element.classList.toggle("refused", Boolean(problem));
    const { bits, encode_ns: ns, planes = [] } = traced ?? {};
    say(this.#cost, traced && `${number(bits, 3)} bits a sample · ${duration(ns)}`);
    this.#cost.title = "If the codec ended here, with its coder";
    this.#planeField.hidden = planes.length < 2;
    const names = planes.map((plane, i) => [i, `${plane.name}: ${bytes(plane.bytes)}`]);
    offer(this.#plane, names, 0);
    const showPlane = (plane) => {
      const hasRows = plane?.count === trace?.samples.count;
      const used = plane?.stages === "raw" ? "raw: it did not shrink" : plane?.stages;
      const kind = plane?.name === "stored bytes" && h("span", {}, "Stored bytes");
      const chip = h("span.chip", { title: `The encoder used ${used}` }, used);
      this.portrait.set(plane, plane && plane.start + (hasRows ? trace.start : 0), kind, chip);
    };
    this.#plane.onchange = () => {
      showPlane(planes[this.#plane.value]);
      this.redraw();
    };
    showPlane(planes[0]);
  }
}
