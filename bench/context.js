import { eventually, expectOk, freshName, startServer } from '../tests/node/harness.js';
import { load } from './measure.js';
import { quietMachine } from './processes.js';

/** @typedef {import('../tests/node/harness.js').Database} Database */

/**
 * One row of the report. It has a `ratio`, a `limit` or neither.
 * @typedef {object} Workload
 * @property {string} name
 * @property {string} unit More is better if it ends in `/s`, and less otherwise.
 * @property {number} [ratio] How many times better than CouchDB it should be.
 * @property {number} [clusterRatio] The goal with --store, where no other holds.
 * @property {number} [limit] The most that Coppice should measure. CouchDB does not run it.
 * @property {'any' | 'generated' | 'none'} data What it runs on. With `none` it runs once, whatever the sizes.
 * @property {boolean} [steady] Its cost should at most double with ten times the documents.
 * @property {(context: Context) => Promise<number | undefined>} measure `undefined` if this server cannot run it.
 */

/**
 * CouchDB needs minutes to load a million documents, so one database serves many workloads. It is handed on
 * through these stages, each of which may change more of it.
 */
const STAGES = /** @type {const} */ (['plain', 'indexed', 'ledger', 'spent']);
/** @typedef {(typeof STAGES)[number]} Stage */

/** What a workload is given: one product, one corpus, and databases that are removed for it. */
export class Context {
  /** @type {Map<string, Promise<any>>} */
  #fixtures = new Map();
  /** @type {(() => unknown)[]} */
  #afterRound = [];
  /** @type {Database[]} */
  #kept = [];
  /** @type {Map<Stage, Database>} */
  #loaded = new Map();

  /** @param {import('./contenders.js').Contender} contender @param {import('./corpus.js').Corpus} corpus @param {number} seconds */
  constructor(contender, corpus, seconds) {
    this.contender = contender;
    this.corpus = corpus;
    this.seconds = seconds;
  }

  /** Runs `hook` when this measurement has ended, before the hooks given earlier. @param {() => unknown} hook */
  after(hook) {
    this.#afterRound.push(hook);
  }

  /** An empty database for this measurement. @param {import('../tests/node/harness.js').Client} server */
  async scratch(server = this.contender.server) {
    const db = await create(server);
    this.after(() => db.delete());
    return db;
  }

  /** A Coppice for this measurement alone, so that its memory and files show nothing else. */
  async ownServer() {
    const server = await startServer();
    this.after(() => server.stop());
    return server;
  }

  /** Made once for this corpus. @template T @param {string} name @param {() => Promise<T>} make @returns {Promise<T>} */
  fixture(name, make) {
    const fixture = this.#fixtures.get(name) ?? make();
    this.#fixtures.set(name, fixture);
    return fixture;
  }

  /** A database that is filled once for this corpus. @param {string} name @param {(db: Database) => Promise<unknown>} fill */
  database(name, fill) {
    return this.fixture(name, async () => {
      const db = await create(this.contender.server);
      this.#kept.push(db);
      await fill(db);
      await this.settle();
      return db;
    });
  }

  /** Times a load of the corpus, and keeps the database if there is none to be read yet. */
  async timeLoad() {
    const db = await create(this.contender.server);
    let isKept = false;
    this.after(() => isKept || db.delete());
    const { seconds } = await load(db, this.corpus);
    isKept = !this.#loaded.has('plain');
    if (isKept) this.#loaded.set('plain', db);
    return { db, seconds };
  }

  /** @param {Stage} stage @returns {Promise<Database>} */
  async #atStage(stage) {
    for (const earlier of STAGES.slice(0, STAGES.indexOf(stage) + 1).reverse()) {
      const db = this.#loaded.get(earlier);
      if (!db) continue;
      this.#loaded.delete(earlier);
      this.#loaded.set(stage, db);
      return db;
    }
    await this.timeLoad();
    await this.settle();
    return this.#atStage(stage);
  }

  /** The corpus and nothing else, to be read only. */
  plain() {
    return this.#atStage('plain');
  }

  /** The corpus, to add design documents to. */
  indexed() {
    return this.#atStage('indexed');
  }

  /** The corpus, to add transfers to. It may have design documents. */
  ledger() {
    return this.#atStage('ledger');
  }

  /** The corpus, perhaps with transfers, for this measurement alone. */
  async spend() {
    const db = await this.#atStage('spent');
    this.#loaded.delete('spent');
    this.after(() => db.delete());
    await this.dropDesigns(db);
    return db;
  }

  /** Their indexes would follow every write. @param {Database} db @param {string} [kept] */
  async dropDesigns(db, kept) {
    /** @type {{rows: {id: string, value: {rev: string}}[]}} */
    const { rows } = await db.read('/_design_docs');
    const dropped = rows.filter(({ id }) => id !== kept);
    await db.save(dropped.map(({ id, value }) => ({ _id: id, _rev: value.rev, _deleted: true })));
    await this.settle();
  }

  /** Waits for background work, such as compaction, which would be charged to whatever ran next. */
  async settle() {
    const idle = async () => (await expectOk(this.contender.server.get('/_active_tasks'))).length === 0;
    await eventually(idle, { timeout: 30 * 60_000, interval: 200 });
    await quietMachine();
  }

  async endRound() {
    for (const hook of this.#afterRound.splice(0).reverse()) await hook();
    await this.settle();
  }

  async close() {
    for (const db of [...this.#kept, ...this.#loaded.values()]) await db.delete();
  }
}

/** @param {import('../tests/node/harness.js').Client} server */
async function create(server) {
  const db = server.database(freshName('bench'));
  await expectOk(db.put());
  return db;
}
