// What each route must do for a member under an access function. The model test fails on a route that is not here.
//
// A probe makes requests through `same`, which sends each to the real database and to a twin that has no access
// function and holds only what the model lets that member see. The two replies must agree.
import assert from 'node:assert/strict';

import { cli } from '../harness/commands.js';

/** @typedef {import('../harness/client.js').RequestOptions} RequestOptions */
/**
 * @typedef {object} Probe
 * @property {string} method
 * @property {string} path The pattern, below the database if it names one, with all but `{docid}` and `{id}` filled in.
 * @property {import('../harness.js').Database} db As the member.
 * @property {import('../harness.js').Database} twin
 * @property {import('../harness.js').Client} admin The server.
 * @property {{id: string, revs: string[]}[]} documents All of them, hidden ones too.
 * @property {{id: string, revs: string[]}[]} locked Those that the member may not change.
 * @property {(path: string, options?: RequestOptions, method?: string) => Promise<void>} same
 * @property {(method: string, path: string, options?: RequestOptions) => Promise<import('../harness/client.js').Reply>} send Fails on a hidden secret.
 * @property {(path: string, options?: RequestOptions) => Promise<void>} sameFirstEvent
 */
/** @typedef {(probe: Probe) => Promise<unknown>} Check */

const MAP = 'function (doc) { emit([doc.clinic, doc.amount], doc.amount); emit(["secret", doc.secret], 1); }';

export const DESIGNS = ['global', 'local'].map((name) => ({
  _id: `_design/${name}`,
  options: { partitioned: name === 'local' },
  views: {
    sums: { map: MAP, reduce: '_stats' },
    scripted: { map: MAP, reduce: 'function (keys, values) { return sum(values); }' },
    links: { map: 'function (doc) { emit(doc.amount, doc.link); }' },
  },
  filters: { large: 'function (doc) { return doc.amount > 30; }' },
  shows: { f: 'function (doc, req) { return toJSON([doc, req.info.doc_count]); }' },
  lists: {
    f: 'function (head) { send(toJSON(head)); for (var row; (row = getRow()); ) send(toJSON(row)); }',
  },
  updates: {
    f: 'function (doc) { return [null, toJSON(doc)]; }',
    touch: 'function (doc, req) { return [doc || { _id: req.id }, "saved"]; }',
  },
}));

export const INDEXES = [false, true].map((partitioned) => ({
  ddoc: `amounts_${partitioned}`,
  name: 'amounts',
  partitioned,
  index: { fields: ['amount'] },
}));

/** @param {string} path @param {string} id */
const at = (path, id) => path.replace(/\{(docid|id)(\.\.\.)?\}/, id);

/** For a route that gives no documents: it only must not leak. @type {Check} */
const apart = ({ method, path, send }) => send(method, path, method === 'GET' ? {} : { json: {} });

/** @type {Check} */
const adminsOnly = async ({ method, path, documents, send }) => {
  const reply = await send(method, at(path, documents[0].id), method === 'GET' ? {} : { json: {} });
  assert.ok([401, 403].includes(reply.status), reply.text);
};

/** @param {RequestOptions[]} variants @returns {Check} */
const same =
  (...variants) =>
  async (probe) => {
    const plain = probe.method === 'POST' ? { json: {} } : {};
    for (const options of variants.length > 0 ? variants : [plain])
      await probe.same(at(probe.path, probe.documents[0].id), options);
  };

/** @param {(document: {id: string, revs: string[]}) => RequestOptions[]} variants @returns {Check} */
const sameForEach = (variants) => async (probe) => {
  for (const document of probe.documents)
    for (const options of variants(document)) await probe.same(at(probe.path, document.id), options);
};

/** @param {(document: {id: string, revs: string[]}) => RequestOptions} options @returns {Check} */
const refusedIfLocked =
  (options) =>
  async ({ method, path, locked, send }) => {
    for (const document of locked) {
      const reply = await send(method, at(path, document.id), options(document));
      assert.ok([403, 404, 409].includes(reply.status), `${document.id}: ${reply.status} ${reply.text}`);
    }
  };

/** @param {Record<string, unknown>[]} queries @param {string} method */
const asRequests = (queries, method) =>
  queries.map((query) => (method === 'GET' ? { query } : { json: query }));

