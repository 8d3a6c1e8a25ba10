// Children that are strings become text nodes, so no user's text is ever parsed as markup.
export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  if (classes.length) element.className = classes.join(" ");
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(key.slice("on".length), value);
    else if (value === true) element.setAttribute(key, "");
    else if (value !== false && value != null) element.setAttribute(key, value);
  }
  element.append(...nodes(children));
  return element;
}

function nodes(children) {
  return children
    .flat(Infinity)
    .filter((child) => child !== false && child != null)
    .map((child) => (child instanceof Node ? child : document.createTextNode(child)));
}

// Makes the parent's children look like these, but keeps the nodes that it can, so that a poll
// takes away neither the focus nor a selection. Listeners are not carried over.
export function patch(parent, ...children) {
  const wanted = nodes(children);
  const present = [...parent.childNodes];
  for (const extra of present.slice(wanted.length)) extra.remove();
  wanted.forEach((node, i) => {
    const old = present[i];
    if (!old) parent.append(node);
    else if (old.isEqualNode(node)) return;
    else if (old.nodeName !== node.nodeName || node instanceof Text) old.replaceWith(node);
    else {
      for (const name of old.getAttributeNames()) {
        if (!node.hasAttribute(name)) old.removeAttribute(name);
      }
      for (const { name, value } of node.attributes) old.setAttribute(name, value);
      patch(old, ...node.childNodes);
    }
  });
}

// Shows the text, or hides the element if there is none.
export function say(element, text) {
  element.hidden = !text;
  patch(element, text || null);
}

// For a select. The choices are pairs of a value and a text.
export function offer(select, choices, chosen) {
  patch(
    select,
    choices.map(([value, text]) => h("option", { value }, text)),
  );
  if (select.value !== String(chosen)) select.value = chosen;
}

export const field = (label, control) => h("label.field", {}, h("span.muted", {}, label), control);

export function choice(choices, chosen, attributes = {}) {
  const select = h("select", attributes);
  offer(select, choices, chosen);
  return select;
}

// A column is its title, its classes, and a function from an item to the cell's content.
export function table(columns, items) {
  const head = columns.map(([title, classes]) => h("th", { scope: "col", class: classes }, title));
  const cells = (item) => columns.map(([, classes, of]) => h("td", { class: classes }, of(item)));
  const rows = items.map((item) => h("tr", {}, cells(item)));
  return h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, rows));
}

export const badge = (state, text = state) => h("span", { class: `badge ${state}` }, text);

export function chips(labels = {}) {
  const texts = Object.entries(labels).map(([key, value]) => `${key}=${value}`);
  return texts.map((text) => h("span.chip", { title: text }, text));
}

export const empty = (title, ...advice) => h("div.empty", {}, h("h2", {}, title), advice);

// A button that opens a panel, which Escape or a click elsewhere closes.
export function menu(label, content, signal) {
  const summary = h("summary", {}, label);
  const element = h("details.menu", {}, summary, h("div", {}, content));
  const closeIfOutside = (event) => {
    if (!element.contains(event.target)) element.open = false;
  };
  addEventListener("pointerdown", closeIfOutside, { signal });
  // A click on plain text in the panel gives the focus to <main>, which Tab never does.
  const tabbed = (event) => event.target.tabIndex >= 0 && closeIfOutside(event);
  addEventListener("focusin", tabbed, { signal });
  element.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    element.open = false;
    summary.focus();
  });
  return element;
}
