// Where each revision stands in the picture: newest at the top, and each branch in a lane.
import { generationOf } from '../core/format';

/** An entry of `GET /{db}/_tree/{id}`. */
export interface Revision {
  rev: string;
  parent?: string;
  available: boolean;
  leaf?: true;
  deleted?: true;
  merge?: true;
  merged?: string;
  loses_by?: 'deleted' | 'generation' | 'hash';
}

export interface Place {
  /** One, or a run in which nothing branches or joins, newest first. */
  revisions: [Revision, ...Revision[]];
  row: number;
  lane: number;
  /** On the way from the winner to its root. */
  isWinning: boolean;
}

export interface Edge {
  from: Place;
  to: Place;
  isMerge: boolean;
}

/** Each branch keeps so many revisions unfolded below its leaf. Shorter runs are not worth folding. */
const SHOWN_BELOW_LEAF = 2;
const SHORTEST_FOLD = 3;

/** Each leaf with those of its ancestors that no earlier leaf has. */
function branchesOf(leaves: Revision[], revisions: Revision[]) {
  const unclaimed = new Map(revisions.map((revision) => [revision.rev, revision]));
  return leaves.map((leaf) => {
    const branch = [];
    for (let next = unclaimed.get(leaf.rev); next; next = unclaimed.get(next.parent ?? '')) {
      unclaimed.delete(next.rev);
      branch.push(next);
    }
    return branch;
  });
}

function fold(branch: Revision[], stands: (revision: Revision) => boolean) {
  const groups: Revision[][] = [];
  let run: Revision[] = [];
  const endRun = () => {
    groups.push(...(run.length >= SHORTEST_FOLD ? [run] : run.map((revision) => [revision])));
    run = [];
  };
  branch.forEach((revision, depth) => {
    if (depth > SHOWN_BELOW_LEAF && !stands(revision)) return run.push(revision);
    endRun();
    groups.push([revision]);
  });
  endRun();
  return groups as Place['revisions'][];
}

/** Gives each branch the first lane that is free from its leaf down to where it forks off. */
function assignLanes(branches: Place[][], places: Map<string, Place>) {
  const lanes: [number, number][][] = [];
  for (const branch of branches) {
    const oldest = branch.at(-1)!;
    const top = branch[0]!.row;
    const bottom = (places.get(oldest.revisions.at(-1)!.parent ?? '') ?? oldest).row;
    let lane = lanes.findIndex((spans) => spans.every(([from, to]) => to < top || from > bottom));
    if (lane < 0) lane = lanes.push([]) - 1;
    lanes[lane]!.push([top, bottom]);
    for (const place of branch) place.lane = lane;
  }
  return lanes.length;
}

/** `leaves` are the ones to draw, the winner first. Revisions in `unfolded` get a row of their own. */
export function layOut(leaves: Revision[], revisions: Revision[], unfolded: Set<string>) {
  const chains = branchesOf(leaves, revisions);
  const forks = chains.map((chain) => chain.at(-1)!.parent);
  const joints = new Set([...forks, ...revisions.map(({ merged }) => merged)]);
  const stands = ({ rev, parent, merge, deleted }: Revision) =>
    Boolean(!parent || merge || deleted || joints.has(rev) || unfolded.has(rev));
  const branches = chains.map((chain, index) =>
    fold(chain, stands).map((group): Place => ({
      revisions: group,
      row: 0,
      lane: 0,
      isWinning: index === 0,
    })),
  );

  const generation = (place: Place) => generationOf(place.revisions[0].rev);
  const rows = branches.flat().sort((one, other) => generation(other) - generation(one));
  rows.forEach((place, row) => (place.row = row));
  const places = new Map(rows.map((place) => [place.revisions[0].rev, place]));
  const edges = rows.flatMap((from) => {
    const { parent, merged } = from.revisions.at(-1)!;
    return [parent, merged].flatMap((rev): Edge[] => {
      const to = places.get(rev ?? '');
      return to ? [{ from, to, isMerge: rev === merged }] : [];
    });
  });
  return { rows, edges, laneCount: assignLanes(branches, places) };
}
