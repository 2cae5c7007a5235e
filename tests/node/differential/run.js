// Sends random requests to both servers in short episodes, each on a fresh pair of databases.
import { expectOk, freshName } from '../harness.js';
import { Random } from '../harness/random.js';
import { differences } from './compare.js';
import { documentRequests } from './document_requests.js';
import { listedDifferences } from './listed_differences.js';
import { PASSWORD, Pair } from './pair.js';
import { DESIGN, databaseRequests, queryRequests } from './query_requests.js';
import { IDS, Values } from './values.js';

// Long enough for deep trees and tombstones, short enough to read when replayed.
const EPISODE_LENGTH = 250;
// One episode spends most of its time waiting for a disk or for its turn on a core.
const EPISODES_AT_ONCE = 6;

// Queries have the most options, so they are drawn more often.
const { listing, view, find, changes } = queryRequests;
const GENERATORS = [
  documentRequests,
  queryRequests,
  databaseRequests,
  ...Array(2).fill({ listing, view, find, changes }),
].flatMap(Object.entries);

function nextRequest(values) {
  for (;;) {
    const [name, generate] = values.random.pick(GENERATORS);
    values.faults = 0;
    const request = { ...generate(values), faults: values.faults };
    if (request.rare && values.random.chance(0.7)) continue;
    // No `user` is the admin, and `null` is nobody.
    return {
      name,
      ...request,
      ...(values.random.chance(0.08) && { user: values.pick(null, ...values.pair.users) }),
    };
  }
}

/** Unlisted differences by kind, each with its count and its shortest example. */
class Findings {
  #kinds = new Map();

  /** Says whether the replies were alike. */
  examine(place, request, replies) {
    const all = differences(request, replies);
    const excuses = Object.values(listedDifferences);
    const unlisted = all.find(
      (difference) => !excuses.some((applies) => applies({ request, difference, ...replies })),
    );
    if (unlisted) this.#add(place, request, unlisted, replies);
    return all.length === 0;
  }

  #add(place, { name, method, path, query, headers, json, body, user }, difference, { ours, theirs }) {
    const show = (value) => JSON.stringify(value)?.slice(0, 600);
    const detail =
      difference.path === 'outcome' ? `: ${difference.ours} instead of ${difference.theirs}` : '';
    const kind = `${name}, ${difference.path}${detail}`;
    const [ourPart, theirPart] = detail ? [ours.body, theirs.body] : [difference.ours, difference.theirs];
    const example = [
      `${place}: ${method} ${path} ${show({ query, headers, json, body, user })}`,
      `Coppice: ${show(ourPart)}`,
      `CouchDB: ${show(theirPart)}`,
    ].join('\n    ');
    const known = this.#kinds.get(kind) ?? { count: 0, example };
    this.#kinds.set(kind, {
      count: known.count + 1,
      example: example.length < known.example.length ? example : known.example,
    });
  }

  report() {
    return [...this.#kinds].sort().map(([kind, { count, example }]) => `${count} × ${kind}\n    ${example}`);
  }
}

/** It miscounts a document left with tombstones, and unindexes one that lost no leaf: see docs/compatibility.md. */
function purgeMisledCouchdb({ purged = {} }, before, after) {
  return Object.entries(purged).some(
    ([id, revs]) => before.get(id)?.live && after.has(id) && (revs.length === 0 || !after.get(id).live),
  );
}

/** Ends early once the databases may differ, as every later reply would. Gives the number of requests sent. */
async function runEpisode(pair, seed, limit, findings) {
  const values = new Values(new Random(seed), pair);
  const docs = [DESIGN, ...IDS.slice(0, 4).map((id) => ({ ...values.fields(), _id: id, refuse: undefined }))];
  await pair.send({ method: 'POST', path: '/_bulk_docs', json: { docs }, writes: true });
  await pair.refresh();

  const earlier = new Set();
  for (let sent = 1; ; sent++) {
    const request = { ...nextRequest(values), earlier };
    const place = `seed ${seed}, request ${sent}`;
    const replies = await pair.send(request);
    const alike = findings.examine(place, request, replies);
    const changed =
      request.method !== 'GET' &&
      [replies.ours, replies.theirs].some(({ status }) => status === 200 || status === 201);
    if (changed) earlier.add(request.name);
    if (request.writes) {
      const before = pair.documents;
      const state = await pair.refresh();
      if (pair.hasArbitraryWinner()) return sent;
      const inStep = alike
        ? findings.examine(place, { ...request, name: `the feed after ${request.name}` }, state)
        : differences({}, state).length === 0;
      if (!inStep || purgeMisledCouchdb(replies.theirs.body, before, pair.documents)) return sent;
    } else if (!alike && changed && request.method !== 'POST') {
      return sent;
    }
    if (sent === limit) return sent;
  }
}

async function withUsers(servers, use) {
  const users = [[], ['staff']].map((roles) => ({
    name: freshName('user'),
    roles,
    type: 'user',
    password: PASSWORD,
  }));
  const everywhere = (act) =>
    Promise.all(
      servers.flatMap((server) =>
        users.map((user) => act(server, `/_users/org.couchdb.user:${user.name}`, user)),
      ),
    );
  await everywhere((server, path, user) => expectOk(server.put(path, user)));
  try {
    await use(users.map(({ name }) => name));
  } finally {
    await everywhere(async (server, path) =>
      server.delete(path, { query: { rev: (await server.get(path)).json._rev } }),
    );
  }
}

/** Gives a description of each kind of unlisted difference. An episode's seed is one more than the last's. */
export async function compareServers({ coppice, couchdb, seed, requests }) {
  const findings = new Findings();
  let left = requests;
  const runEpisodes = async (users) => {
    while (left > 0) {
      const [episodeSeed, limit] = [seed++, Math.min(left, EPISODE_LENGTH)];
      left -= limit;
      const pair = new Pair(coppice, couchdb, users);
      await pair.create();
      try {
        const sent = await runEpisode(pair, episodeSeed, limit, findings);
        left += limit - sent;
      } finally {
        await pair.remove();
      }
    }
  };
  await withUsers([coppice, couchdb], (users) =>
    Promise.all(Array.from({ length: EPISODES_AT_ONCE }, () => runEpisodes(users))),
  );
  return findings.report();
}
