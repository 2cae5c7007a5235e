// One database on each server, kept in step. Requests and replies are written in CouchDB's revisions and sequences.
import { expectOk, freshName } from '../harness.js';

const REV = /^(\d+)-([0-9a-f]{32})$/;
const HASH = /\b[0-9a-f]{32}\b/g;
const PATIENCE_MS = 10_000;
export const PASSWORD = 'differential';

export class Pair {
  /** By id: `{leaves, seen, live}`. */
  documents = new Map();
  sequences = [];
  #ourSequences = new Map();
  #ourHashes = new Map();
  #theirHashes = new Map();

  constructor(coppice, couchdb, users) {
    const name = freshName('differential');
    this.ours = coppice.database(name);
    this.theirs = couchdb.database(name);
    this.users = users;
  }

  /** One shard makes CouchDB's feed as ordered as ours. */
  create() {
    return Promise.all([this.ours, this.theirs].map((db) => expectOk(db.put('?q=1'))));
  }

  remove() {
    return Promise.all([this.ours.delete(), this.theirs.delete()]);
  }

  /** Sends a request to both, and gives both replies as `{status, type, body}`. */
  async send(request) {
    const { method, path, user, json, body = JSON.stringify(json), query } = request;
    const headers = { ...(body !== undefined && { 'content-type': 'application/json' }), ...request.headers };
    const options = { body, query, headers, auth: user && `${user}:${PASSWORD}` };
    const translated = JSON.parse(translate(JSON.stringify(options), this.#ourHashes));
    if (this.#ourSequences.has(query?.since)) translated.query.since = this.#ourSequences.get(query.since);

    const [ours, theirs] = await Promise.all([
      ask(this.ours, method, path, translated),
      ask(this.theirs, method, path, options),
    ]);
    if (request.writes) this.#learnRevisions(ours.json, theirs.json);
    return {
      ours: summary(ours, translate(ours.text, this.#theirHashes)),
      theirs: summary(theirs, theirs.text),
    };
  }

  /** Reads both databases' leaves, in the order of their feeds. */
  async refresh() {
    const replies = await this.send({ method: 'GET', path: '/_changes?style=all_docs' });
    const { ours, theirs } = replies;
    // Some writes do not name their revision in the reply.
    const byId = ({ body }) => Object.fromEntries(body.results.map(({ id, changes }) => [id, changes]));
    if (this.#learnRevisions(byId(ours), byId(theirs))) return this.refresh();

    const before = this.documents;
    this.documents = new Map();
    for (const { id, changes, deleted } of theirs.body.results) {
      const leaves = changes.map(({ rev }) => rev);
      const seen = [...new Set([...(before.get(id)?.seen ?? []), ...leaves])];
      this.documents.set(id, { leaves, seen, live: !deleted });
    }
    this.sequences.push(theirs.body.last_seq);
    this.#ourSequences.set(theirs.body.last_seq, ours.body.last_seq);
    return replies;
  }

  /** Whether two leaves tie on generation and have hashes that each server chose, so that their ranks may differ. */
  hasArbitraryWinner() {
    return [...this.documents.values()].some(({ leaves }) => {
      const generations = leaves
        .filter((rev) => this.#ourHashes.has(rev.split('-')[1]))
        .map((rev) => parseInt(rev));
      return new Set(generations).size < generations.length;
    });
  }

  /** Pairs new revisions that stand in the same place in both replies, and says whether there were any. */
  #learnRevisions(ours, theirs) {
    if (ours && theirs && typeof ours === 'object' && typeof theirs === 'object') {
      return Object.keys(theirs).filter((key) => this.#learnRevisions(ours[key], theirs[key])).length > 0;
    }
    const [, ourGeneration, our] = REV.exec(ours) ?? [];
    const [, theirGeneration, their] = REV.exec(theirs) ?? [];
    const isNew = (hash) =>
      !this.#theirHashes.has(hash) && !this.#ourHashes.has(hash) && !/^(0{24}|f{24})/.test(hash);
    if (!our || ourGeneration !== theirGeneration || our === their || !isNew(our) || !isNew(their))
      return false;
    this.#ourHashes.set(their, our);
    this.#theirHashes.set(our, their);
    return true;
  }
}

/** A lost connection or a hang is a reply like any other, with status 0, so that it is reported with its request. */
function ask(db, method, path, options) {
  const limited = { ...options, signal: AbortSignal.timeout(PATIENCE_MS) };
  return db
    .request(method, path, limited)
    .catch(({ message }) => ({ status: 0, headers: {}, text: message }));
}

const translate = (text, hashes) => text.replace(HASH, (hash) => hashes.get(hash) ?? hash);

function summary(reply, text) {
  const type = reply.headers['content-type']?.split(';')[0];
  return { status: reply.status, type, body: reply.json === undefined ? text : JSON.parse(text) };
}
