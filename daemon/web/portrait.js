// Some values as the designer shows them: an excerpt, their histogram and their entropy.
import { blank } from "./canvas.js";
import { h, patch } from "./dom.js";
import { count, number } from "./format.js";

// Left of the excerpt for its labels, and under both plots.
const MARGIN = 54;
const FOOT = 14;

// Two ends of a range, with enough digits to tell them apart.
function endsOf(low, high) {
  const digits = [3, 5, 7].find((n) => number(low, n) !== number(high, n)) ?? 3;
  const text = (value) => (Math.abs(value) < 1e8 ? number(value, digits) : value.toExponential(2));
  return [text(low), text(high)];
}

// Halves keep the span of the largest floats finite.
const shareOf = (value, low, high) =>
  high > low ? (value / 2 - low / 2) / (high / 2 - low / 2) : 0.5;

function drawExcerpt(canvas, scene, values, first) {
  const context = blank(canvas, scene);
  const finite = values.filter((value) => value !== null);
  const [low, high] = [Math.min(...finite), Math.max(...finite)];
  const [width, height] = [canvas.clientWidth - MARGIN, canvas.clientHeight - FOOT];
  const x = (index) => MARGIN + ((index + 0.5) / values.length) * width;
  const y = (value) => 3 + (1 - shareOf(value, low, high)) * (height - 6);
  context.fillStyle = scene.color("grid");
  context.fillRect(MARGIN, 0, width, 1);
  context.fillRect(MARGIN, height - 1, width, 1);
  if (low < 0 && high > 0) context.fillRect(MARGIN, Math.round(y(0)), width, 1);
  context.fillStyle = scene.color("muted");
  context.fillText(count(first), MARGIN, height + FOOT / 2 + 1);
  context.textAlign = "right";
  context.fillText(count(first + values.length), MARGIN + width, height + FOOT / 2 + 1);
  if (!finite.length) return context.fillText("NaN", MARGIN - 6, height / 2);
  endsOf(low, high).forEach((text, i) => {
    context.fillText(text, MARGIN - 6, low === high ? height / 2 : i ? 6 : height - 6, MARGIN - 6);
  });
  context.strokeStyle = scene.ink;
  context.lineJoin = context.lineCap = "round";
  context.beginPath();
  values.forEach((value, i) => {
    if (value === null) return;
    if (values[i - 1] == null) context.moveTo(x(i) - 0.5, y(value));
    context.lineTo(x(i), y(value));
  });
  context.stroke();
}

function drawHistogram(canvas, scene, { low, high, counts }) {
  const context = blank(canvas, scene);
  const [width, height] = [canvas.clientWidth, canvas.clientHeight - FOOT];
  const [each, tallest] = [width / counts.length, Math.max(...counts)];
  context.fillStyle = scene.color("grid");
  context.fillRect(0, height - 1, width, 1);
  context.fillStyle = scene.ink;
  counts.forEach((n, i) => {
    const bar = n && Math.max(1, (n / tallest) * height);
    context.fillRect(i * each, height - bar, each > 4 ? each - 1 : each + 0.3, bar);
  });
  if (!counts.length) return;
  const [left, right] = endsOf(low, high);
  context.fillStyle = scene.color("muted");
  context.fillText(left, 0, height + FOOT / 2 + 1, width / 2 - 2);
  context.textAlign = "right";
  context.fillText(right, width, height + FOOT / 2 + 1, width / 2 - 2);
}

// In greys that span all but the outlying pixels. One that is not finite is clear.
function drawImage(canvas, { image, values }) {
  const sorted = Float64Array.from(values.filter((value) => value !== null)).sort();
  const outlying = Math.floor(sorted.length / 500);
  const [low, high] = [sorted[outlying], sorted.at(-1 - outlying)];
  const pixels = new ImageData(image.width, image.height);
  values.forEach((value, i) => {
    if (value === null) return;
    pixels.data.fill(255 * shareOf(value, low, high), 4 * i, 4 * i + 3)[4 * i + 3] = 255;
  });
  Object.assign(canvas, image).getContext("2d").putImageData(pixels, 0, 0);
}

export class Portrait {
  #facts = h("div.row");
  #image = h("canvas.image", { role: "img", "aria-label": "Image", hidden: true });
  #excerpt = h("canvas.excerpt", { role: "img", "aria-label": "Signal" });
  #histogram = h("canvas.histogram", { role: "img", "aria-label": "Histogram" });
  #readout = h("span.push");
  #values = null;
  #first = 0;
  #shown = [];

  constructor() {
    const plots = h("div.plots", {}, this.#image, this.#excerpt, this.#histogram);
    const caption = h("figcaption.row", {}, this.#facts, this.#readout);
    this.element = h("figure.portrait", { hidden: true }, plots, caption);
    this.#excerpt.addEventListener("pointermove", ({ offsetX }) => this.#point(offsetX));
    this.#excerpt.addEventListener("pointerleave", () => this.#point(0));
  }

  // `first` numbers the excerpt's first value. With no values it is hidden.
  set(values, first, ...more) {
    [this.#values, this.#first] = [values, first];
    this.element.hidden = !values;
    if (!values) return;
    const { entropy, distinct, count: all, image } = values;
    patch(
      this.#facts,
      h("span", {}, "Entropy ", h("b.entropy", {}, entropy.toFixed(2)), " bits"),
      h("span", {}, `${count(distinct)} distinct of ${count(all)}`),
      more,
    );
    this.#image.hidden = !image;
    if (image) drawImage(this.#image, values);
  }

  // The excerpt's first `span` values.
  draw(span) {
    if (!this.#values || !this.element.offsetParent) return;
    const style = getComputedStyle(this.element);
    const color = (name) => style.getPropertyValue(`--${name}`);
    const scene = { font: `11px ${style.fontFamily}`, color, ink: color("ink") };
    this.#shown = this.#values.values.slice(0, span);
    drawExcerpt(this.#excerpt, scene, this.#shown, this.#first);
    drawHistogram(this.#histogram, scene, this.#values.histogram);
  }

  #point(px) {
    const share = (px - MARGIN) / (this.#excerpt.clientWidth - MARGIN);
    const index = Math.floor(share * this.#shown.length);
    const value = this.#shown[index];
    const text = `${count(this.#first + index)}: ${number(value, 7)}`;
    patch(this.#readout, value !== undefined && text);
  }
}
