// Each entry makes one random request below a database. `writes` marks those that may change its documents.
import { ATTACHMENT_NAMES } from './values.js';

/** CouchDB numbers the writes of one batch in order of id. */
const inIdOrder = (docs) => docs.sort((a, b) => Buffer.compare(Buffer.from(a._id), Buffer.from(b._id)));

const attachmentPath = (v, id) => `${v.documentPath(id)}/${v.random.pick(ATTACHMENT_NAMES)}`;
const localPath = (v) => `/_local/${v.pick('x', 'y', 'x%3D%3D')}`;

function revsById(v, fewest = 0) {
  const revs = (id) => v.random.several(fewest, 3, () => v.rev(id));
  const entries = v.list(() => v.plainId(), 3).map((id) => [id, revs(id)]);
  return v.mostly(Object.fromEntries(entries), [], { a: 'text' });
}

/** The parent revision, in the query or in `If-Match`. */
function naming(v, rev) {
  return rev && v.random.chance(0.2) ? { headers: { 'if-match': `"${rev}"` } } : { query: { rev } };
}

export const documentRequests = {
  getDocument(v, id = v.id()) {
    const query = v.options({
      ...v.flags('revs', 'revs_info', 'conflicts', 'deleted_conflicts', 'meta', 'latest', 'attachments'),
      ...v.flags('att_encoding_info'),
      rev: () => v.rev(id),
      atts_since: () => v.mostly([v.rev(id)], 'junk'),
    });
    return { method: v.mostly('GET', 'HEAD', 'PATCH'), path: v.documentPath(id), query };
  },

  getOpenRevs(v, id = v.plainId()) {
    const revs = v.mostly(v.pick('all', [...new Set(v.list(() => v.rev(id), 3))]), 'junk', {});
    const query = { open_revs: revs, ...v.options(v.flags('revs', 'latest', 'attachments')) };
    return { method: 'GET', path: v.documentPath(id), query, unordered: true };
  },

  putDocument(v, id = v.id()) {
    const body = v.mostly(JSON.stringify(v.edit(id)), '[]', '"text"', '{"a":', '', '{"a":"\\ud800"}');
    return { method: 'PUT', path: v.documentPath(id), body, writes: true };
  },

  putWithRevOutside(v, id = v.plainId()) {
    const json = { ...v.fields(), _rev: v.mostly(undefined, v.rev(id)) };
    return { method: 'PUT', path: v.documentPath(id), json, ...naming(v, v.parent(id)), writes: true };
  },

  postDocument(v, id = v.id()) {
    const headers = { 'content-type': v.mostly('application/json', 'text/plain') };
    return { method: 'POST', path: '', json: { _id: v.mostly(id, 5), ...v.edit(id) }, headers, writes: true };
  },

  deleteDocument(v, id = v.id()) {
    return { method: 'DELETE', path: v.documentPath(id), ...naming(v, v.parent(id)), writes: true };
  },

  copyDocument(v, id = v.plainId(), to = v.pick('a', 'b', 'copy')) {
    const rev = v.parent(to);
    const headers = { destination: v.mostly(rev ? `${to}?rev=${rev}` : to, null, 'http://a/b', '_x') };
    return {
      method: 'COPY',
      path: v.documentPath(id),
      query: v.options({ rev: () => v.rev(id) }, 1),
      headers,
      writes: true,
    };
  },

  putReplicated(v, id = v.plainId()) {
    const json = v.replicated(id);
    return { method: 'PUT', path: v.documentPath(id), query: { new_edits: false }, json, writes: true };
  },

  bulkDocs(v) {
    const docs = inIdOrder(v.list(() => v.id()).map((id) => ({ _id: id, ...v.edit(id) })));
    const json = v.mostly({ docs }, {}, { docs: {} }, { docs: [1] }, [], { docs, new_edits: 'no' });
    return { method: 'POST', path: '/_bulk_docs', json, writes: true };
  },

  bulkReplicated(v) {
    const docs = inIdOrder(v.list(() => v.replicated(v.plainId())));
    const json = { docs: v.mostly(docs, [{ _id: 'a' }]), new_edits: false };
    return { method: 'POST', path: '/_bulk_docs', json, writes: true, unordered: true };
  },

  bulkGet(v) {
    const entry = (id) =>
      v.mostly({ id, rev: v.random.chance(0.7) ? v.rev(id) : undefined }, {}, { id: 1 }, { id, rev: 1 });
    const json = v.mostly({ docs: v.list(() => entry(v.id())) }, {}, { docs: 1 });
    return {
      method: 'POST',
      path: '/_bulk_get',
      query: v.options(v.flags('revs', 'latest', 'attachments')),
      json,
    };
  },

  revsDiff: (v) => ({ method: 'POST', path: v.pick('/_revs_diff', '/_missing_revs'), json: revsById(v) }),

  purge: (v) => ({ method: 'POST', path: '/_purge', json: revsById(v, 1), writes: true, rare: true }),

  getAttachment(v, id = v.plainId()) {
    const range = () =>
      v.pick('bytes=0-3', 'bytes=5-', 'bytes=-4', 'bytes=3-999', 'bytes=999-', 'bytes=4-2', 'junk');
    const query = v.options({ rev: () => v.rev(id) }, 1);
    return {
      method: v.mostly('GET', 'HEAD', 'POST'),
      path: attachmentPath(v, id),
      query,
      headers: v.options({ range }, 1),
    };
  },

  putAttachment(v, id = v.plainId()) {
    const { type, text } = v.attachment();
    const rev = v.parent(id);
    const { query, headers } = naming(v, rev);
    const path = v.mostly(attachmentPath(v, id), `${v.documentPath(id)}/_f`);
    return {
      method: 'PUT',
      path,
      query,
      headers: { ...headers, 'content-type': type },
      body: text,
      writes: true,
    };
  },

  deleteAttachment(v, id = v.plainId()) {
    return { method: 'DELETE', path: attachmentPath(v, id), ...naming(v, v.parent(id)), writes: true };
  },

  getLocal: (v) => ({ method: 'GET', path: localPath(v) }),

  putLocal(v) {
    const json = { n: v.json(), _rev: v.mostly(v.pick(undefined, '0-1', '0-7'), 'junk', '1-a') };
    return { method: 'PUT', path: localPath(v), json: v.mostly(json, [], { _unknown: 1 }) };
  },

  deleteLocal: (v) => ({ method: 'DELETE', path: localPath(v), query: { rev: v.pick(undefined, '0-1') } }),
};
