// Teams of clients sync live with one server, while they edit the same few documents and drop off the network.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';

import { eventually, expectOk, startServer } from '../harness.js';
import { Random } from '../harness/random.js';
import { addMember } from '../harness/replication.js';
import { descriptors, megabytes, processorSeconds } from '../harness/usage.js';
import { Device } from './device.js';
import { FEEDS, LightClient } from './light_client.js';

/**
 * @typedef {object} Tally
 * @property {{db: string, id: string, rev: string}[]} written Every revision that any client has made.
 * @property {number} conflicts Those that light clients closed.
 * @property {number} requests Those of light clients.
 * @property {number} reconnects
 * @property {string[]} errors
 */

/** Of each team's ten, seven are light clients, two stream, and one is our replicator in CouchDB's protocol. */
const TEAM_SIZE = 10;
const DOCUMENTS_PER_TEAM = 10;
const EDITS_PER_RECONNECT = 5;
const SAMPLES = 20;

/** @param {number} count @param {Random} random @param {Tally} tally @param {string[]} [args] */
async function makeClients(count, random, tally, args) {
  const config = '[chttpd_auth]\niterations = 10\n';
  const [hub, host] = [await startServer({ config, args }), await startServer({ args })];
  const clients = [];
  while (clients.length < count) {
    const team = await hub.createDatabase();
    const member = await addMember(hub, team);
    const db = team.as(member.name, member.password);
    for (let place = 0; place < TEAM_SIZE; ++place) {
      const name = `client-${clients.length}`;
      clients.push(
        place < 7
          ? new LightClient(db, { name, feed: FEEDS[place % FEEDS.length], random, tally })
          : new Device(db, { host, name, stream: place < 9, tally }),
      );
    }
  }
  return { hub, host, clients };
}

/** Goes on editing and reconnecting until `signal` aborts, and ends with every client online. */
async function stir(clients, { editsPerSecond, offlineSeconds, random, tally, signal }) {
  const away = new Map();
  const edit = (client) => client.edit(`doc-${random.below(DOCUMENTS_PER_TEAM)}`);
  const goAway = async (client) => {
    client.disconnect();
    edit(client);
    await sleep(random.below(offlineSeconds * 1000));
    client.connect();
    ++tally.reconnects;
    away.delete(client);
  };
  for (let due = Date.now(), step = 1; !signal.aborted; ++step) {
    const client = random.pick(clients);
    if (step % EDITS_PER_RECONNECT === 0 && !away.has(client)) away.set(client, goAway(client));
    else edit(client);
    due += 1000 / editsPerSecond;
    await sleep(Math.max(due - Date.now(), 0));
  }
  await Promise.all(away.values());
}

const sorted = (leaves) => new Map([...leaves].map(([id, revs]) => [id, revs.sort()]));

async function assertConverged(hub, clients, tally) {
  for (const client of clients) await client.leaves();
  const offers = new Map(clients.map(({ db }) => [db.name, {}]));
  for (const { db, id, rev } of tally.written) (offers.get(db)[id] ??= []).push(rev);
  for (const [name, offered] of offers)
    await eventually(async () =>
      assert.deepEqual(await expectOk(hub.database(name).post('/_revs_diff', offered)), {}),
    );
  for (const client of clients)
    await eventually(async () =>
      assert.deepEqual(sorted(await client.leaves()), sorted(await client.db.leaves()), client.name),
    );
}

/** The failures that the servers know of. */
async function serversErrors(hub, host) {
  const { jobs } = await host.database('_scheduler').read('/jobs', { limit: 1e6 });
  const codes = await hub.database('_node').read('/_local/_stats/couchdb/httpd_status_codes', { flat: true });
  return [
    ...jobs.flatMap(({ history }) =>
      history.filter(({ type }) => type === 'crashed').map(({ reason }) => reason),
    ),
    ...Object.entries(codes)
      .filter(([code, count]) => code >= 500 && count > 0)
      .map(([code, count]) => `${count} replies of ${code}`),
  ];
}

/**
 * Throws if anything fails or a client does not converge. Returns the tally, and samples of what the servers used.
 * @param {{clients: number, seconds: number, editsPerSecond: number, offlineSeconds: number, seed?: number, serverArgs?: string[], onSample?: (sample: object) => void}} options
 */
export async function runLoad({ clients: count, seconds, seed = 1, serverArgs, onSample, ...pace }) {
  const random = new Random(seed);
  /** @type {Tally} */
  const tally = { written: [], conflicts: 0, requests: 0, reconnects: 0, errors: [] };
  const { hub, host, clients } = await makeClients(count, random, tally, serverArgs);
  const usage = ({ pid }) => ({
    megabytes: megabytes(pid, 'RssAnon'),
    descriptors: descriptors(pid),
    processorSeconds: processorSeconds(pid),
  });
  const idle = usage(hub);
  const samples = [];
  const stop = new AbortController();
  try {
    for (const client of clients) client.connect();
    const stirring = stir(clients, { ...pace, random, tally, signal: stop.signal });
    while (samples.length < SAMPLES && tally.errors.length === 0) {
      await sleep((seconds * 1000) / SAMPLES);
      samples.push({ written: tally.written.length, hub: usage(hub), host: usage(host) });
      onSample?.(samples.at(-1));
    }
    stop.abort();
    await stirring;
    assert.deepEqual(tally.errors, []);
    await assertConverged(hub, clients, tally);
    assert.deepEqual([...tally.errors, ...(await serversErrors(hub, host))], []);
  } finally {
    stop.abort();
    for (const client of clients) if (client instanceof LightClient) client.disconnect();
    await host.stop();
  }
  // A few are this process's own connections, and the store's new files.
  await eventually(() =>
    assert.ok(descriptors(hub.pid) <= idle.descriptors + 16, 'descriptors were left open'),
  );
  // Under AddressSanitizer, this looks for leaks.
  await hub.stop();
  return { tally, samples };
}
