// Making elements. Users' text only ever goes into textContent.
const $ = (id) => document.getElementById(id);

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function addButton(parent, textContent, onclick, properties = {}) {
  return add(parent, "button", { textContent, onclick, ...properties });
}

function addShape(parent, tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}
