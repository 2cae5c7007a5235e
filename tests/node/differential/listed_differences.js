// The deliberate differences that random requests can meet. Each key is the topic of a row in
// docs/compatibility.md. Each function is given `{request, difference, ours, theirs}`, and says whether the
// difference is that one.

const BAD_VALUE = /^Invalid value|^Invalid boolean|must be an array/;

const isRefusal = ({ status }) => status >= 400 && status < 500;
const hasRepeats = (list) => Array.isArray(list) && new Set(list).size < list.length;
const isWrongMethodByWrongUser = ({ name, path, user }) =>
  name === 'wrongMethod' && path === '/_purge' && user !== undefined;
// Options that are each valid but clash are a fault that the generators do not count.
const hasClashInOtherQuery = ({ json, faults }, ours, theirs) =>
  json?.queries?.length > 1 &&
  (faults === 1 ? BAD_VALUE : /^No rows can match/).test(ours.body.reason) &&
  theirs.body.error === 'query_parse_error' &&
  !BAD_VALUE.test(theirs.body.reason);
const methodsIn = (reason) => /^Only (.*) allowed$/.exec(reason)?.[1].split(',');

export const listedDifferences = {
  'Input that CouchDB does not check': ({ ours, theirs }) =>
    [0, 500].includes(theirs.status) && ours.status < 500,

  'A request with several faults': ({ request, ours, theirs }) =>
    isRefusal(ours) &&
    isRefusal(theirs) &&
    (request.faults > 1 || isWrongMethodByWrongUser(request) || hasClashInOtherQuery(request, ours, theirs)),

  '`ref` in an error': ({ difference }) => difference.path === 'body.ref',

  'The methods named by a 405': ({ difference: { ours, theirs } }) =>
    methodsIn(ours) && methodsIn(theirs)?.every((method) => methodsIn(ours).includes(method)),

  '`revpos` of an attachment in a recreation or a COPY': ({ request, difference, ours, theirs }) => {
    const isStale = (revpos) => revpos === 1 || request.earlier.has('copyDocument');
    if (difference.path.endsWith('.revpos')) return isStale(difference.theirs);
    // `atts_since` goes by `revpos`, so only one server may send such an attachment.
    const name = /^body\._attachments\.(.*)\.(data|length|stub)$/.exec(difference.path)?.[1];
    const [our, their] = [ours, theirs].map(({ body }) => body._attachments?.[name]?.revpos);
    return request.query?.atts_since && our && their && our !== their && isStale(their);
  },

  "A bad stub in a batch's second edit of one id": ({ request, ours, theirs }) =>
    theirs.body.error === 'missing_stub' &&
    ours.status === 201 &&
    request.json?.docs?.some(
      ({ _id, _attachments = {} }, at, docs) =>
        _id === docs[at - 1]?._id &&
        Object.values(_attachments).some(({ stub }) => stub) &&
        ours.body[at].error === 'conflict',
    ),

  'COPY to an id such as `_x`': ({ request, ours }) =>
    request.method === 'COPY' && ours.body.error === 'illegal_docid',

  '`GET /db/_design%2Fx`': ({ theirs }) => theirs.status === 301,

  '`seq_interval` with a negative `limit`': ({ request: { query }, difference }) =>
    difference.path === 'body.results[].seq' && query?.seq_interval > 1 && query.limit < 0,

  'An id named twice in `doc_ids`': ({ request, difference }) =>
    hasRepeats(request.json?.doc_ids) && difference.path.startsWith('body.results'),

  '`pending` with `limit=0` and a filter': ({ request: { query }, difference }) =>
    difference.path === 'body.pending' && query.limit === 0 && query.filter,

  'A revision named twice in `_revs_diff`': ({ request }) =>
    request.name === 'revsDiff' && Object.values(request.json).some(hasRepeats),

  '`pending` when descending, or with `_doc_ids`': ({ request: { query }, difference }) =>
    difference.path === 'body.pending' && (query.descending === true || query.filter === '_doc_ids'),

  '`attachments=true` with linked documents': ({ request, difference: { path, ours, theirs } }) =>
    request.path.includes('/_view/linked') &&
    JSON.stringify(request.json ?? request.query).includes('"attachments":true') &&
    (/\._attachments\..*\.data$/.test(path)
      ? theirs === undefined
      : /\._attachments\..*\.(stub|length)$/.test(path) && ours === undefined),

  '`conflicts=true` with linked documents': ({ request, difference: { path, theirs } }) =>
    request.path.includes('/_view/linked') &&
    JSON.stringify(request.json ?? request.query).includes('"conflicts":true') &&
    path.endsWith('.doc._conflicts') &&
    theirs === undefined,

  '`_local/purge-mrview-…` documents': ({ request, ours, theirs }) =>
    request.path === '/_local_docs' &&
    ours.status === 200 &&
    ((request.query ?? request.json).skip > 0 ||
      theirs.body.rows?.some(({ id }) => id?.startsWith('_local/purge-mrview-'))),

  "Values in an error's `reason`": ({ request, difference }) =>
    ['/_find', '/_index', '/_changes'].includes(request.path) &&
    difference.path === 'body.reason' &&
    (difference.theirs.includes('<<') || difference.ours.split(': ')[0] === difference.theirs.split(': ')[0]),

  'A bad `bookmark`, `use_index`, `stale`, `partitioned`, field name, `$regex` type or `$mod` divisor': ({
    ours,
    theirs,
  }) => ours.status === 400 && theirs.body.reason === 'Invalid operator: $regex',

  '`update_seq=true` with `keys` on `_all_docs`, or with `sorted=false`': ({
    difference: { path, theirs },
  }) => path === 'body.update_seq' && theirs === 'null',

  'Deleting an index without being an admin': ({ request, ours, theirs }) =>
    request.name === 'deleteIndex' &&
    request.user !== undefined &&
    theirs.status === 200 &&
    ours.body.reason === 'You are not a db or server admin.',

  'A query that reaches its `limit`': ({ request, difference: { path, ours = '', theirs }, ours: reply }) =>
    path === 'body.warning' &&
    request.json?.limit === reply.body.docs.length &&
    theirs?.replace(/\n?The number of documents examined is high.*/, '') === ours,

  'A query that can match nothing, such as `{"$or": []}`': ({ difference, theirs }) =>
    ['body.bookmark', 'body.warning'].includes(difference.path) && theirs.body.bookmark === undefined,
};
