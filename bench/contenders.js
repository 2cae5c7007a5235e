// The two products, behind one description.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';

import { startReplicaSet } from '../examples/cluster/mongodb.js';
import { ADMIN, COPPICE_BIN, Client, newStore, startServer, tempFolder } from '../tests/node/harness.js';
import { freePort, launch } from './processes.js';

/** @typedef {import('../tests/node/harness.js').Database} Database */
/** @typedef {import('./options.js').Options} Options */

/**
 * @typedef {object} Contender
 * @property {'Coppice' | 'CouchDB'} name
 * @property {Client} server
 * @property {() => Promise<Client>} second The server that holds replicas.
 * @property {(db: Database) => string} local How the server's own database is named in a replication.
 * @property {Client} [tls] `server`, over HTTPS.
 * @property {() => ReturnType<typeof launch>} [launch] Starts another server, on an empty folder.
 * @property {() => Promise<unknown>} stop
 */

/** @param {number} port */
function tlsConfig(port) {
  const [key, certificate] = ['key.pem', 'certificate.pem'].map((name) => join(tempFolder(), name));
  const request = 'req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=localhost'.split(' ');
  execFileSync('openssl', [...request, '-keyout', key, '-out', certificate], { stdio: 'pipe' });
  return `[ssl]\nenable = true\nport = ${port}\ncert_file = ${certificate}\nkey_file = ${key}\n`;
}

/** @param {Options} options @returns {Promise<Contender>} */
export async function coppice(options) {
  const tlsPort = await freePort();
  const mongodb =
    options.store === 'mongodb' ? await startReplicaSet(tempFolder(), { cacheGb: 2 }) : undefined;
  const storeUrl = mongodb?.url ?? options.store;
  const store = () => storeUrl && newStore(storeUrl);
  const server = await startServer({ config: tlsConfig(tlsPort), store: store() });
  const second = options.couchdb && !options.second ? server : await startServer({ store: store() });
  return {
    name: 'Coppice',
    server,
    second: async () => second,
    local: (db) => db.name,
    tls: new Client(`https://127.0.0.1:${tlsPort}`).as(ADMIN.name, ADMIN.password),
    async launch() {
      const port = await freePort();
      const place = storeUrl ? ['--store', newStore(storeUrl)] : ['--data', tempFolder()];
      const command = [COPPICE_BIN, 'serve', ...place, '--port', String(port)];
      const admin = { COPPICE_USER: ADMIN.name, COPPICE_PASSWORD: ADMIN.password };
      return launch(command, new Client(`http://127.0.0.1:${port}`), admin);
    },
    stop: () => Promise.all([server.stop(), second.stop()]).then(() => mongodb?.kill()),
  };
}

/** @param {string} url @param {Options} options @returns {Contender} */
export function couchdb(url, { second: secondUrl = url, start, tls }) {
  const second = new Client(secondUrl);
  const launchSecond = start ? () => launch(['sh', '-c', `exec ${start}`], second) : undefined;
  /** @type {Awaited<ReturnType<typeof launch>> | undefined} */
  let running;
  async function stop() {
    await running?.stop();
    running = undefined;
  }
  return {
    name: 'CouchDB',
    server: new Client(url),
    async second() {
      running ??= await launchSecond?.();
      return second;
    },
    local: (db) => db.url,
    tls: tls ? new Client(tls) : undefined,
    launch: launchSecond && (() => stop().then(launchSecond)),
    stop,
  };
}
