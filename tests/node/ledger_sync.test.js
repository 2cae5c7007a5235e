import assert from 'node:assert/strict';
import { test } from 'node:test';

import { balances, ledgerDesign, total } from '../../examples/ledger.js';
import { sync } from '../../examples/replicas.js';
import { eventually, spawnCli, startServer } from './harness.js';
import { faultyProxy } from './harness/proxies.js';
import { Random } from './harness/random.js';

test('the bank holds 2,000 at every moment of syncs that are cut off, killed and repeated', async (t) => {
  const random = new Random(1);
  const servers = await Promise.all([startServer(), startServer(), startServer()]);
  const branches = await Promise.all(servers.map((server) => server.createDatabase()));
  const expected = { '001': 1000, '002': 1000 };
  const openings = Object.entries(expected).map(([account, amount]) => ({
    type: 'opening',
    account,
    amount,
  }));
  await branches[0].save([ledgerDesign, ...openings]);
  await sync(branches[0], branches[1]);
  await sync(branches[1], branches[2]);

  function transfer() {
    const [from, to] = random.chance(0.5) ? ['001', '002'] : ['002', '001'];
    const amount = 1 + random.below(100);
    expected[from] -= amount;
    expected[to] += amount;
    return { _id: random.hex(), type: 'transfer', from, to, amount };
  }

  for (let round = 0; round < 6; round++) {
    const [source, target] = [branches[round % 3], branches[(round + 1) % 3]];
    await source.save(Array.from({ length: 3000 }, transfer));
    const { doc_count: countBefore } = await target.read();

    // The first reply from each route breaks off, if it is long enough.
    const routes = new Set();
    const cutOnce = ({ path }) => {
      const [route] = path.split('?');
      if (routes.has(route)) return undefined;
      routes.add(route);
      return { cutAfter: 5000 + random.below(80_000) };
    };
    const proxy = await faultyProxy(source, cutOnce, { test: t });
    const { child, finished } = spawnCli(['replicate', proxy.urlOf(source), target.url]);

    const killedMidway = round % 2 === 1;
    let drift = 0;
    const watch = async () => {
      drift ||= (await total(target)) - 2000;
      if (killedMidway && (await target.read()).doc_count > countBefore) child.kill('SIGKILL');
      return child.exitCode !== null || child.signalCode !== null;
    };
    await eventually(watch, { interval: 2 });
    const { code, stderr } = await finished;
    assert.ok(killedMidway || code === 0, stderr);
    assert.equal(drift, 0);
    assert.equal(await total(target), 2000);
  }

  for (const from of [0, 1, 2, 0]) await sync(branches[from], branches[(from + 1) % 3]);
  for (const branch of branches) assert.deepEqual(await balances(branch), expected);
});
