// Finds where two replies differ, once what can never be equal is taken out.

/** Only their type is compared: they are opaque, or describe storage. */
const OPAQUE = new Set([
  ...['seq', 'last_seq', 'update_seq', 'purge_seq', 'bookmark', 'instance_start_time'],
  ...['file', 'active', 'external', 'disk_format_version'],
]);
/** Lists whose order means nothing. */
const SETS = new Set(['missing', 'missing_revs', 'purged', 'possible_ancestors']);

const typeOf = (value) => (value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value);
const sorted = (list) =>
  list
    .map((item) => [JSON.stringify(item), item])
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, item]) => item);

function normalise(value, isSet) {
  if (typeOf(value) === 'array') {
    const items = value.map((item) => normalise(item, false));
    return isSet ? sorted(items) : items;
  }
  if (typeOf(value) !== 'object') return value;
  const member = (key) => {
    if (OPAQUE.has(key)) return typeOf(value[key]);
    return normalise(value[key], isSet || SETS.has(key) || (key === 'docs' && 'id' in value));
  };
  return Object.fromEntries(
    Object.keys(value)
      .sort()
      .map((key) => [key, member(key)]),
  );
}

function* differencesIn(path, ours, theirs) {
  const type = typeOf(theirs);
  if (type === typeOf(ours) && type === 'array' && ours.length === theirs.length) {
    for (const [index, item] of theirs.entries()) yield* differencesIn(`${path}[]`, ours[index], item);
  } else if (type === typeOf(ours) && type === 'object') {
    for (const key of new Set([...Object.keys(theirs), ...Object.keys(ours)])) {
      yield* differencesIn(`${path}.${key}`, ours[key], theirs[key]);
    }
  } else if (ours !== theirs) {
    yield { path, ours, theirs };
  }
}

const outcome = ({ status, body }) => `${status} ${body?.error ?? ''}`.trim();

/** Each is `{path, ours, theirs}`, with a path such as `outcome`, `type`, `body.reason` or `body.rows[].key`. */
export function differences(request, { ours, theirs }) {
  if (outcome(ours) !== outcome(theirs))
    return [{ path: 'outcome', ours: outcome(ours), theirs: outcome(theirs) }];
  const comparable = ({ body }) => normalise(body, request.unordered);
  return [
    ...differencesIn('type', ours.type, theirs.type),
    ...differencesIn('body', comparable(ours), comparable(theirs)),
  ];
}
