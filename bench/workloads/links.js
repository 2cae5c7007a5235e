// Syncs through a proxy that cuts every connection after 200 kB, and what attachments cost on the wire.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';

import { expectOk } from '../../tests/node/harness.js';
import { cuttingProxy } from '../../tests/node/harness/proxies.js';
import { Corpus } from '../corpus.js';
import { postBatches, range, timed } from '../measure.js';

/** @typedef {import('../context.js').Workload} Workload */
/** @typedef {import('../context.js').Context} Context */
/** @typedef {import('../context.js').Database} Database */

const PHOTO_BYTES = 5_000_000;
const PHOTOS_EACH_WAY = 4;
const MOST_DOCUMENTS = 10_000;

/** @param {Database} db @param {string} id @param {Buffer} body */
const putPhoto = (db, id, body) =>
  expectOk(db.request('PUT', `/${id}/photo`, { body, headers: { 'content-type': 'image/jpeg' } }));

/** An empty hub and replica. The replica's server runs the replications. @param {Context} context */
async function setUp(context, { limit = 200_000, stream = true } = {}) {
  const server = await context.contender.second();
  const [hub, replica] = [await context.scratch(), await context.scratch(server)];
  const { link, urlOf } = await cuttingProxy(hub, { test: context, limit });
  const [near, far] = [context.contender.local(replica), { url: urlOf(hub), stream }];
  async function sync() {
    const [seconds] = await timed(async () => {
      await expectOk(server.post('/_replicate', { source: near, target: far }));
      await expectOk(server.post('/_replicate', { source: far, target: near }));
    });
    assert.deepEqual(await replica.leaves(), await hub.leaves());
    return { seconds, bytes: link.bytes };
  }
  return { hub, replica, sync };
}

/** @param {Context} context */
async function syncPhotos(context) {
  const { hub, replica, sync } = await setUp(context);
  const photos = range(2 * PHOTOS_EACH_WAY).map(() => randomBytes(PHOTO_BYTES));
  for (const [number, photo] of photos.entries())
    await putPhoto(number % 2 ? hub : replica, `${number}`, photo);
  const { seconds, bytes } = await sync();
  for (const [number, photo] of photos.entries())
    assert.ok(photo.equals((await (number % 2 ? replica : hub).get(`/${number}/photo`)).bytes));
  return { seconds, bytes, data: photos.length * PHOTO_BYTES };
}

/** Half of the documents start on each side. @param {Context} context @param {Parameters<typeof setUp>[1]} options */
async function syncDocuments(context, options) {
  const { hub, replica, sync } = await setUp(context, options);
  const { batches } = new Corpus('generated', Math.min(context.corpus.size, MOST_DOCUMENTS));
  await postBatches(hub, batches.slice(0, batches.length / 2));
  await postBatches(replica, batches.slice(batches.length / 2));
  return sync();
}

/** @type {Workload[]} */
export const workloads = [
  {
    data: 'none',
    name: 'bytes moved for each 100 of 5 MB photos, both ways',
    unit: 'bytes',
    limit: 130,
    async measure(context) {
      const { bytes, data } = await syncPhotos(context);
      return (100 * bytes) / data;
    },
  },
  {
    data: 'none',
    name: 'time for 4 such photos each way',
    unit: 'ms',
    limit: 5000,
    measure: async (context) => (await syncPhotos(context)).seconds * 1000,
  },
  ...[true, false].map(
    (stream) =>
      /** @type {Workload} */ ({
        data: 'none',
        name: `bytes for up to 10,000 documents, for each 100 on a sound link (${stream ? 'streamed' : "CouchDB's protocol"})`,
        unit: 'bytes',
        limit: 250,
        async measure(context) {
          const sound = await syncDocuments(context, { stream, limit: Infinity });
          return (100 * (await syncDocuments(context, { stream })).bytes) / sound.bytes;
        },
      }),
  ),
  {
    data: 'none',
    name: 'one 5 MB photo in 20 documents',
    unit: 'kB',
    limit: 5500,
    async measure(context) {
      const { replica, sync } = await setUp(context);
      const photo = randomBytes(PHOTO_BYTES);
      for (const number of range(20)) await putPhoto(replica, `${number}`, photo);
      return (await sync()).bytes / 1000;
    },
  },
];
