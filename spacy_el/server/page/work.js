// The work in hand, in the browser's storage. Each text has its own entry, so two tabs never undo each other.
// A record is { id, order, text, mentions, isReviewed }.

const PREFIX = `spacy-el ${location.pathname} `;
const TEXT_PREFIX = `${PREFIX}text `;

const records = new Map();
const unsaved = new Set();
const undoSteps = [];

export const get = (id) => records.get(id);
export const all = () => [...records.values()].sort((one, other) => one.order - other.order);
export const canUndo = () => undoSteps.length > 0;
export const isSaved = () => unsaved.size === 0;

/** Returns whether the browser took it. A null value removes the entry. */
function write(key, value) {
  try {
    if (value === null) localStorage.removeItem(key);
    else localStorage.setItem(key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

function read(key) {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return null;
  }
}

function storedKeys() {
  try {
    return Object.keys(localStorage);
  } catch {
    return [];
  }
}

export const draft = () => read(`${PREFIX}draft`) ?? { text: "", byLine: false };
export const keepDraft = (value) => write(`${PREFIX}draft`, value);

/** Reads the entry `key`, or all, as another tab or an earlier visit left them. */
export function load(key) {
  for (const stored of key ? [key] : storedKeys()) {
    if (!stored.startsWith(TEXT_PREFIX)) continue;
    const record = read(stored);
    if (record) records.set(record.id, record);
    else records.delete(stored.slice(TEXT_PREFIX.length));
  }
}

function apply(changes) {
  for (const [id, record] of changes) {
    if (record) records.set(id, record);
    else records.delete(id);
    unsaved.add(id);
  }
  // Removals first, since they make room.
  for (const id of [...unsaved].sort((one, other) => records.has(one) - records.has(other))) {
    if (write(TEXT_PREFIX + id, records.get(id) ?? null)) unsaved.delete(id);
  }
}

/** `changes` are pairs of an id and its new record, or null to remove it. */
export function change(changes) {
  undoSteps.push(changes.map(([id]) => [id, records.get(id) ?? null]));
  apply(changes);
}

export const undo = () => apply(undoSteps.pop());

/** New texts go to the top, in their order. One that has been reviewed keeps its corrections. */
export function add(linked) {
  const known = new Map(all().map((record) => [record.text, record]));
  const first = (all()[0]?.order ?? 0) - linked.length;
  const added = linked.map((result, index) => {
    const earlier = known.get(result.text);
    const id = earlier?.id ?? crypto.getRandomValues(new Uint32Array(2)).join("-");
    return { ...(earlier?.isReviewed ? earlier : { ...result, id, isReviewed: false }), order: first + index };
  });
  change(added.map((record) => [record.id, record]));
  return added;
}

/** Puts `mentions` in place of all that overlap `span`. */
export function correct(id, span, mentions) {
  const record = records.get(id);
  if (!record) return;
  const others = record.mentions.filter(({ start, end }) => end <= span.start || start >= span.end);
  const sorted = [...others, ...mentions].sort((one, other) => one.start - other.start);
  change([[id, { ...record, mentions: sorted, isReviewed: true }]]);
}

/** The reviewed texts, as `spacy-el fine-tune` and `evaluate` read them. */
export function reviewedLines() {
  const gold = ({ start, end, text, entity, label }) => ({ start, end, text, entity, label: label || undefined });
  return all()
    .filter((record) => record.isReviewed)
    .map(({ id, text, mentions }) => `${JSON.stringify({ id, text, mentions: mentions.map(gold) })}\n`);
}
