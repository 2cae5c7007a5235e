// The revision tree as a picture. The server says which leaf wins and why, and what is a merge.
import { useMemo, useState } from 'preact/hooks';

import { call, path } from '../core/api';
import { count, generationOf, shortRev } from '../core/format';
import { useLoad } from '../core/hooks';
import { Badge, Panel, Scroller } from './layout';
import { Loaded } from './states';
import { layOut, type Edge, type Place, type Revision } from './tree_layout';

export interface Tree {
  winner: string;
  reason: NonNullable<Revision['loses_by']> | 'only_leaf';
  /** The leaves come first, in winning order. */
  revisions: [Revision, ...Revision[]];
}

/** In pixels. */
const ROW = 36;
const LANE = 22;
/** A tree may have thousands of each. */
const LEAVES_AT_ONCE = 8;
const ROWS_AT_ONCE = 30;

export const useTree = (db: string, id: string) =>
  useLoad(async (signal) => call<Tree>('GET', path`${db}/_tree/${id}`, { signal }), [db, id]);

export const isConflict = (revision: Revision) => Boolean(revision.loses_by && !revision.deleted);

const Rev = ({ rev }: { rev: string }) => <code title={rev}>{shortRev(rev)}</code>;

function Reason({ tree: { winner, reason, revisions } }: { tree: Tree }) {
  const rival = revisions[1]?.rev ?? '';
  const causes = {
    only_leaf: <>it is the only leaf.</>,
    deleted: <>it is the only leaf that is not deleted.</>,
    generation: (
      <>
        its branch is longer: {count(generationOf(winner), 'edit')}, against {generationOf(rival)} for{' '}
        <Rev rev={rival} />.
      </>
    ),
    hash: (
      <>
        its hash sorts after that of <Rev rev={rival} />, whose branch is as long. Clocks play no part.
      </>
    ),
  };
  return (
    <p class="reason">
      <Rev rev={winner} /> wins because {causes[reason]}
    </p>
  );
}

const x = ({ lane }: Place) => (lane + 0.5) * LANE;
const y = ({ row }: Place) => (row + 0.5) * ROW;

/** An S from one lane to another, one row high unless `height` says otherwise. */
const bend = (fromX: number, toX: number, top: number, height = ROW) =>
  `V${top}C${fromX} ${top + height / 2} ${toX} ${top + height / 2} ${toX} ${top + height}`;

/** A branch runs down its own lane. The side that a merge took in has its tombstone there, so it runs beside. */
function Line({ edge: { from, to, isMerge } }: { edge: Edge }) {
  const beside = x(to) + (from.lane < to.lane ? -LANE : LANE) / 2;
  const route = isMerge
    ? bend(x(from), beside, y(from), ROW / 2) + bend(beside, x(to), y(to) - ROW / 2, ROW / 2)
    : bend(x(from), x(to), y(to) - ROW);
  const kind = isMerge ? 'merge' : from.isWinning ? 'winning' : '';
  return <path class={`line ${kind}`} d={`M${x(from)} ${y(from)}${route}`} />;
}

function Dot({ place, winner }: { place: Place; winner: string }) {
  const [revision] = place.revisions;
  const tone = isConflict(revision) ? 'conflict' : place.isWinning ? 'winning' : '';
  const shape = () => {
    if (place.revisions.length > 1) return <path class="gap" d="M0-9V9" />;
    if (revision.deleted) return <path class="cross" d="M-4-4l8 8M4-4l-8 8" />;
    if (revision.merge) return <path class="diamond" d="M0-7l7 7-7 7-7-7z" />;
    return <circle class={revision.leaf ? 'leaf' : ''} r={revision.leaf ? 6 : 4} />;
  };
  return (
    <g class={`dot ${tone}`} transform={`translate(${x(place)} ${y(place)})`}>
      {revision.rev === winner && <circle class="halo" r="10.5" />}
      {shape()}
    </g>
  );
}

const Marks = ({ revision, winner }: { revision: Revision; winner: string }) => (
  <>
    <Rev rev={revision.rev} />
    {revision.rev === winner && <Badge tone="good">Winner</Badge>}
    {isConflict(revision) && <Badge tone="warning">Conflict</Badge>}
    {revision.merge && (
      <Badge tone="info">Merge{revision.merged && ` with ${shortRev(revision.merged)}`}</Badge>
    )}
    {revision.deleted && <Badge>Deleted</Badge>}
    {!revision.available && <small>not stored</small>}
  </>
);

interface Selection {
  selected?: string;
  onSelect?(rev: string): void;
}

function Picture({ tree, selected, onSelect }: Selection & { tree: Tree }) {
  const [pages, setPages] = useState(1);
  const [unfolded, setUnfolded] = useState(new Set<string>());
  const leaves = useMemo(() => tree.revisions.filter(({ leaf }) => leaf), [tree]);
  const { rows, edges, laneCount } = useMemo(
    () => layOut(leaves.slice(0, pages * LEAVES_AT_ONCE), tree.revisions, unfolded),
    [tree, pages, unfolded],
  );
  const shown = rows.slice(0, pages * ROWS_AT_ONCE);

  const label = ({ revisions }: Place) => {
    const [revision] = revisions;
    if (revisions.length > 1) {
      const next = revisions.slice(0, ROWS_AT_ONCE / 2).map(({ rev }) => rev);
      return (
        <button onClick={() => setUnfolded(new Set([...unfolded, ...next]))}>
          <small>{count(revisions.length, 'more revision')}…</small>
        </button>
      );
    }
    const marks = <Marks revision={revision} winner={tree.winner} />;
    if (!onSelect || !revision.available) return <div>{marks}</div>;
    return (
      <button aria-pressed={revision.rev === selected} onClick={() => onSelect(revision.rev)}>
        {marks}
      </button>
    );
  };

  return (
    <>
      <Reason tree={tree} />
      <Scroller label="Revisions, newest first">
        <div class="tree" style={{ '--row': `${ROW}px` }}>
          <svg width={(laneCount + 0.3) * LANE} height={shown.length * ROW} aria-hidden="true">
            {edges.map((edge) => edge.from.row < shown.length && <Line edge={edge} />)}
            {shown.map((place) => (
              <Dot place={place} winner={tree.winner} />
            ))}
          </svg>
          <ol>
            {shown.map((place) => (
              <li key={place.revisions[0].rev}>{label(place)}</li>
            ))}
          </ol>
        </div>
      </Scroller>
      {(shown.length < rows.length || pages * LEAVES_AT_ONCE < leaves.length) && (
        <footer>
          <span class="muted">{count(tree.revisions.length, 'revision')} in all</span>
          <button onClick={() => setPages(pages + 1)}>Show more</button>
        </footer>
      )}
    </>
  );
}

export const TreePanel = ({ tree, ...selection }: Selection & { tree: ReturnType<typeof useTree> }) => (
  <Panel title="Revision tree">
    <Loaded from={tree}>{(value) => <Picture tree={value} {...selection} />}</Loaded>
  </Panel>
);
