// Helpers that make elements. Text from the daemon only ever becomes textContent.

export function html(tag, textContent, className = "") {
  return Object.assign(document.createElement(tag), { textContent, className });
}

export function svg(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

export function fromTemplate(id) {
  return document.getElementById(id).content.firstElementChild.cloneNode(true);
}

// Unchanged text is left alone, so that it can be selected, and a screen reader does not repeat it.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function setLines(parent, lines) {
  while (parent.children.length > lines.length) parent.lastChild.remove();
  lines.forEach((line, at) => setText(parent.children[at] ?? parent.appendChild(html("p", "")), line));
}

// Gives `parent` one child for each name, in that order, and no others. Existing children are reused.
export function childrenNamed(parent, names, template) {
  const present = new Map([...parent.children].map((child) => [child.dataset.name, child]));
  if (JSON.stringify([...present.keys()]) !== JSON.stringify(names)) {
    parent.replaceChildren(...names.map((name) => present.get(name) ?? fromTemplate(template)));
    names.forEach((name, at) => (parent.children[at].dataset.name = name));
  }
  return [...parent.children];
}
