// Makes the sample of a format with the program under test. A sample is never changed once a version that writes
// it has been released: a new format gets a new one.
//   node tests/node/formats/make.js
import { cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';

import { expectOk, startServer, tempFolder } from '../harness.js';
import { cli } from '../harness/commands.js';
import { attachment, revision } from '../harness/replication.js';
import { BUNDLED, PASSWORD, SAMPLES, readEverything } from './sample.js';

const SCAN = attachment('A scan, too large to be kept among the documents. '.repeat(700), 'text/plain');
const NOTE = attachment(Buffer.from([0, 1, 2, 254, 255]));
const REPLICATED = { new_edits: false };

/** @typedef {import('../harness.js').Database} Database */

/** @param {import('../harness.js').Server} server @param {string} name */
async function create(server, name, query = {}) {
  await expectOk(server.put(`/${name}`, undefined, { query }));
  return server.database(name);
}

/** Histories, conflicts, a merge, attachments, a purge, views and a Mango index. @param {Database} db */
async function fillLedger(db) {
  const map = 'function (doc) { if (doc.from) { emit(doc.from, -doc.amount); emit(doc.to, doc.amount); } }';
  const merge = [{ selector: { type: 'tally' }, fields: { count: 'counter' } }];
  await db.save([{ _id: '_design/ledger', views: { balances: { map, reduce: '_sum' } }, merge }]);
  await expectOk(db.post('/_index', { index: { fields: ['amount'] }, ddoc: 'mango', name: 'amount' }));
  await expectOk(db.put('/_revs_limit', 500));
  const transfer = (/** @type {number} */ amount) => ({ from: 'cash', to: `ward ${amount % 3}`, amount });
  await db.save(Array.from({ length: 12 }, (_, n) => ({ _id: `transfer-${n}`, ...transfer(n + 0.25) })));
  await db.save([{ _id: 'é/+\u0000😀', text: 'a\n"b"', _attachments: { 'dir/scan.txt': SCAN, note: NOTE } }]);
  await db.save([revision('tally', ['a'], { type: 'tally', count: 1 })], REPLICATED);
  await db.save(
    [
      revision('conflict', ['c', 'b', 'a'], transfer(30)),
      revision('conflict', ['x', 'a'], { ...transfer(31), _attachments: { scan: SCAN } }),
      revision('conflict', ['y', 'a'], { _deleted: true, reason: 'entered twice' }),
      revision('deleted', ['b', 'a'], { _deleted: true }),
      revision('purged', ['a'], transfer(99)),
      revision('tally', ['b', 'a'], { type: 'tally', count: 3 }),
      revision('tally', ['c', 'a'], { type: 'tally', count: 6 }),
    ],
    REPLICATED,
  );
  await expectOk(db.post('/_purge', { purged: ['1-a'] }));
  await expectOk(db.put('/_local/draft', { text: 'kept' }));
}

/** Access by document, a hand-over, a member's local document and a rejected revision. @param {Database} db */
async function fillClinic(db) {
  const rule = "function (doc) { read('role:' + doc.ward); write('user:' + doc.owner); }";
  await expectOk(db.put('/_security', { members: { roles: ['staff'] }, document_access: rule }));
  const [{ rev }] = await db.save([
    { _id: 'handed-over', owner: 'nurse' },
    { _id: 'own', owner: 'nurse' },
    { _id: 'shared', owner: 'doctor', ward: 'staff' },
  ]);
  await db.save([{ _id: 'handed-over', _rev: rev, owner: 'doctor' }]);
  const nurse = db.as('nurse', PASSWORD);
  await expectOk(nurse.put('/_local/draft', { text: 'private' }));
  const refused = revision('shared', ['mine'], { owner: 'nurse', _attachments: { note: NOTE } });
  await expectOk(nurse.post('/_bulk_docs', { docs: [refused], ...REPLICATED }));
}

/** A sync's checkpoints, and an attachment that it left on its server. @param {string} folder */
async function pullAlbum(folder) {
  const hub = await startServer({ data: tempFolder() });
  const album = await create(hub, 'album');
  await album.save([{ _id: 'holiday', _attachments: { scan: SCAN } }]);
  await cli(['sync', `${folder}#album`, album.url, '--create', '--lazy-attachments']);
  await hub.stop();
}

const data = tempFolder();
await pullAlbum(data);
const server = await startServer({ data });
await expectOk(server.put('/_node/_local/_config/chttpd_auth/iterations', '1000'));
for (const name of ['nurse', 'doctor']) {
  const user = { type: 'user', name, roles: ['staff'], password: PASSWORD };
  await expectOk(server.put(`/_users/org.couchdb.user:${name}`, user));
}
await fillLedger(await create(server, 'ledger'));
await expectOk((await create(server, 'gone')).delete());
// What came so far is then in a table, and the rest in the log.
await server.restart();
await fillClinic(await create(server, 'clinic'));
await (await create(server, 'parts', { partitioned: true })).save([{ _id: 'north:1' }]);
const expected = await readEverything(server);
await server.stop();

const sample = join(SAMPLES, String(JSON.parse(readFileSync(join(data, 'coppice.json'), 'utf8')).format));
rmSync(sample, { recursive: true, force: true });
mkdirSync(sample, { recursive: true });
cpSync(data, join(sample, 'folder'), { recursive: true, filter: (path) => !/lock$/i.test(basename(path)) });
for (const name of BUNDLED) await cli(['replicate', `${data}#${name}`, join(sample, `${name}.coppice`)]);
writeFileSync(join(sample, 'expected.json'), `${JSON.stringify(expected, null, 1)}\n`);