/** A listing or view, in each of its three forms. @param {string} pattern @param {(probe: Probe) => [string, Record<string, unknown>[]][]} cases */
function queried(pattern, cases) {
  /** @type {Check} */
  const check = async (probe) => {
    for (const [view, queries] of cases(probe)) {
      const path = probe.path.replace('/_view/sums', `/_view/${view}`);
      const requests = path.endsWith('/queries')
        ? [{ json: { queries } }]
        : asRequests(queries, probe.method);
      for (const options of requests) await probe.same(path, options);
      if (view && probe.method === 'GET') await probe.sameFirstEvent(path, { query: queries[0] });
    }
  };
  return { [`GET ${pattern}`]: check, [`POST ${pattern}`]: check, [`POST ${pattern}/queries`]: check };
}

/** @param {Probe} probe @returns {[string, Record<string, unknown>[]][]} */
const listings = ({ documents }) => [
  [
    '',
    [
      { include_docs: true, conflicts: true, attachments: true },
      { skip: 1, limit: 2, descending: true },
      { keys: [...documents.map(({ id }) => id), '_local/mine'], include_docs: true },
    ],
  ],
];

/** @returns {[string, Record<string, unknown>[]][]} */
const views = () => [
  [
    'sums',
    [
      {},
      { group_level: 1, skip: 1 },
      { reduce: false, startkey: ['south'], skip: 1, limit: 3 },
      { reduce: false, descending: true, skip: 2, include_docs: true, conflicts: true },
      { reduce: false, stale: 'ok' },
    ],
  ],
  ['scripted', [{ group: true }]],
  ['links', [{ include_docs: true }]],
];

const FINDS = [
  { selector: { amount: { $gt: 10 } }, limit: 3, skip: 1, execution_stats: true },
  { selector: { secret: { $exists: true } }, conflicts: true, limit: 100, execution_stats: true },
  { selector: { amount: { $gt: 0 } }, update: false, sort: [{ amount: 'desc' }] },
];

/** @type {Check} */
const changes = async (probe) => {
  const json = probe.method === 'POST' ? {} : undefined;
  for (const query of [
    { style: 'all_docs', include_docs: true, conflicts: true, attachments: true },
    { limit: 2 },
    { limit: 0 },
    { descending: true, limit: 3 },
    { filter: 'global/large', style: 'all_docs' },
    { filter: '_view', view: 'global/sums' },
    { filter: '_design' },
    { feed: 'longpoll' },
  ])
    await probe.same(probe.path, { query, json });
  if (!json) return;
  const doc_ids = probe.documents.slice(1).map(({ id }) => id);
  await probe.same(probe.path, { query: { filter: '_doc_ids' }, json: { doc_ids } });
  await probe.same(probe.path, {
    query: { filter: '_selector' },
    json: { selector: { amount: { $gt: 20 } } },
  });
};

/** @type {Check} */
const revisionLists = ({ documents, path, same }) =>
  same(path, { json: Object.fromEntries(documents.map(({ id, revs }) => [id, [...revs, '99-z']])) });

/** @type {Check} */
const bulkGet = async ({ documents, path, same }) => {
  const docs = documents.flatMap(({ id, revs }) => [{ id }, ...revs.map((rev) => ({ id, rev }))]);
  for (const latest of [false, true])
    await same(path, { query: { revs: true, attachments: true, latest }, json: { docs } });
};

/** @type {Check} */
const bulkDocs = async ({ locked, path, send }) => {
  for (const new_edits of [true, false]) {
    const docs = locked.map(({ id, revs }) => ({ _id: id, _rev: new_edits ? revs.at(-1) : '99-z' }));
    const { json } = await send('POST', path, { json: { docs, new_edits } });
    assert.deepEqual(
      json.map((/** @type {any} */ row) => [row.id, row.error]),
      locked.map(({ id }) => [id, 'forbidden']),
    );
  }
};

/** @type {Check} */
const streamedSync = async ({ db, twin, admin }) => {
  const replica = await admin.createDatabase(undefined, { partitioned: true });
  await cli(['replicate', db.url, replica.url]);
  assert.deepEqual(await replica.leaves(), await twin.leaves());
};

/** @type {Check} */
const copy = async ({ documents, path, send }) => {
  // The refusal of the destination comes only after the source has been read.
  const headers = { destination: '_design/copied' };
  for (const { id } of documents) {
    const readable = (await send('GET', at(path, id))).status === 200;
    assert.equal((await send('COPY', at(path, id), { headers })).status, readable ? 403 : 404);
  }
};

