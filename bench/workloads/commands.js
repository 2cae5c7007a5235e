// The command line, from the start of the process to its end, on a data folder and on a URL.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, closeSync, openSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';

import { COPPICE_BIN, tempFolder } from '../../tests/node/harness.js';
import { cliJson, load } from '../../tests/node/harness/commands.js';
import { BATCH } from '../corpus.js';
import { median, range, timed } from '../measure.js';
import { megabytes } from '../processes.js';

/** @typedef {import('../context.js').Context} Context */
/** @typedef {import('../context.js').Workload} Workload */

const REPEATS = 9;
const CONFLICTS = 100;

/** Runs a command with its output in a file, which keeps this process off the cores. @param {string[]} args */
async function run(...args) {
  const path = join(tempFolder(), 'output');
  const output = openSync(path, 'w');
  let peak = 0;
  const [seconds, [code]] = await timed(() => {
    const child = spawn(COPPICE_BIN, args, { stdio: ['ignore', output, 'inherit'] });
    const sampler = setInterval(() => (peak = Math.max(peak, megabytes(child.pid, 'RssAnon'))), 50);
    return once(child, 'exit').finally(() => clearInterval(sampler));
  });
  closeSync(output);
  assert.equal(code, 0, args.join(' '));
  const bytes = readFileSync(path);
  rmSync(path);
  return { seconds, peak, bytes, json: () => JSON.parse(bytes.toString()) };
}

/** @param {Buffer} bytes */
function countLines(bytes) {
  let count = 0;
  for (let at = 0; (at = bytes.indexOf('\n', at) + 1) > 0;) count++;
  return count;
}

/** @param {Context} context */
function jsonFile(context) {
  return context.fixture('corpus.jsonl', async () => {
    const path = join(tempFolder(), 'corpus.jsonl');
    for (const batch of context.corpus.batches) {
      const { docs } = JSON.parse(batch.toString());
      appendFileSync(path, docs.map((/** @type {object} */ doc) => `${JSON.stringify(doc)}\n`).join(''));
    }
    return path;
  });
}

/** A data folder with the corpus, and then `more`. @param {Context} context @param {string} name @param {object[]} more */
function folderWith(context, name, more = []) {
  return context.fixture(`folder ${name}`, async () => {
    const db = `${tempFolder()}#db`;
    await run('import', db, await jsonFile(context));
    await load(db, more);
    return db;
  });
}

/** @param {Context} context */
const plainFolder = (context) => folderWith(context, 'plain');

/** With a view that is built, and some conflicts. @param {Context} context */
async function usedFolder(context) {
  const sides = range(2 * CONFLICTS).map((n) => ({
    _id: `torn-${n >> 1}`,
    _revisions: { start: 1, ids: [`r${n}`] },
    n,
  }));
  const design = { _id: '_design/d', views: { sums: { map: context.corpus.map, reduce: '_sum' } } };
  const db = await folderWith(context, 'used', [design, ...sides]);
  await context.fixture('built view', () => run('query', db, 'd/sums'));
  return db;
}

/** @param {Context} context */
const csvFile = (context) =>
  context.fixture('corpus.csv', async () => {
    const path = join(tempFolder(), 'corpus.csv');
    await run('export', await plainFolder(context), path);
    return path;
  });

/** @param {Context} context */
function scratchFolder(context) {
  const folder = tempFolder();
  context.after(() => rmSync(folder, { recursive: true }));
  return `${folder}#db`;
}

/** @param {Context} context @param {string} db @param {string} path */
async function importInto({ corpus }, db, path) {
  const result = await run('import', db, path, '--json');
  assert.equal(result.json().imported, corpus.size);
  corpus.check(await cliJson(['get', db, corpus.ids[corpus.size - 1]]));
  return result;
}

/** @param {Context} context @param {string} db @param {string} format */
async function exportFrom({ corpus }, db, format) {
  const result = await run('export', db, '--format', format);
  assert.equal(countLines(result.bytes), corpus.size + (format === 'csv' ? 1 : 0));
  return result;
}

