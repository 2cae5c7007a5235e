// Runs the chosen workloads. Progress goes to standard error, and the report to standard output.
import { expectOk } from '../tests/node/harness.js';
import { coppice, couchdb } from './contenders.js';
import { Context } from './context.js';
import { Corpus } from './corpus.js';
import { median } from './measure.js';
import { readOptions } from './options.js';
import { figure, report } from './report.js';
import * as access from './workloads/access.js';
import * as commands from './workloads/commands.js';
import * as growth from './workloads/growth.js';
import * as links from './workloads/links.js';
import * as live from './workloads/live.js';
import * as mango from './workloads/mango.js';
import * as merges from './workloads/merges.js';
import * as reads from './workloads/reads.js';
import * as replication from './workloads/replication.js';
import * as startUp from './workloads/start_up.js';
import * as sync from './workloads/sync.js';
import * as transfer from './workloads/transfer.js';
import * as views from './workloads/views.js';
import * as writes from './workloads/writes.js';

/** @typedef {import('./context.js').Workload} Workload */

const GROUPS = {
  // In the order of the stages in context.js, so that the corpus is loaded once.
  core: [...writes.first, ...[reads, replication, mango, views, writes, startUp].flatMap(({ core }) => core)],
  more: [writes, reads, replication, views, mango, live, merges].flatMap(({ more }) => more),
  growth: growth.workloads,
  sync: sync.workloads,
  links: links.workloads,
  transfer: transfer.workloads,
  commands: commands.workloads,
  access: access.workloads,
};

const options = readOptions();
const chosen = Object.entries(GROUPS).flatMap(([group, all]) =>
  all.filter(({ name }) => options.only.test(`${group}: ${name}`)),
);
if (chosen.length === 0) throw new Error(`no workload matches ${options.only}`);

const contenders = [await coppice(options), ...(options.couchdb ? [couchdb(options.couchdb, options)] : [])];
for (const { server } of contenders) await expectOk(server.get('/_active_tasks'));

/** The products take turns, so that a change in the machine's load falls on both. @param {Workload} workload @param {Context[]} contexts */
async function medians(workload, contexts) {
  const running = workload.limit === undefined ? contexts : contexts.slice(0, 1);
  /** @type {number[][]} */
  const samples = running.map(() => []);
  for (let round = 0; round < options.rounds; round++) {
    for (const [index, context] of running.entries()) {
      const value = await workload.measure(context).finally(() => context.endRound());
      if (value === undefined) continue;
      samples[index].push(value);
      console.error(`  ${context.contender.name}: ${figure(value)} ${workload.unit}`);
    }
  }
  const [ours, theirs] = samples.map((values) => (values.length ? median(values) : undefined));
  return { ours, theirs };
}

/** @param {Workload} workload @param {string} kind @param {number} size */
function runsOn({ data }, kind, size) {
  if (data === 'any') return true;
  return kind === 'generated' && (data === 'generated' || size === options.sizes.at(-1));
}

/** @type {import('./report.js').Result[]} */
const results = [];
for (const size of options.sizes) {
  for (const kind of options.kinds) {
    const workloads = chosen.filter((workload) => runsOn(workload, kind, size));
    if (workloads.length === 0) continue;
    const corpus = new Corpus(kind, size);
    const contexts = contenders.map((contender) => new Context(contender, corpus, options.seconds));
    for (const workload of workloads) {
      console.error(`${workload.name} (${size}, ${kind})`);
      const outcome = await medians(workload, contexts).catch((error) => {
        console.error(error);
        process.exitCode = 1;
        return { failed: true };
      });
      results.push({ workload, kind, size, ...outcome });
    }
    for (const context of contexts) await context.close();
  }
}
for (const contender of contenders) await contender.stop();
console.log(report(results, options));
