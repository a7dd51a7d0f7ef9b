// Finds the span of a missed name: what is selected, or else what the user types.

import { byId, counted, element } from "./dom.js";

const MAX_PLACES = 50;
const CONTEXT_CHARACTERS = 30;

/** From JavaScript's offsets to the server's, which count code points. White space at the ends is left out. */
function spanOf(text, from, to) {
  const name = text.slice(from, to);
  const start = Array.from(text.slice(0, to - name.trimStart().length)).length;
  return name.trim() ? { start, end: start + Array.from(name.trim()).length } : null;
}

function selectedSpan(paragraph) {
  const selection = getSelection();
  if (selection.isCollapsed || !paragraph.contains(selection.getRangeAt(0).commonAncestorContainer)) return null;
  const range = selection.getRangeAt(0);
  const before = new Range();
  before.setStart(paragraph, 0);
  before.setEnd(range.startContainer, range.startOffset);
  const from = before.toString().length;
  return spanOf(paragraph.textContent, from, from + range.toString().length);
}

function placeButton(text, { index, 0: name }, mark) {
  const end = index + name.length;
  return element(
    "button",
    { dir: "auto", className: "place", onclick: () => mark(spanOf(text, index, end)) },
    text.slice(Math.max(index - CONTEXT_CHARACTERS, 0), index).toWellFormed(),
    element("mark", {}, name),
    text.slice(end, end + CONTEXT_CHARACTERS).toWellFormed(),
  );
}

function listPlaces(text, mark) {
  const name = byId("name").value.trim();
  const pattern = name.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&").replace(/\s+/g, "\\s+");
  const places = name ? [...text.matchAll(new RegExp(pattern, "giu"))] : [];
  const buttons = places.slice(0, MAX_PLACES).map((place) => placeButton(text, place, mark));
  byId("places").replaceChildren(...buttons.map((button) => element("li", {}, button)));
  const rest = places.length > MAX_PLACES ? ` These are the first ${MAX_PLACES}: select a later one in the text.` : "";
  byId("marking-status").textContent = name
    ? `Found in ${counted(places.length, "place")}.${rest}`
    : "You can also select the name in the text, and then press Mark a name.";
}

/** `paragraph` holds the text and nothing else. `mark` gets the span. */
export function markName(paragraph, mark) {
  const selected = selectedSpan(paragraph);
  if (selected) return mark(selected);
  const finish = (span) => {
    byId("marking").close();
    mark(span);
  };
  byId("name").value = "";
  byId("name").oninput = () => listPlaces(paragraph.textContent, finish);
  byId("name").onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    const [first, second] = byId("places").querySelectorAll("button");
    if (second) first.focus();
    else first?.click();
  };
  listPlaces(paragraph.textContent, finish);
  byId("marking").showModal();
}
