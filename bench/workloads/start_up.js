import { setTimeout as sleep } from 'node:timers/promises';

// Long enough for system databases to be created, and for start-up's garbage to go.
const IDLE_AFTER_MS = 3000;

/** @param {import('../context.js').Context} context */
async function launch(context) {
  const server = await context.contender.launch?.();
  context.after(() => server?.stop());
  return server;
}

/** @type {import('../context.js').Workload[]} */
export const core = [
  {
    name: 'start on an empty folder to first reply',
    unit: 'ms',
    ratio: 10,
    data: 'none',
    async measure(context) {
      const server = await launch(context);
      return server && server.seconds * 1000;
    },
  },
  {
    name: 'idle memory',
    unit: 'MB',
    ratio: 5,
    data: 'none',
    async measure(context) {
      const server = await launch(context);
      await sleep(IDLE_AFTER_MS);
      return server?.residentMegabytes();
    },
  },
];