/** @param {Check} check @param {string} routes One to a line, or with commas between. */
const all = (check, routes) =>
  Object.fromEntries(
    routes
      .trim()
      .split(/\s*[,\n]\s*/)
      .map((route) => [route, check]),
  );

/** @param {string} scope */
const queries = (scope) => ({
  ...queried(`${scope}/_all_docs`, listings),
  ...queried(`${scope}/_design/{ddoc}/_view/{view}`, views),
  [`POST ${scope}/_find`]: same(...asRequests(FINDS, 'POST')),
  [`POST ${scope}/_explain`]: same({ json: FINDS[0] }),
  /** @type {Check} */
  [`GET ${scope}/_find`]: ({ path, sameFirstEvent }) =>
    sameFirstEvent(path, { query: { selector: FINDS[0].selector } }),
});

const lastRev = (/** @type {{revs: string[]}} */ { revs }) => ({ query: { rev: revs.at(-1) } });

/** @type {Record<string, Check>} */
export const CHECKS = {
  ...queries('/{db}'),
  ...queries('/{db}/_partition/{partition}'),
  ...queried('/{db}/_design_docs', () => [['', [{ include_docs: true }, { descending: true, skip: 1 }]]]),
  ...queried('/{db}/_local_docs', listings),
  ...all(changes, 'GET /{db}/_changes, POST /{db}/_changes'),
  ...all(revisionLists, 'POST /{db}/_revs_diff, POST /{db}/_missing_revs'),
  'POST /{db}/_bulk_get': bulkGet,
  'POST /{db}/_bulk_docs': bulkDocs,
  'POST /{db}/_stream': streamedSync,
  'POST /{db}/_digests': same(
    { json: { bits: 0, split: 0, ranges: [0] } },
    { json: { bits: 0, split: 2, ranges: [0] } },
  ),

  'GET /{db}/{docid}': sameForEach(({ revs }) => [
    {},
    { query: { meta: true, revs: true } },
    { query: { open_revs: 'all', attachments: true } },
    { query: { open_revs: revs, revs: true } },
    { query: { rev: revs[0] }, headers: { 'if-none-match': `"${revs[0]}"` } },
  ]),
  'GET /{db}/{docid}/{name...}': sameForEach(({ revs }) => [{}, { query: { rev: revs[0] } }]),
  ...all(
    sameForEach(() => [{}]),
    'GET /{db}/_conflicts/{docid}, GET /{db}/_tree/{docid}',
  ),
  'COPY /{db}/{docid}': copy,
  'POST /{db}': refusedIfLocked(({ id, revs }) => ({ json: { _id: id, _rev: revs.at(-1) } })),
  'POST /{db}/{docid}': refusedIfLocked(({ revs }) => ({
    headers: {
      'content-type': 'multipart/form-data; boundary=b',
      referer: 'http://localhost/',
      host: 'localhost',
    },
    body: `--b\r\nContent-Disposition: form-data; name="_rev"\r\n\r\n${revs.at(-1)}\r\n--b--\r\n`,
  })),
  'POST /{db}/_conflicts/{docid}': refusedIfLocked(({ revs }) => ({
    json: { revs: revs.slice(-2), doc: {} },
  })),
  ...all(
    refusedIfLocked((document) => ({ ...lastRev(document), json: {} })),
    'PUT /{db}/{docid}, PUT /{db}/{docid}/{name...}',
  ),
  ...all(refusedIfLocked(lastRev), 'DELETE /{db}/{docid}, DELETE /{db}/{docid}/{name...}'),

  '* /{db}/_design/{ddoc}/_show/{function}/{id...}': sameForEach(() => [{ json: {} }]),
  '* /{db}/_design/{ddoc}/_update/{function}/{id...}': async (probe) => {
    await sameForEach(() => [{ json: {} }])(probe);
    await refusedIfLocked(() => ({ json: {} }))({ ...probe, path: probe.path.replace('/f/', '/touch/') });
  },
  ...Object.fromEntries(
    ['GET', 'POST', 'OPTIONS'].flatMap((method) =>
      ['{view}', '{view_ddoc}/{view}'].map((view) => [
        `${method} /{db}/_design/{ddoc}/_list/{function}/${view}`,
        same(
          ...[{ reduce: false, include_docs: true, skip: 1 }, { group: true }].map((query) => ({
            query,
            json: method === 'POST' ? {} : undefined,
          })),
        ),
      ]),
    ),
  ),

  'POST /{db}/_conflicts/{docid}/_draft': sameForEach(() => [{ json: {} }]),
  'POST /_dbs_info': async ({ db, path, send }) =>
    assert.equal((await send('POST', path, { json: { keys: [db.name] } })).status, 401),
  ...all(
    same(),
    `GET /{db}, GET /{db}/_partition/{partition}, GET /{db}/_conflicts, GET /{db}/_index
     GET /{db}/_design/{ddoc}/_info, GET /{db}/_revs_limit, GET /{db}/_shards, GET /{db}/_shards/{docid}
     POST /{db}/_ensure_full_commit, POST /{db}/_index, POST /{db}/_index/_bulk_delete
     DELETE /{db}/_index/{ddoc}/{type}/{name}, DELETE /{db}/_index/_design/{ddoc}/{type}/{name}
     * /{db}/_design/{ddoc}/_show/{function}, * /{db}/_design/{ddoc}/_update/{function}`,
  ),
  ...all(
    adminsOnly,
    `PUT /{db}, DELETE /{db}, PUT /{db}/_security, PUT /{db}/_revs_limit
     GET /{db}/_purged_infos_limit, PUT /{db}/_purged_infos_limit, POST /{db}/_purge, POST /{db}/_compact
     POST /{db}/_compact/{ddoc}, POST /{db}/_view_cleanup, POST /{db}/_sync_shards, POST /{db}/_check
     GET /{db}/_positions, PUT /{db}/_positions, POST /{db}/_try_map, GET /{db}/_builds, GET /{db}/_clients
     GET /{db}/_rejected, POST /{db}/_rejected, DELETE /{db}/_rejected
     GET /{db}/_rejected/{key}, DELETE /{db}/_rejected/{key}, POST /_scheduler/jobs/{id}/_retry
     GET /_clients, GET /_all_dbs, GET /_dbs_info, GET /_db_updates, GET /_active_tasks
     GET /_node/{node}, GET /_node/{node}/_config, POST /_node/{node}/_config/_reload
     GET /_node/{node}/_config/{section}, GET /_node/{node}/_config/{section}/{key}
     PUT /_node/{node}/_config/{section}/{key}, DELETE /_node/{node}/_config/{section}/{key}
     GET /_node/{node}/_stats, GET /_node/{node}/_stats/{names...}, GET /_node/{node}/_prometheus
     GET /_node/{node}/_system, GET /_node/{node}/_versions, POST /_node/{node}/_restart
     GET /_scheduler/jobs, GET /_scheduler/jobs/{id}, GET /_scheduler/docs, GET /_scheduler/docs/{path...}`,
  ),
  ...all(
    apart,
    `GET /, GET /_up, GET /_uuids, GET /_membership, GET /favicon.ico, GET /_utils, GET /_utils/{file}
     GET /_cluster_setup, POST /_cluster_setup, GET /_session, POST /_session, DELETE /_session
     POST /_replicate, GET /{db}/_security`,
  ),
  // These only say that they are not supported, or that the path is incomplete.
  ...all(
    apart,
    `* /_reshard, * /_reshard/{rest...}, * /_search_analyze, * /_nouveau_analyze
     * /{db}/_search_cleanup, * /{db}/_nouveau_cleanup, * /{db}/_temp_view, * /{db}/_local, * /{db}/_partition
     * /{db}/_design/{ddoc}/_search/{index}, * /{db}/_design/{ddoc}/_search_info/{index}
     * /{db}/_design/{ddoc}/_search_disk_size/{index}, * /{db}/_design/{ddoc}/_nouveau/{index}
     * /{db}/_design/{ddoc}/_nouveau_info/{index}, * /{db}/_partition/{partition}/_design/{ddoc}/_search/{index}
     * /{db}/_design/{ddoc}/_show, * /{db}/_design/{ddoc}/_update, * /{db}/_design/{ddoc}/_list
     * /{db}/_design/{ddoc}/_list/{function}, * /{db}/_design/{ddoc}/_rewrite
     * /{db}/_design/{ddoc}/_rewrite/{path...}`,
  ),
};
