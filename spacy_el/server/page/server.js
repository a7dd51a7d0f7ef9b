// The requests that the page makes.

const TIMEOUT_SECONDS = 120;
const IDS_OF_REQUEST = 1000;

async function ask(path, body, signal) {
  const timeout = AbortSignal.timeout(1000 * TIMEOUT_SECONDS);
  const options = { signal: signal ? AbortSignal.any([signal, timeout]) : timeout };
  if (body) {
    Object.assign(options, { method: "POST", headers: { "Content-Type": "application/json" } });
    options.body = JSON.stringify(body);
  }
  const response = await fetch(path, options).catch(() => {
    throw new Error(
      timeout.aborted
        ? `The server has not answered in ${TIMEOUT_SECONDS} seconds. Try again.`
        : "The server does not answer. Is it still running?",
    );
  });
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.detail ?? `The server answered ${response.status} ${response.statusText}.`);
}

/** A map from each id to its entity, or to null. */
export async function entitiesOf(allIds, signal) {
  const distinct = [...new Set(allIds)];
  const found = new Map();
  while (distinct.length) {
    const ids = distinct.splice(0, IDS_OF_REQUEST);
    (await ask("page/entities", { ids }, signal)).forEach((entity, index) => found.set(ids[index], entity));
  }
  return found;
}

/** Each text with its mentions, which get the `name` of their entity. */
export async function link(texts, signal) {
  const { results } = await ask("link", { texts }, signal);
  const entities = await entitiesOf(results.flatMap(({ mentions }) => mentions.map((one) => one.entity)), signal);
  const named = ({ start, end, text, label, entity, score, candidates }) => (
    { start, end, text, label, entity, score, candidates, name: entities.get(entity)?.name ?? entity }
  );
  return results.map(({ text, mentions }) => ({ text, mentions: mentions.map(named) }));
}

export async function suggest(prefix, signal) {
  const { result } = await ask(`reconcile/suggest?${new URLSearchParams({ prefix })}`, null, signal);
  return result.map((entity) => entity.id);
}
