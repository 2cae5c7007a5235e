// Two clinics and a supervisor share one database. Each device holds only what its user may see, also when a
// worker moves from one clinic to the other with an edit that has not been sent.
//
//   scripts/build && node examples/field_app.js
import { expectOk, runCli, startServer, tempFolder } from '../tests/node/harness.js';

const PASSWORD = 'for-this-example';
const SOME_REFUSED = 3;

const server = await startServer();
const cases = await server.createDatabase();
await expectOk(
  cases.put('/_security', {
    admins: { names: ['supervisor'] },
    members: { roles: ['staff'] },
    document_access: "function (doc) { write('role:' + doc.clinic); }",
  }),
);
await cases.save([
  { _id: 'north-1', clinic: 'north', state: 'closed' },
  { _id: 'north-2', clinic: 'north', state: 'open' },
  { _id: 'south-1', clinic: 'south', state: 'open' },
]);

/** Runs `coppice`, and gives the JSON values that it prints. @param {string[]} args @param {string} [input] */
async function coppice(args, input) {
  const { code, stdout, stderr } = await runCli([...args, '--json'], { input });
  if (code !== 0 && code !== SOME_REFUSED) throw new Error(`coppice ${args[0]} failed: ${stderr}`);
  return stdout.split('\n').flatMap((line) => (line ? [JSON.parse(line)] : []));
}

/** Creates the account, or changes its roles. @param {string} name @param {string[]} clinics */
async function assign(name, clinics) {
  const path = `/_users/org.couchdb.user:${encodeURIComponent(name)}`;
  const old = await server.get(path);
  const account = old.status === 200 ? old.json : { type: 'user', name, password: PASSWORD };
  await expectOk(server.put(path, { ...account, roles: ['staff', ...clinics] }));
}

/** A data folder of its own, as a phone has. @param {string} name @param {string[]} clinics */
async function newDevice(name, clinics) {
  await assign(name, clinics);
  const db = `${tempFolder()}#cases`;
  const peer = cases.as(name, PASSWORD).url;
  return {
    db,
    peer,
    sync: () => coppice(['sync', db, peer, '--create']),
    async show() {
      const { stdout } = await runCli(['export', db]);
      const ids = stdout.split('\n').flatMap((line) => (line ? [JSON.parse(line)._id] : []));
      console.log(`  ${name.padEnd(14)}${ids.join(' ')}`);
    },
  };
}

const north = await newDevice('north nurse', ['north']);
const south = await newDevice('south nurse', ['south']);
const supervisor = await newDevice('supervisor', []);
const worker = await newDevice('worker', ['north']);

console.log('Each device pulls its share of one database:');
for (const device of [north, south, supervisor, worker]) {
  await device.sync();
  await device.show();
}

// The sync purges north-1. It keeps north-2, whose edit exists nowhere else and is no longer the worker's to make.
console.log('The worker edits north-2 offline, moves to the south, and syncs:');
const [visit] = await coppice(['get', worker.db, 'north-2']);
await coppice(['put', worker.db], JSON.stringify({ ...visit, note: 'seen at home' }));
await assign('worker', ['south']);
await worker.sync();
await worker.show();

const [{ replications }] = await coppice(['refused', worker.db]);
const [rejected] = await coppice(['rejected', supervisor.peer]);
if (replications[0].refused[0].rev === rejected.rev)
  console.log(`  Refused, and kept on both sides: ${rejected.id}`);

await coppice(['rejected', supervisor.peer, '--user', 'worker', '--replay']);
await north.sync();
const [{ note }] = await coppice(['get', north.db, 'north-2']);
console.log(`The supervisor replays the edit, and it reaches the north: ${note}.`);

console.log('The north nurse evicts closed cases, and fetches one again:');
await coppice(['evict', north.db, north.peer, '--selector', '{"state": "closed"}']);
await north.sync();
await north.show();
await coppice(['fetch', north.db, north.peer, '--ids', 'north-1']);
await north.show();
