// Holds docs/openapi.yaml to the router's list of routes, and its examples and schemas to a real server.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';

import SwaggerParser from '@apidevtools/swagger-parser';
import Ajv from 'ajv/dist/2020.js';

import { expectOk, startServer } from './harness.js';
import { routes } from './harness/routes.js';

const inDocs = (name) => fileURLToPath(new URL(`../../docs/${name}`, import.meta.url));
const api = await SwaggerParser.validate(inDocs('openapi.yaml'));
const server = await startServer({ config: '[uuids]\nmax_count = 100' });
const ajv = new Ajv({ strictTypes: false, validateFormats: false });

const operations = Object.entries(api.paths).flatMap(([path, { parameters = [], ...methods }]) =>
  Object.entries(methods).map(([method, operation]) => ({
    ...operation,
    path,
    method: method.replace('x-', '').toUpperCase(),
    parameters: [...parameters, ...(operation.parameters ?? [])],
  })),
);
const served = routes().map(({ method, pattern }) => ({ method, path: pattern.replace('...', '') }));

const nameOf = ({ method, path }) => `${method} ${path}`;
const takes = (route, { method, path }) => route.path === path && [method, '*'].includes(route.method);

test('every route is described, or listed as refused', () => {
  const unknown = served.filter(
    (route) => !api['x-refused'].includes(route.path) && !operations.some((each) => takes(route, each)),
  );
  assert.deepEqual(unknown.map(nameOf), []);
});

test('everything that is described is a route', () => {
  assert.deepEqual(operations.filter((each) => !served.some((route) => takes(route, each))).map(nameOf), []);
  assert.deepEqual(
    api['x-refused'].filter((path) => !served.some((route) => route.path === path)),
    [],
  );
});

test('operations have ids of their own, and declare the parameters of their paths', () => {
  assert.equal(new Set(operations.map(({ operationId }) => operationId)).size, operations.length);
  for (const { path, parameters } of operations) {
    const declared = parameters.filter((each) => each.in === 'path').map(({ name }) => `{${name}}`);
    assert.deepEqual(declared, path.match(/\{\w+\}/g) ?? [], path);
  }
});

test('the HTTP page names every route', () => {
  const page = readFileSync(inDocs('http-api.md'), 'utf8');
  const words = new Set(operations.flatMap(({ path }) => path.match(/(?<=\/)_\w+/g) ?? []));
  assert.deepEqual(
    [...words].filter((word) => !page.includes(word)),
    [],
  );
});

/** Makes the database that the examples speak of anew. */
async function resetHotel({ partitioned }) {
  const db = server.database('hotel');
  await db.delete();
  await expectOk(db.put('', undefined, { query: { partitioned } }));
  const note = { content_type: 'text/plain', data: btoa('Quiet.') };
  const desk = {
    views: { beds: { map: 'doc => emit(doc.beds, 1)', reduce: '_sum' } },
    updates: { card: '(doc) => [doc, "Done."]' },
    shows: { card: '() => "A card."' },
    lists: { card: '() => "Some cards."' },
  };
  await db.save(
    [
      { _id: '_design/desk', _rev: '1-a', ...desk },
      { _id: 'east:room-1', _rev: '1-a', beds: 2, _attachments: { 'note.txt': note } },
      { _id: 'east:room-2', _revisions: { start: 2, ids: ['b', 'a'] }, beds: 1 },
      { _id: 'east:room-2', _revisions: { start: 2, ids: ['c', 'a'] }, beds: 3 },
    ],
    { new_edits: false },
  );
  await expectOk(db.post('/_index', { index: { fields: ['beds'] }, ddoc: 'indexes', name: 'by-beds' }));
  return db;
}

async function startJob() {
  const job = { source: '_users', target: 'users-copy', create_target: true, continuous: true };
  return { id: (await expectOk(server.post('/_replicate', job)))._local_id };
}

async function pushRefusedRevision(db) {
  await server.put('/_users/org.couchdb.user:porter', {
    type: 'user',
    name: 'porter',
    roles: [],
    password: 'key',
  });
  await expectOk(db.put('/_security', { members: { names: ['porter'] } }));
  await db.save([{ _id: '_design/closed', validate_doc_update: '() => { throw { forbidden: "Closed." } }' }]);
  await db.as('porter', 'key').put('/room-4?new_edits=false', { _rev: '1-a' });
  return { key: (await db.read('/_rejected')).rows[0].key };
}

/** What some operations need first. Each may give values for parameters that can have no fixed example. */
const preparations = {
  createDatabase: (db) => db.delete().then(() => ({})),
  getJob: startJob,
  retryJob: startJob,
  listRejected: pushRefusedRevision,
  replayRejected: pushRefusedRevision,
  getRejected: pushRefusedRevision,
  discardRejected: pushRefusedRevision,
};

/** Their bodies are not text, and other tests cover them. */
const WITHOUT_EXAMPLE = ['postForm', 'stream'];

function assertFits(schema, value) {
  assert.ok(ajv.validate(schema, value), `${ajv.errorsText()} in ${JSON.stringify(value)}`);
}

function exampleRequest({ path, parameters, requestBody }, values) {
  const options = { query: {}, headers: {} };
  for (const parameter of parameters) {
    const { example = values[parameter.name] } = parameter.content?.['application/json'] ?? parameter;
    if (example === undefined) assert.ok(!parameter.required, `${parameter.name} has no example`);
    else if (parameter.in === 'path') path = path.replace(`{${parameter.name}}`, encodeURIComponent(example));
    else options[parameter.in === 'query' ? 'query' : 'headers'][parameter.name] = example;
  }
  if (requestBody?.required) {
    const [type, { schema = {}, example }] = Object.entries(requestBody.content)[0];
    assertFits(schema, example);
    options.headers['content-type'] = type;
    options.body = type === 'application/json' ? JSON.stringify(example) : example;
  }
  return [path, options];
}

for (const operation of operations.filter(({ operationId }) => !WITHOUT_EXAMPLE.includes(operationId))) {
  test(`${nameOf(operation)} answers its example as described`, async () => {
    const db = await resetHotel({ partitioned: operation.path.includes('_partition') });
    const values = (await preparations[operation.operationId]?.(db)) ?? {};
    const reply = await server.stream(operation.method, ...exampleRequest(operation, values));
    const type = reply.headers['content-type']?.split(';')[0];
    const text = type === 'text/event-stream' ? '' : (await reply.message.toArray()).join('');
    reply.close();

    const { content } =
      (reply.status < 400 && operation.responses[reply.status]) || assert.fail(`${reply.status} ${text}`);
    if (!type) return assert.equal(content, undefined);
    const { schema } = content[type] ?? content['*/*'] ?? assert.fail(`${type} is not described`);
    if (schema) assertFits(schema, type === 'application/json' ? JSON.parse(text) : text);
  });
}

test('the paths listed as refused say why', async () => {
  await resetHotel({ partitioned: true });
  for (const path of api['x-refused']) {
    const values = { db: 'hotel', ddoc: 'desk', node: '_local' };
    const reply = await server.post(
      path.replace(/\{(\w+)\}/g, (_, name) => values[name] ?? name),
      {},
    );
    assert.ok([400, 404, 410, 501].includes(reply.status), `${path} gave ${reply.status}`);
    assertFits(api.components.schemas.Error, reply.json);
  }
});
