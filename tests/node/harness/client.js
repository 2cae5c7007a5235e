// An HTTP client that sends exactly what it is given: paths are neither escaped nor folded.
import { randomBytes } from 'node:crypto';
import http from 'node:http';
import https from 'node:https';

/**
 * @typedef {object} RequestOptions
 * @property {unknown} [json] A value to send as JSON, with its Content-Type.
 * @property {string | Uint8Array | import('node:stream').Readable} [body] Sent as it is; a stream is chunked.
 * @property {Record<string, unknown>} [query] Escaped and appended. Values other than strings become JSON.
 * @property {Record<string, string | null>} [headers] `null` removes a default (Accept is application/json).
 * @property {string | null} [auth] `name:password`, or `null` for none. The default is the client's.
 * @property {AbortSignal} [signal]
 */

/** A database name that no other test has. */
export const freshName = (prefix = 'test') => `${prefix}_${randomBytes(6).toString('hex')}`;

/** A whole reply. Header names are in lower case. */
export class Reply {
  /** @type {any} */
  #json;

  /** @param {http.IncomingMessage} message @param {Buffer} bytes */
  constructor(message, bytes) {
    this.status = message.statusCode ?? 0;
    this.headers = message.headers;
    this.bytes = bytes;
  }

  get text() {
    return this.bytes.toString();
  }

  /** The parsed body, or `undefined` when it is not JSON. @returns {any} */
  get json() {
    try {
      return (this.#json ??= JSON.parse(this.text));
    } catch {
      return undefined;
    }
  }
}

/**
 * The JSON body of a reply that must be a success.
 * @param {Reply | Promise<Reply>} pending
 */
export async function expectOk(pending) {
  const reply = await pending;
  if (reply.status >= 300)
    throw new Error(`expected success, got ${reply.status} ${reply.text.slice(0, 500)}`);
  return reply.json;
}

/** A reply whose body is still arriving. */
export class Stream {
  #pending = '';
  /** @type {AsyncIterator<string> | undefined} */
  #chunks;

  /** @param {http.IncomingMessage} message */
  constructor(message) {
    this.message = message;
    this.status = message.statusCode ?? 0;
    this.headers = message.headers;
  }

  /** The next line (a heartbeat is `''`), or `undefined` at the end. */
  async line() {
    this.#chunks ??= this.message.setEncoding('utf8')[Symbol.asyncIterator]();
    while (!this.#pending.includes('\n')) {
      const { done, value } = await this.#chunks.next();
      if (done && !this.#pending) return undefined;
      this.#pending += done ? '\n' : value;
    }
    const end = this.#pending.indexOf('\n');
    const line = this.#pending.slice(0, end);
    this.#pending = this.#pending.slice(end + 1);
    return line;
  }

  /** The next line that is not blank, parsed, or `undefined` at the end. @returns {Promise<any>} */
  async json() {
    let line;
    do line = await this.line();
    while (line?.trim() === '');
    return line && JSON.parse(line);
  }

  close() {
    this.message.destroy();
  }
}

/** @param {Record<string, unknown>} query */
function queryString(query) {
  return Object.entries(query)
    .filter(([, value]) => value !== undefined)
    .map(
      ([name, value]) =>
        `${name}=${encodeURIComponent(typeof value === 'string' ? value : JSON.stringify(value))}`,
    )
    .join('&');
}

// Tests of TLS make their own certificates.
const agents = {
  http: new http.Agent({ keepAlive: true }),
  https: new https.Agent({ keepAlive: true, rejectUnauthorized: false }),
};

/** Requests below one URL. Every path given is empty, or begins with `/` or `?`. */
export class Client {
  /** @param {string} url May hold credentials and a path. */
  constructor(url) {
    /** With credentials, and without a final slash. */
    this.url = url.replace(/\/$/, '');
  }

  /** Scheme, host and port alone. */
  get origin() {
    return new URL(this.url).origin;
  }

  get port() {
    return Number(new URL(this.url).port);
  }

  /** The `Authorization` header for the URL's credentials. */
  get authorization() {
    const { username, password } = new URL(this.url);
    return username ? basic(decodeURIComponent(`${username}:${password}`)) : null;
  }

  /**
   * The same address as another user, or as nobody when called without arguments.
   * @returns {Client}
   */
  as(name = '', password = '') {
    const url = new URL(this.url);
    url.username = encodeURIComponent(name);
    url.password = encodeURIComponent(password);
    return this instanceof Database ? new Database(url.href) : new Client(url.href);
  }

