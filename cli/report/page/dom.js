// Makes elements. A report's text is the user's, so it reaches the page only as text nodes, never as markup.

export const byId = (id) => document.getElementById(id);

export function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat()) node.append(child);
  return node;
}

export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(byId("roofline").namespaceURI, tag), attributes, children);

// The terms and texts of a description list. A pair without a text is left out.
export const definitions = (pairs) =>
  pairs.filter(([, text]) => text).flatMap(([term, ...text]) => [html("dt", {}, term), html("dd", {}, ...text)]);

export const swatch = (colour, name) => html("span", {}, html("b", { style: `color: ${colour}` }, "\u25cf "), name);

// A picture's hundreds of links are one stop for the Tab key, and the arrow keys move among them.
export function moveWithArrows(picture, links, first = links[0]) {
  for (const each of links) each.setAttribute("tabindex", each === first ? 0 : -1);
  picture.onkeydown = (event) => {
    const at = links.indexOf(event.target);
    const moves = { ArrowLeft: at - 1, ArrowUp: at - 1, ArrowRight: at + 1, ArrowDown: at + 1, Home: 0, End: -1 };
    if (!(event.key in moves) || event.altKey) return;
    event.preventDefault();
    const next = links.at(moves[event.key] % links.length);
    event.target.setAttribute("tabindex", -1);
    next.setAttribute("tabindex", 0);
    next.focus();
  };
}
