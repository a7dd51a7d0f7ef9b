// Everything from a user or a knowledge base enters the page as text nodes, never as markup.

const byId = (id) => document.getElementById(id);
const isLinked = (mention) => mention.entity !== "NIL" && mention.entity !== "";
const percent = (score) => (score < 0.001 ? "< 0.1%" : `${(100 * score).toFixed(1)}%`);
// An answer is dropped if a later request was made in the meantime.
let lastText = 0;
let lastDetails = 0;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

async function ask(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server does not answer. Is it still running?");
  });
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => ({ detail: `${response.status} ${response.statusText}` }));
  throw new Error(refusal.detail);
}

async function linkText(event) {
  event.preventDefault();
  const turn = ++lastText;
  byId("status").textContent = "Linking…";
  try {
    const result = await ask("link", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ text: byId("text").value }),
    });
    if (turn === lastText) showLinks(result);
  } catch (error) {
    if (turn !== lastText) return;
    byId("linked").hidden = true;
    byId("status").textContent = error.message;
  }
}

function showLinks({ text, mentions }) {
  // Offsets count code points, and JavaScript's strings do not.
  const characters = Array.from(text);
  const pieces = document.createDocumentFragment();
  let done = 0;
  for (const mention of mentions) {
    pieces.append(characters.slice(done, mention.start).join(""), mentionButton(mention));
    done = mention.end;
  }
  pieces.append(characters.slice(done).join(""));
  byId("linked").replaceChildren(pieces);
  byId("linked").hidden = false;
  byId("status").textContent = mentions.length
    ? `Names: ${mentions.length}. Linked: ${mentions.filter(isLinked).length}. Open a name to see its candidates.`
    : "No names were found.";
}

function mentionButton(mention) {
  const target = isLinked(mention) ? mention.entity.replaceAll("_", " ") : "no entity";
  // A real button could not break across lines, and would leave its comma alone on the next.
  const button = element("span", { role: "button", tabIndex: 0, ariaHasPopup: "dialog" }, mention.text);
  if (target !== mention.text) button.append(element("small", {}, target));
  button.classList.toggle("unlinked", !isLinked(mention));
  let verdict = isLinked(mention) ? `Linked to ${target}` : "Linked to no entity";
  if (mention.score !== null) verdict += `, with a probability of ${percent(mention.score)}`;
  verdict += `. Type: ${mention.label}.${mention.candidates.length ? "" : " There are no candidates."}`;
  button.onclick = () => showDetails(mention.text, verdict, mention.candidates, mention.entity);
  button.onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    button.click();
  };
  return button;
}

async function showDetails(title, verdict, candidates, chosen) {
  const turn = ++lastDetails;
  byId("details-title").textContent = title;
  byId("verdict").textContent = verdict;
  byId("candidates").replaceChildren();
  byId("details").showModal();
  try {
    const rows = await Promise.all(
      candidates.map(async ([key, score]) => {
        const row = entityRow(await ask(`entities/${encodeURIComponent(key)}`), score);
        row.classList.toggle("chosen", key === chosen);
        return row;
      }),
    );
    if (turn === lastDetails) byId("candidates").replaceChildren(...rows);
  } catch (error) {
    if (turn === lastDetails) byId("verdict").textContent = error.message;
  }
}

function entityRow(entity, score) {
  const name = /^https?:\/\//.test(entity.url ?? "")
    ? element("a", { className: "name", href: entity.url, target: "_blank", rel: "noreferrer" }, entity.name)
    : element("span", { className: "name" }, entity.name);
  return element(
    "li",
    {},
    name,
    element("span", { className: "score" }, score === null ? "" : percent(score)),
    element("p", { dir: "auto" }, entity.description),
    element("small", {}, [entity.key, entity.label, entity.qid].filter(Boolean).join(" · ")),
  );
}

byId("form").onsubmit = linkText;
byId("text").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("form").requestSubmit();
};
// OpenRefine sends its users here to view an entity.
const viewed = decodeURIComponent(location.href.split("?entity=")[1] ?? "");
if (viewed) showDetails(viewed, "", [[viewed, null]], null);
