// Listings, views, Mango and the changes feed.
import { FIELDS } from './values.js';

/** Written to every database first, in the JavaScript that CouchDB 3.3 knows. */
export const DESIGN = {
  _id: '_design/d',
  views: {
    plain: { map: 'function (doc) { if ("s" in doc) emit(doc.s, doc.n); }' },
    tags: {
      map: 'function (doc) { (doc.tags || []).forEach(function (t) { emit([t, doc.n], 1); }); }',
      reduce: '_count',
    },
    sum: { map: 'function (doc) { if (typeof doc.n == "number") emit(doc.s, doc.n); }', reduce: '_sum' },
    stats: {
      map: 'function (doc) { if (typeof doc.n == "number") emit([doc.s], doc.n); }',
      reduce: '_stats',
    },
    linked: { map: 'function (doc) { emit(doc.o, { _id: typeof doc.s == "string" && doc.s || "b" }); }' },
    custom: {
      map: 'function (doc) { emit(doc.n, doc.stamp); }',
      reduce: 'function (k, v) { return sum(v); }',
    },
  },
  filters: {
    above: 'function (doc, req) { return typeof doc.n == "number" && doc.n > Number(req.query.n); }',
  },
  shows: { s: 'function (doc, req) { return { json: { id: req.id, n: doc && doc.n, q: req.query } }; }' },
  lists: { l: 'function () { var r, all = []; while ((r = getRow())) all.push(r.key); send(toJSON(all)); }' },
  updates: {
    u: `function (doc, req) {
      if (!doc) return [null, { code: 404, json: { missing: req.id } }];
      doc.stamp = JSON.parse(req.body).stamp;
      return [doc, { json: doc.stamp }];
    }`,
  },
  validate_doc_update:
    'function (doc) { if (doc.refuse) { var e = {}; e[doc.refuse] = "refused"; throw e; } }',
};

const viewName = (v) => v.mostly(v.random.pick(Object.keys(DESIGN.views)), 'absent');

function rangeOptions(v, key) {
  return {
    ...v.flags('descending', 'include_docs', 'inclusive_end', 'conflicts', 'attachments', 'update_seq'),
    ...Object.fromEntries(['key', 'startkey', 'endkey', 'start_key', 'end_key'].map((name) => [name, key])),
    keys: () => v.mostly(v.list(key), 'text', {}),
    limit: () => v.count(),
    skip: () => v.count(),
  };
}

function viewOptions(v) {
  const table = {
    ...rangeOptions(v, () => v.json()),
    ...v.flags('reduce', 'group'),
    group_level: () => v.count(),
    startkey_docid: () => v.plainId(),
    endkey_docid: () => v.plainId(),
  };
  return { ...v.options(table), ...(v.random.chance(0.3) && { reduce: false }) };
}

/** A query in the URL or in a POST's body. In a URL, keys are JSON even when they are strings. */
function queryRequest(v, path, options) {
  if (v.random.chance(0.3)) return { method: 'POST', path, json: options };
  const inUrl = ([name, value]) => [name, /keys?$/.test(name) ? v.mostly(JSON.stringify(value), '{') : value];
  return { method: 'GET', path, query: Object.fromEntries(Object.entries(options).map(inUrl)) };
}

function condition(v, depth) {
  const operators = {
    ...Object.fromEntries(['$eq', '$ne', '$lt', '$lte', '$gt', '$gte'].map((name) => [name, () => v.json()])),
    ...Object.fromEntries(
      ['$in', '$nin', '$all'].map((name) => [
        name,
        () =>
          v.mostly(
            v.list(() => v.scalar()),
            1,
          ),
      ]),
    ),
    $exists: () => v.mostly(v.random.chance(0.5), 1),
    $type: () => v.mostly(v.pick('null', 'boolean', 'number', 'string', 'array', 'object'), 1),
    $size: () => v.count(),
    $mod: () => v.mostly([2, v.pick(0, 1)], [2], 'x'),
    $regex: () => v.mostly(v.pick('^a', 'a$', '(?i)a', '.'), 1),
    ...(depth > 0 && {
      $elemMatch: () => condition(v, 0),
      $allMatch: () => condition(v, 0),
      $not: () => condition(v, 0),
    }),
  };
  const [name, make] = v.random.pick(Object.entries(operators));
  return v.mostly({ [name]: make() }, { $unknown: 1 });
}

function selector(v, depth = 2) {
  const nested = () => selector(v, depth - 1);
  if (depth > 0 && v.random.chance(0.3)) {
    const operator = v.pick('$and', '$or', '$nor', '$not');
    return { [operator]: v.mostly(operator === '$not' ? nested() : v.random.several(1, 3, nested), 1) };
  }
  const entry = () => [v.random.pick(FIELDS), v.random.chance(0.2) ? v.json() : condition(v, 1)];
  return Object.fromEntries(v.random.several(1, 2, entry));
}

