// Backups, comparisons and mirrors. On CouchDB's side, @cloudant/couchbackup makes and restores the backups.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

import { expectOk, runCli, tempFolder } from '../../tests/node/harness.js';
import { countingProxy } from '../../tests/node/harness/proxies.js';
import { edit, succeed } from '../../tests/node/harness/replication.js';
import { timed } from '../measure.js';

/** @typedef {import('../context.js').Workload} Workload */
/** @typedef {import('../context.js').Context} Context */
/** @typedef {import('../context.js').Database} Database */

const EDITS = 10;

/** @param {Context} context */
const isOurs = (context) => context.contender.name === 'Coppice';

/**
 * Runs one of its programs, as ours is run, so that both sides pay for starting.
 * @param {'couchbackup' | 'couchrestore'} program @param {Database} db @param {string} path
 */
async function couchbackup(program, db, path) {
  const reads = program === 'couchrestore';
  const file = openSync(path, reads ? 'r' : 'w');
  const child = spawn(
    fileURLToPath(new URL(`../../node_modules/.bin/${program}`, import.meta.url)),
    ['--quiet'],
    {
      env: { ...process.env, COUCH_URL: db.url.slice(0, db.url.lastIndexOf('/')), COUCH_DATABASE: db.name },
      stdio: reads ? [file, 'ignore', 'ignore'] : ['ignore', file, 'ignore'],
    },
  );
  closeSync(file);
  assert.deepEqual(await once(child, 'close'), [0, null]);
}

/** @param {Context} context */
async function backUp(context) {
  const db = await context.plain();
  const file = join(tempFolder(), isOurs(context) ? 'backup.coppice' : 'backup.txt');
  const [seconds] = await timed(async () =>
    isOurs(context) ? succeed('replicate', db.url, file) : couchbackup('couchbackup', db, file),
  );
  return { file, seconds };
}

/** @param {Context} context @param {string} file @param {Database} target */
const restore = async (context, file, target) =>
  isOurs(context) ? succeed('replicate', file, target.url) : couchbackup('couchrestore', target, file);

/** A copy of the corpus with some documents edited. @param {Context} context @param {number} edits */
const replica = (context, edits) =>
  context.database(`replica with ${edits} edits`, async (db) => {
    await succeed('replicate', (await context.plain()).url, db.url);
    for (const id of context.corpus.ids.slice(0, edits)) await edit(db, id, { edited: true });
  });

/** Both databases are behind the proxy. @param {Context} context @param {number} edits */
async function compare(context, edits) {
  const databases = [await context.plain(), await replica(context, edits)];
  const proxy = await countingProxy(context.contender.server, { test: context });
  const [seconds, { stdout }] = await timed(() => runCli(['diff', ...databases.map(proxy.urlOf), '--json']));
  const { different, documents_in_a: documents } = JSON.parse(stdout);
  assert.deepEqual([different, documents], [edits, context.corpus.size]);
  return { seconds, kilobytes: proxy.take().bytes / 1000 };
}

/** @type {Workload[]} */
export const workloads = [
  {
    name: 'back up a database',
    unit: 'docs/s',
    ratio: 10,
    data: 'generated',
    steady: true,
    async measure(context) {
      const { file, seconds } = await backUp(context);
      if (isOurs(context)) await succeed('diff', file, (await context.plain()).url);
      return context.corpus.size / seconds;
    },
  },
  {
    name: 'restore a database',
    unit: 'docs/s',
    ratio: 10,
    data: 'generated',
    steady: true,
    async measure(context) {
      const { file } = await context.fixture('backup', () => backUp(context));
      const target = await context.scratch();
      const [seconds] = await timed(() => restore(context, file, target));
      await succeed('diff', target.url, (await context.plain()).url);
      return context.corpus.size / seconds;
    },
  },
  {
    name: 'diff of equal databases',
    unit: 'docs/s',
    data: 'generated',
    steady: true,
    measure: async (context) => context.corpus.size / (await compare(context, 0)).seconds,
  },
  {
    name: 'bytes for a diff of equal databases',
    unit: 'kB',
    limit: 100,
    data: 'generated',
    measure: async (context) => (await compare(context, 0)).kilobytes,
  },
  {
    name: `bytes for a diff with ${EDITS} differences`,
    unit: 'kB',
    limit: 100,
    data: 'generated',
    measure: async (context) => (await compare(context, EDITS)).kilobytes,
  },
  {
    name: 'mirror to a Coppice server, and take over',
    unit: 'docs/s',
    data: 'generated',
    steady: true,
    async measure(context) {
      const [db, target] = [await context.plain(), await context.ownServer()];
      const command = ['mirror', context.contender.server.url, target.url, '--only', db.name, '--take-over'];
      const [seconds] = await timed(() => succeed(...command));
      const copy = target.database(db.name);
      await succeed('diff', db.url, copy.url);
      const query = { since: (await db.read()).update_seq, limit: 1 };
      assert.deepEqual((await expectOk(copy.get('/_changes', { query }))).results, []);
      return context.corpus.size / seconds;
    },
  },
];
