// Shows the linked texts, and takes the corrections to them.

import { chooseEntity, isLinked, targetOf } from "./choosing.js";
import { byId, complain, counted, element, say } from "./dom.js";
import { markName } from "./marking.js";
import { link } from "./server.js";
import * as work from "./work.js";

// A record never changes, so its card is built once.
const cards = new WeakMap();

const cardOf = (id) => cards.get(work.get(id));

/** Brings the page up to date with the work, and says what was done. */
export function show(message) {
  const records = work.all();
  for (const record of records) if (!cards.has(record)) cards.set(record, card(record));
  byId("texts").replaceChildren(...records.map((record) => cards.get(record)));
  byId("work").hidden = !records.length;
  byId("undo").hidden = !work.canUndo();
  const nReviewed = records.filter((record) => record.isReviewed).length;
  byId("download").textContent = `Download ${counted(nReviewed, "reviewed text")}`;
  byId("download").disabled = !nReviewed;
  if (work.isSaved()) say(message);
  else complain(new Error("This browser cannot keep more work. Download the reviewed texts, and then remove them."));
}

/** The keyboard's place is the mention at `start`, or else the next, or else the text's first button. */
function focusAt(id, start) {
  const controls = [...(cardOf(id)?.querySelectorAll(".mention, button") ?? [])];
  controls.find((control) => !(Number(control.dataset.start) < start))?.focus();
}

function open(id, mention) {
  const labels = work.all().flatMap((record) => record.mentions.map((one) => one.label));
  byId("choosing").onclose = () => focusAt(id, mention.start);
  chooseEntity(mention, [...new Set(labels)].filter(Boolean).sort(), (corrected) => {
    work.correct(id, mention, corrected ? [corrected] : []);
    show(`“${mention.text}” is ${corrected ? `linked to ${targetOf(corrected)}` : "not a name"}.`);
  });
}

async function addName({ id, text }, { start, end }) {
  try {
    const [{ mentions }] = await link([{ text, spans: [[start, end]] }]);
    work.correct(id, { start, end }, mentions);
    show(`“${mentions[0].text}” is marked.`);
    open(id, mentions[0]);
  } catch (error) {
    complain(error);
  }
}

function mentionButton(id, mention, characters) {
  const [name, target] = [characters.slice(mention.start, mention.end).join(""), targetOf(mention)];
  // A real button could not break across lines, nor be selected as text.
  const button = element("span", { className: "mention", role: "button", tabIndex: 0, ariaHasPopup: "dialog" }, name);
  button.ariaLabel = `${name}: ${target}`;
  button.dataset.start = mention.start;
  // The style sheet shows it, so that it is no part of a selection.
  if (target !== name) button.dataset.target = target;
  button.classList.toggle("unlinked", !isLinked(mention));
  button.onclick = () => {
    const selection = getSelection();
    if (selection.isCollapsed || !selection.containsNode(button, true)) open(id, mention);
  };
  button.onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    open(id, mention);
  };
  return button;
}

function markedText({ id, text, mentions }) {
  // Offsets count code points, and JavaScript's strings do not.
  const characters = Array.from(text);
  const paragraph = element("p", { className: "linked", dir: "auto" });
  let done = 0;
  for (const mention of mentions) {
    paragraph.append(characters.slice(done, mention.start).join(""), mentionButton(id, mention, characters));
    done = mention.end;
  }
  paragraph.append(characters.slice(done).join(""));
  return paragraph;
}

function card(record) {
  const paragraph = markedText(record);
  const mark = element("button", { onclick: () => markName(paragraph, (span) => addName(record, span)) }, "Mark a name");
  // A press would otherwise end the selection.
  mark.onmousedown = (event) => event.preventDefault();
  const tick = element("input", { type: "checkbox" });
  tick.checked = record.isReviewed;
  tick.onclick = () => {
    work.change([[record.id, { ...record, isReviewed: !record.isReviewed }]]);
    // Undo may bring this card back.
    tick.checked = record.isReviewed;
    show(record.isReviewed ? "The text is left out of the download." : "The text is reviewed.");
    cardOf(record.id).querySelector("input").focus();
  };
  const remove = element("button", {}, "Remove");
  remove.onclick = () => {
    work.change([[record.id, null]]);
    show("The text is removed.");
    byId("undo").focus();
  };
  const reviewed = element("label", { className: "tick" }, tick, "Reviewed");
  return element("article", {}, paragraph, element("div", { className: "actions" }, mark, reviewed, remove));
}
