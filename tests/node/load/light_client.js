// A replica that syncs live in CouchDB's protocol, as PouchDB does, and is light enough to run by the thousand.
import { once } from 'node:events';
import http from 'node:http';

import { json as readJson } from 'node:stream/consumers';

import { Stream } from '../harness.js';

export const FEEDS = ['longpoll', 'continuous', 'eventsource'];

/** @typedef {{_id: string, _rev: string, _deleted?: boolean, _revisions: {start: number, ids: string[]}}} Revision */

/** @param {Revision} revision */
const historyOf = ({ _revisions: { start, ids } }) => ids.map((hash, age) => `${start - age}-${hash}`);

export class LightClient {
  /** Each document's leaves, by revision. @type {Map<string, Map<string, Revision>>} */
  #documents = new Map();
  /** Every revision that it has heard of, after its document's id. */
  #known = new Set();
  /** @type {Revision[]} */
  #unpushed = [];
  #since = '0';
  /** Its own connections, while it is online. @type {http.Agent | undefined} */
  #agent;
  #isPushing = false;

  /**
   * @param {import('../harness.js').Database} db With the user's credentials.
   * @param {{name: string, feed: string, random: import('../harness/random.js').Random, tally: import('./run.js').Tally}} options
   */
  constructor(db, { name, feed, random, tally }) {
    Object.assign(this, { db, name, feed, random, tally });
  }

  connect() {
    this.#agent = new http.Agent({ keepAlive: true, maxFreeSockets: 1 });
    this.#whileOnline(async (agent) => {
      this.#since = (await this.#call(agent, 'GET', `/_local/${this.name}`)).last_seq ?? '0';
      this.#push();
      for (;;) await this.#follow(agent);
    });
  }

  /** Cuts its connections, whatever they are in the middle of. */
  disconnect() {
    const agent = this.#agent;
    this.#agent = undefined;
    agent?.destroy();
  }

  /** Edits the first live leaf, and closes the others. @param {string} id */
  edit(id) {
    const [kept, ...losers] = [...(this.#documents.get(id)?.values() ?? [])]
      .filter((leaf) => !leaf._deleted)
      .sort((one, other) => (one._rev < other._rev ? 1 : -1));
    this.#write(id, kept, { by: this.name, text: this.random.bytes(100).toString('hex') });
    for (const loser of losers) this.#write(id, loser, { _deleted: true });
    this.tally.conflicts += losers.length;
    this.#push();
  }

  /** As Database.leaves, but in no order. */
  async leaves() {
    return new Map([...this.#documents].map(([id, leaves]) => [id, [...leaves.keys()]]));
  }

  /** @param {string} _id @param {Revision | undefined} parent @param {object} fields */
  #write(_id, parent, fields) {
    const { start, ids } = parent?._revisions ?? { start: 0, ids: [] };
    const hash = this.random.hex();
    const revision = {
      ...fields,
      _id,
      _rev: `${start + 1}-${hash}`,
      _revisions: { start: start + 1, ids: [hash, ...ids] },
    };
    this.#store(revision);
    this.#unpushed.push(revision);
    this.tally.written.push({ db: this.db.name, id: _id, rev: revision._rev });
  }

  /** @param {Revision} revision */
  #store(revision) {
    if (this.#known.has(revision._id + revision._rev)) return;
    const leaves = this.#documents.get(revision._id) ?? new Map();
    for (const rev of historyOf(revision)) {
      this.#known.add(revision._id + rev);
      leaves.delete(rev);
    }
    this.#documents.set(revision._id, leaves.set(revision._rev, revision));
  }

  #push() {
    if (this.#isPushing || !this.#agent) return;
    this.#isPushing = true;
    this.#whileOnline(async (agent) => {
      while (this.#unpushed.length > 0) {
        const batch = [...this.#unpushed];
        const offered = {};
        for (const { _id, _rev } of batch) (offered[_id] ??= []).push(_rev);
        const lacked = await this.#call(agent, 'POST', '/_revs_diff', offered);
        const docs = batch.filter(({ _id, _rev }) => lacked[_id]?.missing.includes(_rev));
        const refusals = await this.#call(agent, 'POST', '/_bulk_docs', { docs, new_edits: false });
        if (refusals.length > 0) throw new Error(`refused: ${JSON.stringify(refusals)}`);
        this.#unpushed.splice(0, batch.length);
      }
    }).then(() => {
      this.#isPushing = false;
      if (this.#unpushed.length > 0 && this.tally.errors.length === 0) this.#push();
    });
  }

  /** Reads one reply of the feed to its end. @param {http.Agent} agent */
  async #follow(agent) {
    const path = `/_changes?style=all_docs&feed=${this.feed}&heartbeat=10000&since=${this.#since}`;
    if (this.feed === 'longpoll') {
      const { results, last_seq } = await this.#call(agent, 'GET', path);
      return this.#pull(agent, results, last_seq);
    }
    const feed = new Stream(await this.#send(agent, 'GET', path));
    for (let line; (line = await feed.line()) !== undefined;) {
      const row = /^(?:data: )?(\{.*)/.exec(line)?.[1];
      if (row) await this.#pull(agent, [JSON.parse(row)], JSON.parse(row).seq);
    }
    throw new Error('a live feed ended');
  }

  /** @param {http.Agent} agent @param {{id: string, changes: {rev: string}[]}[]} rows @param {string} last_seq */
  async #pull(agent, rows, last_seq) {
    const docs = rows.flatMap(({ id, changes }) =>
      changes.filter(({ rev }) => !this.#known.has(id + rev)).map(({ rev }) => ({ id, rev })),
    );
    if (docs.length > 0) {
      const { results } = await this.#call(agent, 'POST', '/_bulk_get?revs=true&latest=true', { docs });
      for (const { ok } of results.flatMap((result) => result.docs)) this.#store(ok);
    }
    this.#since = last_seq;
    if (this.random.chance(0.1)) await this.#call(agent, 'PUT', `/_local/${this.name}`, { last_seq });
  }

  /** Any failure is an error, unless this client cut the connection. @param {(agent: http.Agent) => Promise<void>} work */
  async #whileOnline(work) {
    const agent = this.#agent;
    await work(agent).catch(
      (error) => agent === this.#agent && this.tally.errors.push(`${this.name}: ${error}`),
    );
  }

  /** @param {http.Agent} agent @param {string} method @param {string} path @param {object} [json] */
  async #send(agent, method, path, json) {
    if (agent !== this.#agent) throw new Error('offline');
    ++this.tally.requests;
    const request = http.request(this.db.url + path, {
      agent,
      method,
      headers: { 'content-type': 'application/json' },
    });
    const [reply] = await once(request.on('error', () => {}).end(JSON.stringify(json)), 'response');
    const lacksCheckpoint = reply.statusCode === 404 && path.startsWith('/_local/');
    if (reply.statusCode >= 300 && !lacksCheckpoint)
      throw new Error(`${method} ${path} got ${reply.statusCode}`);
    return reply;
  }

  /** @param {http.Agent} agent @param {string} method @param {string} path @param {object} [json] */
  async #call(agent, method, path, json) {
    return readJson(await this.#send(agent, method, path, json));
  }
}
