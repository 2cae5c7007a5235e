// Runs the `coppice` program, and leaves no process or folder behind.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

import { Client } from './client.js';
import { collectReports, failOnReports, isSanitized } from './sanitizers.js';

export const COPPICE_BIN =
  process.env.COPPICE_BIN || fileURLToPath(new URL('../../../build/release/coppice', import.meta.url));
export const SANITIZED = isSanitized(COPPICE_BIN);
export const ADMIN = { name: 'admin', password: 'secret' };

/** @typedef {Record<string, string | undefined>} Environment Added to ours; `undefined` removes a variable. */

/** @type {Set<import('node:child_process').ChildProcess>} */
const children = new Set();
/** @type {string[]} */
const folders = [];

const reports = tempFolder();
collectReports(reports);

process.on('exit', () => {
  for (const child of children) child.kill('SIGKILL');
  failOnReports(reports);
  for (const folder of folders) rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
});
process.on('SIGHUP', () => process.exit(129));
process.on('SIGINT', () => process.exit(130));
process.on('SIGTERM', () => process.exit(143));

/** An empty folder, removed when this process ends. */
export function tempFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'coppice-'));
  folders.push(folder);
  return folder;
}

/**
 * Starts the program. `output` grows as it prints, and `finished` resolves when it has ended.
 * @param {string[]} args
 * @param {{env?: Environment, input?: string, cwd?: string}} [options]
 */
export function spawnCli(args, { env, input, cwd } = {}) {
  const child = spawn(COPPICE_BIN, args, { env: { ...process.env, ...env }, cwd });
  children.add(child);
  const output = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  child.stdin.end(input);
  const finished = once(child, 'close').then(([code, signal]) => {
    children.delete(child);
    return {
      code: /** @type {number | null} */ (code),
      signal: /** @type {string | null} */ (signal),
      ...output,
    };
  });
  return { child, output, finished };
}

/**
 * Runs the program to its end, and gives `{code, signal, stdout, stderr}`.
 * @param {Parameters<typeof spawnCli>} args
 */
export const runCli = (...args) => spawnCli(...args).finished;

/** A new database in the MongoDB that MONGODB_URL names, or in another. */
export function newStore(url = process.env.MONGODB_URL ?? '') {
  return url.replace(/^(.*?:\/\/[^/?]*)[^?]*/, `$1/coppice_${randomUUID()}`);
}

/** With TEST_STORE=mongodb, a server that is given no data folder keeps its data in MONGODB_URL. */
export const onMongodb = process.env.TEST_STORE === 'mongodb';

/**
 * @typedef {object} ServerOptions
 * @property {string} [config] The text of an INI file.
 * @property {string} [data] The data folder; by default a new one.
 * @property {string} [store] A MongoDB URL, to use in its place.
 * @property {number} [port] By default a free one.
 * @property {string[]} [args] Further arguments.
 * @property {Environment} [env]
 */

/** A running `coppice serve`, and a client of it as its admin. */
export class Server extends Client {
  #args;
  #env;
  /** @type {ReturnType<typeof spawnCli> | undefined} */
  #run;
  #stopping = false;

  /** @param {ServerOptions} options */
  constructor({
    config,
    data,
    store = onMongodb && !data ? newStore() : undefined,
    port = 0,
    args = [],
    env,
  }) {
    super(`http://127.0.0.1:${port}`);
    this.store = store;
    this.data = data ?? tempFolder();
    this.#args = ['serve', ...(store ? ['--store', store] : ['--data', this.data]), ...args];
    const spool = store ? { TMPDIR: mkdirSync(join(this.data, 'spool'), { recursive: true }) } : {};
    this.#env = { COPPICE_USER: ADMIN.name, COPPICE_PASSWORD: ADMIN.password, ...spool, ...env };
    if (config !== undefined) {
      this.configFile = join(tempFolder(), 'coppice.ini');
      writeFileSync(this.configFile, config);
      this.#args.push('--config', this.configFile);
    }
  }

  get pid() {
    return this.#run?.child.pid;
  }

  /** All that the latest start has printed. */
  get output() {
    return this.#run ? this.#run.output.stdout + this.#run.output.stderr : '';
  }

  /** Starts on a free port the first time, and on the same one afterwards, so that handles stay valid. */
  async start() {
    const run = spawnCli([...this.#args, '--port', String(this.port)], { env: this.#env });
    this.#run = run;
    this.#stopping = false;
    const address = await new Promise((resolve, reject) => {
      const look = () => {
        const match = /http:\/\/([^\s/@]+:\d+)\D/.exec(this.output);
        if (!match) return;
        for (const pipe of [run.child.stdout, run.child.stderr]) pipe.off('data', look);
        resolve(match[1]);
      };
      for (const pipe of [run.child.stdout, run.child.stderr]) pipe.on('data', look);
      run.finished.then(() => reject(new Error(`the server did not start:\n${this.output}`)), reject);
    });
    this.url = new Client(`http://${address}`).as(
      this.#env.COPPICE_USER ?? '',
      this.#env.COPPICE_PASSWORD ?? '',
    ).url;
    run.finished.then(({ code, signal, stderr }) => {
      if (this.#run !== run || this.#stopping) return;
      console.error(`the server ended by itself (${signal ?? code}):\n${stderr.slice(-8000)}`);
      process.exitCode = 1;
    });
    this.#holdProcess('unref');
    return this;
  }

  /**
   * Signals the server, waits for its end, and gives `{code, signal, stdout, stderr}`.
   * @param {NodeJS.Signals} signal
   */
  async stop(signal = 'SIGTERM') {
    if (!this.#run) throw new Error('the server was never started');
    this.#stopping = true;
    this.#holdProcess('ref');
    this.#run.child.kill(signal);
    return this.#run.finished;
  }

  /** `kill -9`. */
  kill() {
    return this.stop('SIGKILL');
  }

  async restart() {
    await this.stop();
    return this.start();
  }

  /**
   * A running server does not keep this process alive, so a test file needs no teardown.
   * @param {'ref' | 'unref'} action
   */
  #holdProcess(action) {
    const child = this.#run?.child;
    for (const handle of [child, child?.stdout, child?.stderr]) /** @type {any} */ (handle)[action]();
  }
}

/** @param {ServerOptions} [options] */
export const startServer = (options = {}) => new Server(options).start();
