// The documents. Each is a function of its number, so a million of them need not be held as objects.
import { dataset } from '../tests/node/harness/datasets.js';
import { Random } from '../tests/node/harness/random.js';

export const BATCH = 1000;
export const ACCOUNTS = 1000;

/** @param {number} number */
export const account = (number) => `account-${String(number).padStart(4, '0')}`;

const wordSource = new Random(1);
const WORDS = Array.from({ length: 5000 }, () =>
  wordSource.several(3, 9, () => wordSource.pick([...'etaoinshrdlucmfw'])).join(''),
);

/** A transfer of about 600 bytes. @param {number} number */
function transfer(number) {
  const random = new Random(new Random(number).bits());
  const words = (/** @type {number} */ count) => random.several(count, count, () => random.pick(WORDS));
  return {
    type: 'transfer',
    number,
    from: account(random.below(ACCOUNTS)),
    to: account(random.below(ACCOUNTS)),
    amount: 1 + random.below(100_000),
    at: new Date(1.7e12 + number * 1000).toISOString(),
    device: { id: random.hex(), version: random.below(20), offline: random.chance(0.5) },
    tags: words(3),
    memo: words(43).join(' '),
  };
}

export const LEDGER_MAP =
  'function (doc) { if (doc.type === "transfer") { emit(doc.from, -doc.amount); emit(doc.to, doc.amount); } }';

const REAL_MAP = `function (doc) {
  if (doc.properties) emit(doc.properties.net, doc.properties.sig);
  else if (doc.distance) emit(doc.delay, doc.distance);
  else emit(doc["Major Genre"], doc["Worldwide Gross"] || 0);
}`;

/** @type {Record<string, () => object[]>} */
const DATASETS = {
  flights: () => dataset('flights-200k.json'),
  earthquakes: () => dataset('earthquakes.json').features,
  movies: () => dataset('movies.json'),
};

/** `real` takes the three data sets in turn. A set that runs out starts again, under new ids. */
export const CORPUS_KINDS = ['generated', 'real', ...Object.keys(DATASETS)];

/** @param {string} kind @returns {(number: number) => object} */
function realBodies(kind) {
  const sets = (kind === 'real' ? Object.values(DATASETS) : [DATASETS[kind]]).map((load) => load());
  return (number) => {
    const set = sets[number % sets.length];
    return set[Math.floor(number / sets.length) % set.length];
  };
}

/**
 * `_bulk_docs` bodies for `count` documents.
 * @param {number} count @param {(number: number) => object} make @param {{new_edits?: boolean, batch?: number}} options
 */
export function serialise(count, make, { batch = BATCH, ...options } = {}) {
  return Array.from({ length: Math.ceil(count / batch) }, (_, index) => {
    const first = index * batch;
    const docs = Array.from({ length: Math.min(batch, count - first) }, (_, offset) => make(first + offset));
    return Buffer.from(JSON.stringify({ docs, ...options }));
  });
}

export class Corpus {
  /** @type {Map<string, Map<unknown, number>>} */
  #sums = new Map();

  /** @param {string} kind @param {number} size */
  constructor(kind, size) {
    this.kind = kind;
    this.size = size;
    /** @type {(number: number) => any} */
    this.body = kind === 'generated' ? transfer : realBodies(kind);
    /** A map function whose values `_sum` can add. */
    this.map = kind === 'generated' ? LEDGER_MAP : REAL_MAP;
    // The first eight digits alone never repeat.
    const random = new Random(2);
    const rest = new Random(3);
    this.ids = Array.from(
      { length: size },
      () => random.bits().toString(16).padStart(8, '0') + rest.hex().slice(8),
    );
    this.numbers = new Map(this.ids.map((id, number) => [id, number]));
    this.batches = serialise(size, (number) => this.doc(number));
  }

  /** @param {number} number */
  doc(number) {
    return { _id: this.ids[number], ...this.body(number) };
  }

  /** Throws unless `stored` is one of the documents, unchanged. @param {any} stored */
  check({ _rev, _revisions, ...stored }) {
    const number = this.numbers.get(stored._id);
    if (number === undefined || !_rev || JSON.stringify(stored) !== JSON.stringify(this.doc(number))) {
      throw new Error(`wrong document: ${JSON.stringify(stored)}`);
    }
  }

  /** The ids of the documents that pass a test, sorted. @param {(body: any) => boolean} passes */
  idsWhere(passes) {
    return this.ids.filter((_, number) => passes(this.body(number))).sort();
  }

  /** What a view with this map and a sum holds, by key, computed here. @param {string} map */
  sums(map) {
    const known = this.#sums.get(map);
    if (known) return known;
    /** @type {Map<unknown, number>} */
    const sums = new Map();
    const emit = (/** @type {unknown} */ key, /** @type {number} */ value) =>
      sums.set(key, (sums.get(key) ?? 0) + value);
    const run = new Function('emit', `return ${map}`)(emit);
    for (let number = 0; number < this.size; number++) run(this.body(number));
    this.#sums.set(map, sums);
    return sums;
  }
}
