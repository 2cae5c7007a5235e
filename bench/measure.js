// Timing, with the client doing as little as it can while the clock runs. Answers are checked afterwards.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { finished } from 'node:stream/promises';
import { promisify } from 'node:util';

import { expectOk, tempFolder } from '../tests/node/harness.js';

/** @typedef {import('../tests/node/harness.js').Client} Client */
/** @typedef {import('./corpus.js').Corpus} Corpus */

export const JSON_BODY = { 'content-type': 'application/json' };

/** @template T @param {() => Promise<T>} work @returns {Promise<[seconds: number, result: T]>} */
export async function timed(work) {
  const start = performance.now();
  const result = await work();
  return [(performance.now() - start) / 1000, result];
}

/** Calls `step` over and over for some seconds, and gives calls a second. @param {number} seconds @param {(count: number) => Promise<unknown>} step */
export async function repeatFor(seconds, step) {
  const start = performance.now();
  let count = 0;
  while (performance.now() - start < seconds * 1000) await step(count++);
  return count / ((performance.now() - start) / 1000);
}

/** Like `map`, with `width` calls in flight. @template T, R @param {T[]} items @param {number} width @param {(item: T) => Promise<R>} work */
export async function inParallel(items, width, work) {
  /** @type {R[]} */
  const results = new Array(items.length);
  let next = 0;
  const worker = async () => {
    for (let index; (index = next++) < items.length;) results[index] = await work(items[index]);
  };
  await Promise.all(Array.from({ length: width }, worker));
  return results;
}

/** @param {number} count */
export const range = (count) => Array.from({ length: count }, (_, index) => index);

/** @param {number[]} values */
export function median(values) {
  const sorted = [...values].sort((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/**
 * Posts `_bulk_docs` bodies over two connections, and gives the seconds taken and the replies' rows.
 * @param {Client} db @param {Buffer[]} batches
 */
export async function postBatches(db, batches) {
  const post = (/** @type {Buffer} */ body) =>
    db.request('POST', '/_bulk_docs', { body, headers: JSON_BODY });
  const [seconds, replies] = await timed(() => inParallel(batches, 2, post));
  /** @type {{ok?: boolean, id: string, rev: string}[]} */
  const rows = replies.flatMap((reply) => {
    assert.equal(reply.status, 201, reply.text.slice(0, 500));
    return reply.json;
  });
  assert.equal(
    rows.find((row) => !row.ok),
    undefined,
  );
  return { seconds, rows };
}

/** Writes the corpus to a database. @param {Client} db @param {Corpus} corpus */
export async function load(db, corpus) {
  const written = await postBatches(db, corpus.batches);
  assert.deepEqual(
    written.rows.map(({ id }) => id),
    corpus.ids,
  );
  return written;
}

/**
 * The answer to a query. CouchDB gives up on one after a minute, and goes on building its index.
 * @param {() => ReturnType<Client['get']>} query
 */
export async function onceIndexed(query) {
  for (let minutes = 1; ; minutes++) {
    const reply = await query();
    if (reply.status !== 500 || reply.json?.error !== 'timeout' || minutes === 60) return expectOk(reply);
  }
}

/** A reply's body, in the pieces that it arrived in. @param {import('../tests/node/harness.js').Stream} stream */
export async function drain({ status, message }) {
  /** @type {Buffer[]} */
  const chunks = [];
  await finished(message.on('data', (chunk) => chunks.push(chunk)));
  assert.equal(status, 200, chunks[0]?.toString());
  return chunks;
}

/**
 * Times a long reply. Node's collector would stall one of a million rows for seconds, so curl reads it.
 * @param {Client} db @param {string} path
 */
export async function download(db, path) {
  const file = join(tempFolder(), 'reply');
  const flags = ['-sSfg', '--noproxy', '*', '-H', 'Accept: application/json', '-w', '%{time_total}'];
  const { stdout } = await promisify(execFile)('curl', [...flags, '-o', file, db.url + path]);
  const bytes = readFileSync(file);
  rmSync(file);
  return { seconds: Number(stdout), bytes };
}

const [QUOTE, BACKSLASH, OPEN, CLOSE] = Buffer.from('"\\{}');

/** The objects in a listing's array, one at a time: a million rows are too long for one string. @param {Buffer[]} chunks */
export function* rowsOf(chunks) {
  const bytes = Buffer.concat(chunks);
  for (let at = 0, depth = 0, start = 0; at < bytes.length; at++) {
    const byte = bytes[at];
    if (byte === QUOTE) {
      while (++at < bytes.length && bytes[at] !== QUOTE) if (bytes[at] === BACKSLASH) at++;
    } else if (byte === OPEN) {
      if (++depth === 2) start = at;
    } else if (byte === CLOSE && depth-- === 2) {
      yield JSON.parse(bytes.toString('utf8', start, at + 1));
    }
  }
}

/** Throws unless a listing holds each document of the corpus once. @param {Buffer[]} chunks @param {Corpus} corpus */
export function checkListing(chunks, corpus) {
  const seen = new Set();
  for (const { id, doc } of rowsOf(chunks)) {
    assert.ok(id === doc._id && !seen.has(id), id);
    corpus.check(doc);
    seen.add(id);
  }
  assert.equal(seen.size, corpus.size);
}
