// Reads the list's latest merge out of its revision tree, only to show it. An app needs none of this for merges to work.
import type { List } from './list';

export interface Merge {
  rev: string;
  base: List;
  sides: [List, List];
  result: List;
}

interface Leaf {
  _deleted?: boolean;
  _revisions?: { start: number; ids: string[] };
}

/** Newest first. */
const historyOf = ({ _revisions: { start, ids } = { start: 0, ids: [] } }: Leaf) =>
  ids.map((id, age) => `${start - age}-${id}`);

/** The place in `history` of the merge that took in `rev`, or -1. A merge's id starts with a hash of its loser's. */
async function placeOfMerge(history: string[], rev: string) {
  const hash = new Uint8Array(await crypto.subtle.digest('SHA-256', new TextEncoder().encode(rev)));
  const mark = Array.from(hash.subarray(0, 6), (byte) => byte.toString(16).padStart(2, '0')).join('');
  return history.findIndex((each) => each.includes(`-${mark}`));
}

/** The newest of the loser's ancestors that the winner descends from, or has merged. */
async function findBase(winner: string[], loser: string[]) {
  for (const rev of loser) if (winner.includes(rev) || (await placeOfMerge(winner, rev)) >= 0) return rev;
}

/** Asks the server, since a replica lacks the revisions that were superseded before it synced. */
export async function latestMerge(server: PouchDB.Database): Promise<Merge | undefined> {
  const found = await server.get<Leaf>('list', { open_revs: 'all', revs: true });
  const leaves: Leaf[] = found.map(({ ok }) => ok);
  const history = historyOf(leaves.find((leaf) => !leaf._deleted) ?? {});

  // A merge leaves a tombstone on top of its loser.
  const losers = leaves.filter((leaf) => leaf._deleted).map((leaf) => historyOf(leaf).slice(1));
  const merges = await Promise.all(
    losers.map(async (loser) => ({ loser, place: await placeOfMerge(history, loser[0] ?? '') })),
  );
  const [latest] = merges.filter(({ place }) => place >= 0).sort((a, b) => a.place - b.place);
  if (!latest) return;

  const winner = history.slice(latest.place + 1);
  const read = (rev?: string) => server.get<List>('list', { rev });
  const [result, base, ...sides] = await Promise.all([
    read(history[latest.place]),
    findBase(winner, latest.loser).then(read),
    read(winner[0]),
    read(latest.loser[0]),
  ]);
  return { rev: result._rev, base, result, sides: sides.sort((a, b) => a.editor.localeCompare(b.editor)) };
}
