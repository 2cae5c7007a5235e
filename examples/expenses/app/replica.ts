// This window's own database, and its sync with the server. Every read and write is local, online or not.
import PouchDB from 'pouchdb-browser';

import type { Item, List } from './list';
import { latestMerge, type Merge } from './merges';
import { byPerson, type Balances, type Movement } from './money';
import { settings } from './settings';

export type Link = 'offline' | 'connecting' | 'online' | 'unreachable' | 'refused';

export interface State {
  link: Link;
  /** Newest first. */
  movements: Movement[];
  list?: List;
  /** From the server's view. Absent while it cannot be asked. */
  serverBalances?: Balances;
  merge?: Merge;
}

const RETRY_MS = 1000;

export class Replica {
  state: State = { link: 'offline', movements: [] };
  onChange = () => {};

  readonly #local: PouchDB.Database<Movement | List>;
  readonly #server: PouchDB.Database<Movement | List>;
  readonly #authorization: string;
  #replications: PouchDB.Replication.Replication<Movement | List>[] = [];
  #listEdits: Promise<unknown> = Promise.resolve();
  #serverReads = 0;

  constructor(
    readonly name: string,
    password: string,
  ) {
    // Otherwise two devices that both add one loaf would make the same revision, and it would count once.
    this.#local = new PouchDB(`${settings.run} ${name}`, { deterministic_revs: false });
    this.#authorization = `Basic ${btoa(`${settings.user}:${encodeURIComponent(password)}`)}`;
    this.#server = new PouchDB(settings.url, {
      skip_setup: true,
      fetch: (url, init) => this.#fetch(url, init),
    });
    this.#local.changes({ live: true, since: 'now' }).on('change', () => void this.#readLocal());
    void this.#readLocal();
  }

  setOnline(online: boolean) {
    for (const replication of this.#replications) replication.cancel();
    ++this.#serverReads;
    const options = { live: true, retry: true, back_off_function: () => RETRY_MS };
    this.#replications = online
      ? [this.#local.replicate.to(this.#server, options), this.#local.replicate.from(this.#server, options)]
      : [];
    // A replication pauses whenever it has caught up, and whenever it has lost the server.
    for (const replication of this.#replications) {
      replication.on('paused', () => void this.#readServer()).catch(() => this.#readServer());
    }
    this.#update({ link: online ? 'connecting' : 'offline', serverBalances: undefined });
  }

  async record(movement: Movement) {
    // A second click on Undo finds its reversal there already.
    await this.#local.put(movement).catch((error: PouchDB.Core.Error) => {
      if (error.status !== 409) throw error;
    });
  }

  /** Edits take turns, so that quick clicks all count. */
  editList(change: (items: Item[]) => Item[]) {
    const attempt = async (): Promise<unknown> => {
      const list = await this.#local.get<List>('list');
      return this.#local
        .put({ ...list, editor: this.name, items: change(list.items) })
        .catch((error: PouchDB.Core.Error) => (error.status === 409 ? attempt() : Promise.reject(error)));
    };
    this.#listEdits = this.#listEdits.then(attempt, attempt);
  }

  /** Sends no cookie, since one from the dashboard would make this an admin's request. */
  #fetch(url: string | Request, init?: RequestInit) {
    const headers = new Headers(init?.headers);
    headers.set('Authorization', this.#authorization);
    return fetch(url, { ...init, headers, credentials: 'omit' });
  }

  async #readLocal() {
    const docs = (await this.#local.allDocs({ include_docs: true })).rows.flatMap(({ doc }) => doc ?? []);
    const all: (Movement | List)[] = docs;
    this.#update({
      movements: all.filter((doc) => doc.type === 'movement').sort((a, b) => b.time.localeCompare(a.time)),
      list: all.find((doc) => doc.type === 'list'),
    });
  }

  /** A reply counts only if nothing newer has been asked, and the switch has not moved. */
  async #readServer() {
    if (this.state.link === 'offline') return;
    const turn = ++this.#serverReads;
    const news = await this.#askServer().catch(() => ({ link: 'unreachable' as const }));
    if (turn === this.#serverReads) this.#update({ serverBalances: undefined, ...news });
  }

  async #askServer(): Promise<Partial<State>> {
    const reply = await this.#fetch(`${settings.url}/_design/expenses/_view/balances?group=true`);
    if (reply.status === 401) return { link: 'refused' };
    const { rows }: { rows: { key: string; value: number }[] } = await reply.json();
    return {
      link: 'online',
      serverBalances: byPerson((person) => rows.find(({ key }) => key === person)?.value ?? 0),
      // The sides of an old merge may have been compacted away.
      merge: await latestMerge(this.#server).catch(() => undefined),
    };
  }

  #update(news: Partial<State>) {
    this.state = { ...this.state, ...news };
    this.onChange();
  }
}
