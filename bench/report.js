// The results as Markdown.
import { cpus, totalmem } from 'node:os';

/**
 * @typedef {object} Result
 * @property {import('./context.js').Workload} workload
 * @property {string} kind
 * @property {number} size
 * @property {number} [ours] A median, like `theirs`.
 * @property {number} [theirs]
 * @property {boolean} [failed]
 */

// From one size to a tenfold one.
const MOST_GROWTH = 2;

/** @param {number | undefined} value */
export const figure = (value) => value?.toLocaleString('en', { maximumSignificantDigits: 3 }) ?? '';

/** @param {string[]} heads @param {string[][]} rows */
const table = (heads, rows) =>
  [heads, heads.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');

/** @param {boolean} met */
const verdict = (met) => (met ? 'yes' : '**no**');

/** @param {Result} result @param {string} [store] */
function row({ workload, ours, theirs, failed }, store) {
  const { name, unit } = workload;
  const [goal, limit] = store ? [workload.clusterRatio] : [workload.ratio, workload.limit];
  const times = ours && theirs && (unit.endsWith('/s') ? ours / theirs : theirs / ours);
  let [target, met] = ['', ''];
  if (goal !== undefined) [target, met] = [`${goal}x`, times ? verdict(times >= goal) : ''];
  if (limit !== undefined)
    [target, met] = [`at most ${limit}`, ours === undefined ? '' : verdict(ours <= limit)];
  return [
    name,
    unit,
    figure(ours),
    figure(theirs),
    times ? `${figure(times)}x` : '',
    target,
    failed ? '**failed**' : met,
  ];
}

/** @param {Result} result */
function heading({ workload, kind, size }) {
  return workload.data === 'none' ? 'At any size' : `${size.toLocaleString('en')} documents, ${kind}`;
}

/** Compares the two largest sizes. @param {Result[]} results */
function growth(results) {
  const [small, large] = [...new Set(results.map(({ size }) => size))].slice(-2);
  const rows = results.flatMap(({ workload, kind, size, ours }) => {
    const before = results.find(
      (other) => other.workload === workload && other.kind === kind && other.size === small,
    );
    if (size !== large || !workload.steady || !ours || !before?.ours) return [];
    const cost = before.ours / ours;
    return [
      [workload.name, kind, `${figure(cost)}x`, `at most ${MOST_GROWTH}x`, verdict(cost <= MOST_GROWTH)],
    ];
  });
  if (rows.length === 0) return [];
  const title = `### From ${small.toLocaleString('en')} to ${large.toLocaleString('en')} documents`;
  return [title, table(['Workload', 'Data', 'Cost per operation', 'Goal', 'Met'], rows)];
}

/** @param {Result[]} results @param {import('./options.js').Options} options */
export function report(results, { rounds, couchdb, second, store }) {
  const machine = `${cpus().length} × ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
  const caveat = couchdb && !second ? ' Replications stay within one server.' : '';
  const sections = [...new Set(results.map(heading))].flatMap((title) => [
    `### ${title}`,
    table(
      ['Workload', 'Unit', 'Coppice', 'CouchDB', 'Ratio', 'Goal', 'Met'],
      results.filter((result) => heading(result) === title).map((result) => row(result, store)),
    ),
  ]);
  return [
    `Medians of ${rounds}, on ${machine}${store ? ', with Coppice on MongoDB' : ''}.${caveat}`,
    ...sections,
    ...growth(results),
  ].join('\n\n');
}
