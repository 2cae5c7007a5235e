// main.js [ROUNDS]: the library beside SQLite, its JVM binding, and its footprint. Prints medians as Markdown.
import { execFileSync } from 'node:child_process';
import { rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

import { expectOk, startServer, tempFolder } from '../../tests/node/harness.js';
import { Corpus } from '../corpus.js';

const DOCUMENTS = 30_000;
const PULLED = 100_000;

const here = fileURLToPath(new URL('.', import.meta.url));
const build = join(here, '../../build/release');
const lib = join(build, 'lib');
const rounds = Number(process.argv[2] ?? 3);

/** @type {Record<string, number[]>} */
const samples = {};

/** Keeps the figures that a program prints. @param {string} program @param {string[]} args */
function sample(program, args, prefix = '') {
  for (const line of execFileSync(program, args, { encoding: 'utf8' }).trim().split('\n')) {
    const [name, figure] = line.split(' ');
    (samples[prefix + name] ??= []).push(Number(figure));
  }
}

/** @param {string} name */
const median = (name) => samples[name].sort((a, b) => a - b)[samples[name].length >> 1];
/** @param {string} name */
const rate = (name) => Number(median(name).toPrecision(3)).toLocaleString('en');
/** @param {string} name @param {string} other */
const ratio = (name, other) => (median(name) / median(other)).toFixed(2);

/** Writes the files, of one item a line, that both programs read. */
function prepareInputs() {
  const corpus = new Corpus('generated', DOCUMENTS);
  const files = {
    ids: corpus.ids,
    // Their last digits follow neither the order of writing nor that of any index.
    shuffled_ids: [...corpus.ids].sort((a, b) => (a.slice(-8) < b.slice(-8) ? -1 : 1)),
    documents: corpus.ids.map((_, number) => JSON.stringify(corpus.doc(number))),
    batches: corpus.batches.map((batch) => JSON.stringify(JSON.parse(batch.toString()).docs)),
    design: [
      JSON.stringify({ _id: '_design/ledger', views: { balance: { map: corpus.map, reduce: '_sum' } } }),
    ],
    balances: [...corpus.sums(corpus.map)].flatMap(([key, value]) => [
      JSON.stringify({ key }),
      JSON.stringify({ key: null, value }),
    ]),
  };
  const folder = tempFolder();
  for (const [name, lines] of Object.entries(files)) writeFileSync(join(folder, name), lines.join('\n'));
  return folder;
}

const native = join(build, 'embedded_bench');
const inputs = prepareInputs();
const classPath = `${join(lib, 'coppice.jar')}:${inputs}`;
execFileSync('javac', ['-cp', classPath, '-d', inputs, join(here, 'Rates.java')]);
for (let round = 0; round < rounds; round++) {
  const folder = tempFolder();
  sample(native, ['rates', folder, inputs]);
  sample('java', ['-cp', classPath, `-Djava.library.path=${lib}`, 'Rates', folder, inputs]);
  if (round === 0) sample(native, ['idle', join(folder, 'coppice')]);
  rmSync(folder, { recursive: true });
}

const server = await startServer();
const source = await server.createDatabase();
for (const body of new Corpus('generated', PULLED).batches) {
  await expectOk(
    source.request('POST', '/_bulk_docs', { body, headers: { 'content-type': 'application/json' } }),
  );
}
for (const [prefix, stream] of Object.entries({ streamed_: true, couch_: false })) {
  sample(
    native,
    ['pull', tempFolder(), JSON.stringify({ url: source.url, direction: 'pull', stream })],
    prefix,
  );
  if (median(`${prefix}pulled`) !== PULLED) throw new Error('The pull is short.');
}
await server.stop();

const stripped = join(inputs, 'stripped.so');
execFileSync('strip', ['-o', stripped, join(lib, 'libcoppice.so')]);

console.log(
  '| Per second | SQLite | C API | To SQLite | Goal | JVM | To C |\n| --- | --: | --: | --: | --: | --: | --: |',
);
for (const [label, name, baseline, goal] of [
  ['Insert, 1,000 to a synced commit', 'insert', 'insert', '0.7'],
  ['Single synced commits', 'commit', 'commit', '0.9'],
  ['The same from 8 threads, to one of SQLite', 'threads', 'commit', '4'],
  ['Get by id, as JSON', 'get', 'get', '1.4'],
  ['The same before it is cached', 'first_get', 'get', ''],
  ['Scan by sequence, with bodies', 'scan', 'scan', '0.3'],
  ["One account's balance, to SQLite's get", 'balance', 'get', '0.3'],
]) {
  const [sqlite, c, jvm] = [`sqlite_${baseline}`, `c_${name}`, `jvm_${name}`];
  console.log(
    `| ${[label, rate(sqlite), rate(c), ratio(c, sqlite), goal, rate(jvm), ratio(jvm, c)].join(' | ')} |`,
  );
}

/** @param {string} name @param {string} unit */
const amount = (name, unit) => `${median(name).toFixed(1)} ${unit}`;
/** @param {string} prefix */
const pull = (prefix) =>
  `${amount(`${prefix}pull_peak_mb`, 'MB')}, in ${amount(`${prefix}pull_seconds`, 's')}`;
console.log(`
| | Measured | Goal |
| --- | --: | --: |
| Stripped libcoppice.so, of the preset \`release\` | ${(statSync(stripped).size / 1e6).toFixed(2)} MB | 3 MB |
| Opening after a clean close | ${amount('open_ms', 'ms')} | 10 ms |
| The same, first in a process | ${amount('first_open_ms', 'ms')} | |
| Resident memory that an idle database adds | ${amount('idle_added_mb', 'MB')} | 10 MB |
| That whole process, with the system's libraries | ${amount('idle_process_mb', 'MB')} | |
| Wake-ups in two idle seconds | ${median('wake_ups')} | 0 |
| Peak of a process that pulls 100,000 documents, as a small device | ${pull('streamed_')} | 48 MB |
| The same by CouchDB's protocol | ${pull('couch_')} | 48 MB |`);
