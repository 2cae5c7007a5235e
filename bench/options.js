import { parseArgs } from 'node:util';

import { CORPUS_KINDS } from './corpus.js';

const USAGE = `Usage: bench/run [COUCHDB_URL] [OPTIONS]

Starts Coppice, runs each workload on it and on CouchDB in turn, checks every answer, and prints medians and
ratios as Markdown. URLs carry an admin's credentials. Without COUCHDB_URL, Coppice runs alone.

  --sizes N,N       documents in a database (default 30000; the full run is 1000,100000,1000000)
  --data KIND,KIND  of ${CORPUS_KINDS.join(', ')} (default generated,real)
  --only REGEX      workloads whose "group: name" matches; the groups are core, more, growth, sync, links, access, transfer and commands
  --rounds N        measurements behind each median (default 3)
  --seconds N       length of each measurement that runs against the clock (default 3)
  --second URL      another CouchDB to replicate to; without it, both products replicate within one server
  --start COMMAND   runs the CouchDB at --second in the foreground; start-up time and idle memory need it
  --store URL       a MongoDB, such as mongodb://127.0.0.1:27017/, in which Coppice leaves its data; or "mongodb"
                    to start a one-member replica set
  --tls URL         the HTTPS address of the CouchDB at COUCHDB_URL
`;

/** @param {string} problem @returns {never} */
function refuse(problem) {
  console.error(`${problem}\n\n${USAGE}`);
  process.exit(2);
}

/** @param {string} text */
const positive = (text) =>
  /^[1-9]\d*$/.test(text) ? Number(text) : refuse(`Not a positive number: ${text}`);

function read() {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      sizes: { type: 'string' },
      data: { type: 'string' },
      only: { type: 'string' },
      rounds: { type: 'string' },
      seconds: { type: 'string' },
      second: { type: 'string' },
      start: { type: 'string' },
      store: { type: 'string' },
      tls: { type: 'string' },
      help: { type: 'boolean', short: 'h' },
    },
  });
  const { sizes = '30000', data = 'generated,real', only = '', rounds = '3', seconds = '3' } = values;
  if (values.help) {
    console.log(USAGE);
    process.exit(0);
  }
  if (positionals.length > 1) refuse('Give at most one COUCHDB_URL.');
  if (values.start && !values.second)
    refuse('--start needs --second, the URL at which that CouchDB will answer.');
  return {
    couchdb: positionals.at(0),
    second: values.second,
    start: values.start,
    store: values.store,
    tls: values.tls,
    sizes: sizes
      .split(',')
      .map(positive)
      .sort((a, b) => a - b),
    kinds: data
      .split(',')
      .map((kind) => (CORPUS_KINDS.includes(kind) ? kind : refuse(`Unknown data: ${kind}`))),
    only: new RegExp(only, 'i'),
    rounds: positive(rounds),
    seconds: positive(seconds),
  };
}

/** @typedef {ReturnType<typeof read>} Options */

export function readOptions() {
  try {
    return read();
  } catch (error) {
    return refuse(/** @type {Error} */ (error).message);
  }
}