export const queryRequests = {
  listing(v) {
    const path = v.pick('/_all_docs', '/_all_docs', '/_all_docs', '/_design_docs', '/_local_docs');
    return queryRequest(v, path, v.options(rangeOptions(v, () => v.mostly(v.plainId(), 1, null, {}))));
  },

  view: (v) => queryRequest(v, `/_design/${v.mostly('d', 'absent')}/_view/${viewName(v)}`, viewOptions(v)),

  severalViewQueries(v) {
    const json = v.mostly({ queries: v.list(() => viewOptions(v), 2) }, {}, { queries: 1 });
    return { method: 'POST', path: `/_design/d/_view/${viewName(v)}/queries`, json };
  },

  show: (v) => ({
    method: 'GET',
    path: `/_design/d/_show/${v.mostly('s', 'absent')}/${v.pick('a', 'b', 'z')}?q=1`,
  }),

  list: (v) => ({ method: 'GET', path: `/_design/d/_list/${v.mostly('l', 'absent')}/${viewName(v)}` }),

  update(v) {
    const path = `/_design/d/_update/${v.mostly('u', 'absent')}/${v.pick('a', 'b', 'z')}`;
    return { method: v.pick('PUT', 'POST'), path, json: { stamp: v.stamp() }, writes: true };
  },

  find(v) {
    const options = v.options(
      {
        fields: () => v.mostly(['_id', ...v.list(() => v.random.pick(FIELDS), 2)], 'n', [1]),
        sort: () => v.mostly([{ [v.pick('n', 's', '_id')]: v.pick('asc', 'desc') }], 'n', [{ n: 'up' }]),
        limit: () => v.count(),
        skip: () => v.count(),
        ...v.flags('conflicts'),
      },
      2,
    );
    const json = v.mostly(
      { selector: selector(v), ...options },
      {},
      { selector: 1 },
      { selector: {}, unknown: 1 },
    );
    return { method: 'POST', path: '/_find', json };
  },

  createIndex(v) {
    const fields = v.pick(['n'], ['s'], ['n', 's']);
    const index = v.mostly({ fields }, {}, { fields: 'n' }, { fields: [] });
    const name = fields.join('-');
    return { method: 'POST', path: '/_index', json: { index, name, ddoc: name }, writes: true, rare: true };
  },

  listIndexes: (v) => ({ method: v.mostly('GET', 'PUT'), path: '/_index', rare: true }),

  deleteIndex(v, name = v.pick('n', 's', 'n-s')) {
    return { method: 'DELETE', path: `/_index/${name}/json/${name}`, writes: true, rare: true };
  },

  changes(v) {
    const query = v.options({
      ...v.flags('include_docs', 'conflicts', 'descending', 'attachments'),
      since: () => v.mostly(v.pick(0, 'now', ...v.pair.sequences.slice(-5)), 'junk'),
      style: () => v.mostly(v.pick('all_docs', 'main_only'), 'junk'),
      limit: () => v.count(),
      seq_interval: () => v.mostly(v.pick(2, 3), 0),
    });
    const [filter, json] = v.pick(
      [{}],
      [{}],
      [{ filter: '_design' }],
      [
        { filter: '_doc_ids' },
        {
          doc_ids: v.mostly(
            v.list(() => v.plainId()),
            'a',
            [1],
          ),
        },
      ],
      [{ filter: '_selector' }, { selector: v.mostly(selector(v), 1, undefined) }],
      [{ filter: '_view', view: `d/${viewName(v)}` }],
      [{ filter: v.mostly('d/above', 'd/absent', 'absent/f', 'junk'), n: 1 }],
    );
    return { method: json ? 'POST' : 'GET', path: '/_changes', query: { ...query, ...filter }, json };
  },
};

export const databaseRequests = {
  database: (v) => ({ method: v.pick('GET', 'GET', 'HEAD', 'PUT', 'PATCH'), path: '', rare: true }),

  getSetting: (v) => ({
    method: 'GET',
    path: v.pick('/_security', '/_revs_limit', '/_purged_infos_limit'),
    rare: true,
  }),

  putRevsLimit: (v) => ({
    method: 'PUT',
    path: '/_revs_limit',
    json: v.pick(1000, 500, 0, -1, 'x'),
    rare: true,
  }),

  putSecurity(v) {
    const group = () =>
      v.mostly(
        v.pick({}, { names: [v.pair.users[0]] }, { roles: ['staff'] }, { roles: ['_admin'] }),
        { names: 'x' },
        { roles: [1] },
        [],
      );
    return {
      method: 'PUT',
      path: '/_security',
      json: v.options({ members: group, admins: group }),
      rare: true,
    };
  },

  wrongMethod(v) {
    const path = v.pick(
      '/_bulk_docs',
      '/_bulk_get',
      '/_revs_diff',
      '/_purge',
      '/_find',
      '/_changes',
      '/_all_docs',
    );
    return { method: v.pick('PUT', 'DELETE'), path, json: {}, rare: true };
  },
};
