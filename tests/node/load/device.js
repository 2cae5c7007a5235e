// A database on another Coppice server, which syncs live both ways through our own replicator.
import { expectOk } from '../harness.js';

export class Device {
  /** Its actions, one after another. */
  #actions = Promise.resolve();

  /**
   * @param {import('../harness.js').Database} db The hub's, with the user's credentials.
   * @param {{host: import('../harness.js').Server, name: string, stream: boolean, tally: import('./run.js').Tally}} options
   */
  constructor(db, { host, name, stream, tally }) {
    Object.assign(this, { db, host, name, tally, local: host.database(name) });
    const remote = { url: db.url, stream };
    this.jobs = [
      { source: remote, target: name },
      { source: name, target: remote },
    ].map((job) => ({ ...job, continuous: true }));
    this.#then(() => expectOk(this.local.put()));
  }

  connect() {
    for (const job of this.jobs) this.#then(() => expectOk(this.host.post('/_replicate', job)));
  }

  disconnect() {
    for (const job of this.jobs)
      this.#then(() => expectOk(this.host.post('/_replicate', { ...job, cancel: true })));
  }

  /** Edits the winner, unless a pull has just replaced it. @param {string} id */
  edit(id) {
    this.#then(async () => {
      const { _rev } = (await this.local.get(`/${id}`)).json;
      const reply = await this.local.put(`/${id}`, { _rev, by: this.name });
      if (reply.status !== 409)
        this.tally.written.push({ db: this.db.name, id, rev: (await expectOk(reply)).rev });
    });
  }

  async leaves() {
    await this.#actions;
    return this.local.leaves();
  }

  /** @param {() => Promise<unknown>} action */
  #then(action) {
    this.#actions = this.#actions
      .then(action)
      .catch((error) => this.tally.errors.push(`${this.name}: ${error}`));
  }
}