  /**
   * Resolves once the headers have arrived.
   * @param {string} method @param {string} path @param {RequestOptions} [options]
   * @returns {Promise<Stream>}
   */
  stream(method, path, { json, body, query, headers = {}, auth, signal } = {}) {
    const url = new URL(this.url);
    const payload = json === undefined ? body : JSON.stringify(json);
    const streamed = typeof payload === 'object' && 'pipe' in payload;
    const wanted = {
      accept: 'application/json',
      authorization: auth === undefined ? this.authorization : auth && basic(auth),
      'content-type': json === undefined ? null : 'application/json',
      'content-length': payload === undefined || streamed ? null : String(Buffer.byteLength(payload)),
      ...Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value])),
    };
    const target = (url.pathname.replace(/\/$/, '') + path).replace(/^(?=\?|$)/, '/');
    const secure = url.protocol === 'https:';
    return new Promise((resolve, reject) => {
      const request = (secure ? https : http).request(url.origin, {
        method,
        path: query ? `${target}${target.includes('?') ? '&' : '?'}${queryString(query)}` : target,
        headers: /** @type {http.OutgoingHttpHeaders} */ (
          Object.fromEntries(Object.entries(wanted).filter(([, value]) => value !== null))
        ),
        agent: secure ? agents.https : agents.http,
        signal,
      });
      request.on('response', (message) => resolve(new Stream(message))).on('error', reject);
      if (streamed) payload.pipe(request);
      else request.end(payload);
    });
  }

  /** @param {string} method @param {string} path @param {RequestOptions} [options] */
  async request(method, path, options) {
    const { message } = await this.stream(method, path, options);
    const chunks = [];
    for await (const chunk of message) chunks.push(chunk);
    return new Reply(message, Buffer.concat(chunks));
  }

  /** @param {RequestOptions} [options] */
  get(path = '', options) {
    return this.request('GET', path, options);
  }

  /** @param {RequestOptions} [options] */
  head(path = '', options) {
    return this.request('HEAD', path, options);
  }

  /** @param {RequestOptions} [options] */
  delete(path = '', options) {
    return this.request('DELETE', path, options);
  }

  /** @param {unknown} [json] @param {RequestOptions} [options] */
  put(path = '', json, options) {
    return this.request('PUT', path, { json, ...options });
  }

  /** @param {unknown} [json] @param {RequestOptions} [options] */
  post(path = '', json, options) {
    return this.request('POST', path, { json, ...options });
  }

  /** A handle on a database that need not exist. */
  database(name = freshName()) {
    return new Database(`${this.url}/${encodeURIComponent(name)}`);
  }

  /**
   * Creates a database with a fresh name.
   * @param {{after(hook: () => unknown): void}} [test] If given, the database is deleted when this test ends.
   * @param {Record<string, unknown>} [query] Such as `{ partitioned: true }`.
   */
  async createDatabase(test, query) {
    const db = this.database();
    await expectOk(db.put('', undefined, { query }));
    test?.after(() => db.delete());
    return db;
  }
}

/** @param {string} credentials */
const basic = (credentials) => `Basic ${Buffer.from(credentials).toString('base64')}`;

/** Requests below one database. The shortcuts throw unless they succeed. */
export class Database extends Client {
  get name() {
    return decodeURIComponent(this.url.slice(this.url.lastIndexOf('/') + 1));
  }

  /** The JSON of a GET. @param {Record<string, unknown>} [query] */
  read(path = '', query) {
    return expectOk(this.get(path, { query }));
  }

  /**
   * Writes through `_bulk_docs`, and returns its rows.
   * @param {object[]} docs @param {{new_edits?: boolean}} [options]
   * @returns {Promise<{id: string, rev: string}[]>}
   */
  async save(docs, options) {
    /** @type {{id: string, rev: string, error?: string}[]} */
    const rows = await expectOk(this.post('/_bulk_docs', { docs, ...options }));
    const failure = rows.find((row) => row.error);
    if (failure) throw new Error(`not saved: ${JSON.stringify(failure)}`);
    return rows;
  }

  /**
   * Every document's leaf revisions, tombstones included, by id. The winner is first and the rest are sorted.
   * @returns {Promise<Map<string, string[]>>}
   */
  async leaves(query = {}) {
    /** @type {{results: {id: string, changes: {rev: string}[]}[]}} */
    const { results } = await this.read('/_changes', { style: 'all_docs', ...query });
    return new Map(
      results.map(({ id, changes }) => {
        const [winner, ...losers] = changes.map(({ rev }) => rev);
        return [id, [winner, ...losers.sort()]];
      }),
    );
  }
}
