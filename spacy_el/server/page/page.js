// The form, and the buttons that act on all texts.

import { isLinked, viewEntity } from "./choosing.js";
import { byId, complain, counted, element, say } from "./dom.js";
import { link } from "./server.js";
import { show } from "./texts.js";
import * as work from "./work.js";

let linking = null;

function setLinking(controller) {
  linking = controller;
  if (document.activeElement === byId("cancel")) byId("link").focus();
  byId("link").ariaDisabled = byId("texts").ariaBusy = controller !== null;
  byId("cancel").hidden = controller === null;
}

async function linkTexts(event) {
  event.preventDefault();
  if (linking) return;
  const written = byId("by-line").checked ? byId("text").value.split("\n") : [byId("text").value];
  setLinking(new AbortController());
  say("Linking…");
  try {
    const records = work.add(await link([...new Set(written.filter((text) => text.trim()))], linking.signal));
    const mentions = records.flatMap((record) => record.mentions);
    const found = `Found ${counted(mentions.length, "name")}, ${mentions.filter(isLinked).length} with an entity.`;
    show(records.some((record) => record.isReviewed) ? `${found} Reviewed texts keep their corrections.` : found);
  } catch (error) {
    if (linking.signal.aborted) say("Cancelled.");
    else complain(error);
  }
  setLinking(null);
}

function download() {
  const lines = work.reviewedLines();
  const href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
  element("a", { href, download: "reviewed.jsonl" }).click();
  say(`reviewed.jsonl holds ${counted(lines.length, "text")}.`);
}

/** OpenRefine sends its users here, and leaves "&", "+" and "#" as they are. So all the rest is the id. */
function viewedId() {
  const written = location.href.match(/\?entity=(.+)/)?.[1];
  try {
    return written && decodeURIComponent(written);
  } catch {
    return written;
  }
}

byId("form").onsubmit = linkTexts;
byId("form").oninput = () => work.keepDraft({ text: byId("text").value, byLine: byId("by-line").checked });
// The second press of a double click.
byId("link").onclick = (event) => event.detail < 2;
byId("text").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("form").requestSubmit();
};
byId("cancel").onclick = () => linking?.abort();
byId("download").onclick = download;
byId("clear").onclick = () => {
  work.change(work.all().map((record) => [record.id, null]));
  show("All texts are removed.");
  byId("undo").focus();
};
byId("undo").onclick = () => {
  work.undo();
  show("Undone.");
  if (!work.canUndo()) byId("text").focus();
};
window.onstorage = (event) => {
  work.load(event.key);
  show("");
};
window.onbeforeunload = (event) => {
  if (!work.isSaved()) event.preventDefault();
};

byId("text").value = work.draft().text;
byId("by-line").checked = work.draft().byLine;
work.load();
show("");
if (viewedId()) viewEntity(viewedId()).catch(complain);
