// Making elements. A string is always text: nothing in the page parses markup.

const NAMESPACES = { svg: "http://www.w3.org/2000/svg", math: "http://www.w3.org/1998/Math/MathML" };

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `h("p.note", {title: "…", onclick}, "text", [more])`. Empty children and false attributes are skipped. */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  for (const [key, value] of Object.entries(children[0]?.constructor === Object ? children.shift() : {})) {
    if (typeof value === "function") element[key] = value;
    else if (value != null && value !== false) element.setAttribute(key, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of present(children)) element.append(child);
  return element;
}

/** An element from the server's `[tag, attributes, ...children]`. */
export function build(tree, namespace = "http://www.w3.org/1999/xhtml") {
  if (typeof tree === "string") return tree;
  const [tag, attributes, ...children] = tree;
  const element = document.createElementNS(NAMESPACES[tag] ?? namespace, tag);
  for (const [key, value] of Object.entries(attributes)) if (value !== "") element.setAttribute(key, value);
  for (const child of children) element.append(build(child, element.namespaceURI));
  return element;
}

export const loading = (what) => h("p.loading", { role: "status" }, `Loading ${what}…`);

export const empty = (title, ...more) =>
  h(
    "div.empty",
    h("strong", title),
    more.map((each) => h("p", each)),
  );

export const alarm = (title, message, ...more) =>
  h("div.notice.bad", { role: "alert" }, h("strong", title), h("p.verbatim", message), more);

/** Fills an element with what `make` gives, and meanwhile or instead with why it is not there. The last call wins. */
export async function load(element, what, make) {
  const waiting = loading(what);
  fill(element, waiting);
  let content;
  try {
    content = await make();
  } catch (error) {
    const again = h("button", { type: "button", onclick: () => load(element, what, make) }, "Try again");
    content = alarm(`Could not load ${what}`, error.message, again);
  }
  if (element.contains(waiting)) fill(element, content);
}

/** Does what a button stands for, once at a time, and shows in `problems` why it could not. */
export async function attempt(button, problems, title, work) {
  if (button.ariaDisabled === "true") return;
  button.ariaDisabled = "true"; // `disabled` would drop the keyboard's focus
  fill(problems);
  try {
    await work();
  } catch (error) {
    fill(problems, alarm(title, error.message));
  } finally {
    button.ariaDisabled = null;
  }
}