/** A command that goes through every document. @param {string} name @param {(context: Context) => Promise<{seconds: number}>} work @returns {Workload} */
const rate = (name, work) => ({
  name,
  unit: 'docs/s',
  data: 'generated',
  measure: async (context) => context.corpus.size / (await work(context)).seconds,
});

/** The same for one that has no counterpart on CouchDB. @type {typeof rate} */
function localRate(name, work) {
  const workload = rate(name, work);
  return {
    ...workload,
    measure: async (context) =>
      context.contender.name === 'Coppice' ? workload.measure(context) : undefined,
  };
}

/** A short command in a folder. @param {string} name @param {number} limit @param {(db: string, context: Context, turn: number) => Promise<{seconds: number}>} work @returns {Workload} */
const quick = (name, limit, work) => ({
  name,
  unit: 'ms',
  limit,
  data: 'generated',
  async measure(context) {
    const db = await usedFolder(context);
    const seconds = [];
    for (const turn of range(REPEATS)) seconds.push((await work(db, context, turn)).seconds);
    return median(seconds) * 1000;
  },
});

/** @param {string} db @param {Context} context @param {number} turn */
async function get(db, { corpus }, turn) {
  const result = await run('get', db, corpus.ids[(turn * BATCH + turn) % corpus.size]);
  corpus.check(result.json());
  return result;
}

/** @param {string} db */
async function resolve(db) {
  const _id = `resolved-${performance.now()}`;
  await load(
    db,
    ['a', 'b'].map((hash) => ({ _id, _revisions: { start: 1, ids: [hash] }, hash })),
  );
  return run('resolve', db, _id, '--keep', '1-a');
}

/** @param {string} db */
async function conflicts(db) {
  const result = await run('conflicts', db, '--json');
  assert.equal(result.json().rows.length, CONFLICTS);
  return result;
}

/** @param {string} db @param {Context} context */
async function groups(db, { corpus }) {
  const result = await run('query', db, 'd/sums', '--group', '--json');
  const rows = result.json().rows.map((/** @type {any} */ { key, value }) => [key, value]);
  assert.deepEqual(new Map(rows), corpus.sums(corpus.map));
  return result;
}

/** @param {Context} context */
async function scan(context) {
  const result = await run('query', await plainFolder(context), '{"amount": {"$lt": 1000}}');
  const expected = await context.fixture('small amounts', async () =>
    context.corpus.idsWhere(({ amount }) => amount < 1000),
  );
  assert.equal(countLines(result.bytes), expected.length + 1);
  return result;
}

/** @type {Workload[]} */
export const workloads = [
  localRate('import JSON Lines', async (context) =>
    importInto(context, scratchFolder(context), await jsonFile(context)),
  ),
  localRate('import CSV', async (context) =>
    importInto(context, scratchFolder(context), await csvFile(context)),
  ),
  localRate('import the same again', async (context) =>
    run('import', await plainFolder(context), await jsonFile(context)),
  ),
  rate('import to a URL', async (context) =>
    importInto(context, (await context.scratch()).url, await jsonFile(context)),
  ),
  localRate('export JSON Lines', async (context) => exportFrom(context, await plainFolder(context), 'jsonl')),
  localRate('export CSV', async (context) => exportFrom(context, await plainFolder(context), 'csv')),
  rate('export from a URL', async (context) => exportFrom(context, (await context.plain()).url, 'jsonl')),
  localRate('query by an unindexed selector', scan),
  localRate('check', async (context) => run('check', await plainFolder(context))),
  localRate('check with a view', async (context) => run('check', await usedFolder(context))),
  localRate('compact', async (context) => run('compact', await plainFolder(context))),
  quick('get', 30, get),
  quick('put', 60, (db) => run('put', db, '{"new": true}')),
  quick('query 1,000 groups of a view', 100, groups),
  quick('list 100 conflicts', 60, conflicts),
  quick('resolve', 60, resolve),
  {
    name: 'memory of an import',
    unit: 'MB',
    limit: 200,
    data: 'generated',
    measure: async (context) =>
      (await importInto(context, scratchFolder(context), await jsonFile(context))).peak,
  },
];
