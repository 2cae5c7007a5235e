// A saved view, as a live query.
import { useEffect, useState } from 'preact/hooks';

import { ApiError, fitsInPath, follow, path } from '../core/api';
import { DESIGN_PREFIX, isDeleted, PAGE_SIZE, readDocument } from '../core/documents';
import { useIsVisible, useLoad, usePaging, useRemembered, useSettled, type Loading } from '../core/hooks';
import { Json } from '../core/json';
import { databaseLink } from '../core/router';
import { BarChart, type Bar } from '../parts/chart';
import { SearchField, Select } from '../parts/forms';
import { BackLink, Badge, Heading, Pager } from '../parts/layout';
import { Empty, Loaded } from '../parts/states';
import { Builds } from './builds';
import { ViewRows } from './view_rows';
import { viewLink, viewsOf, type ViewSource } from './views';

const RECONNECT_DELAY = 3000;

const GROUPINGS: [string, string][] = [
  ['rows', 'Rows, not reduced'],
  ['0', 'One total'],
  ['1', 'Grouped, level 1'],
  ['2', 'Grouped, level 2'],
  ['3', 'Grouped, level 3'],
  ['exact', 'Grouped by whole key'],
];

function groupingQuery(grouping: string) {
  if (grouping === 'rows') return { reduce: false };
  return grouping === 'exact' ? { group: true } : { group_level: Number(grouping) };
}

/** A browser has six connections to a server, so a tab that is out of sight gives its own back. */
function useLiveRows(target: string, query: Record<string, unknown>): Loading<Json[]> {
  const key = JSON.stringify([target, query]);
  const [state, setState] = useState<{ key?: string; value?: Json[]; error?: Error }>({});
  const [round, setRound] = useState(0);
  const reload = () => setRound((count) => count + 1);
  const isVisible = useIsVisible();

  useEffect(() => {
    if (!isVisible) return;
    const controller = new AbortController();
    let timer: number | undefined;
    const onEnd = (cause: unknown) => {
      if (controller.signal.aborted) return;
      const error =
        cause instanceof ApiError ? cause : new ApiError(0, 'unreachable', 'The connection was lost.');
      setState((old) => ({ key, value: old.key === key ? old.value : undefined, error }));
      if (error.code === 'unreachable') timer = setTimeout(reload, RECONNECT_DELAY);
    };
    const onResult = (result: Json) => setState({ key, value: result.get('rows')!.elements });
    follow(target, { query, signal: controller.signal }, onResult).then(onEnd, onEnd);
    return () => {
      controller.abort();
      clearTimeout(timer);
    };
  }, [key, round, isVisible]);

  return { ...state, isStale: state.key !== key, reload };
}

/** The numbers in a reduction, by name: itself, the members of `_stats`, or the elements of an array. */
function measuresOf(value: Json | undefined) {
  const parts = value ? [['Value', value] as const, ...value.members, ...value.elements.entries()] : [];
  const numbers = parts.filter(([, part]) => part.type === 'number');
  return new Map(
    numbers.map(([name, part]) => [typeof name === 'number' ? `Element ${name}` : name, part.text]),
  );
}

const labelOf = (key: Json): string =>
  key.type === 'array' ? key.elements.map(labelOf).join(' · ') : key.string || key.text;

function Chart({ rows }: { rows: Json[] }) {
  const [chosen, setChosen] = useState('');
  const measures = rows.map((row) => measuresOf(row.get('value')));
  const names = [...new Set(measures.flatMap((measure) => [...measure.keys()]))];
  const name = names.includes(chosen) ? chosen : names[0];
  if (name === undefined) return null;
  const bars = rows.flatMap((row, index): Bar[] => {
    const amount = measures[index]!.get(name);
    return amount === undefined ? [] : [{ label: labelOf(row.get('key')!), amount }];
  });
  return (
    <div class="padded">
      {names.length > 1 && (
        <Select label="Chart" value={name} onValue={setChosen} options={names.map((each) => [each, each])} />
      )}
      <BarChart bars={bars} label="Bar chart of the values in the table below" />
    </div>
  );
}

/** What is not JSON is taken for a string, so that a plain word needs no quotes. */
function keyFrom(text: string) {
  try {
    return Json.parse(text).text;
  } catch {
    return text ? JSON.stringify(text) : undefined;
  }
}

interface ResultsProps {
  db: string;
  design: string;
  target: string;
  query: Record<string, unknown>;
}

function Results({ db, design, target, query }: ResultsProps) {
  const paging = usePaging<number>('view.page', JSON.stringify([target, query]));
  const skip = paging.start ?? 0;
  const live = useLiveRows(target, { ...query, skip, limit: PAGE_SIZE + 1 });
  const show = (found: Json[]) => {
    const rows = found.slice(0, PAGE_SIZE);
    const isGrouped = rows.some((row) => !row.get('id') && row.get('key')?.type !== 'null');
    return (
      <>
        {isGrouped && <Chart rows={rows} />}
        {rows.length > 0 ? (
          <ViewRows db={db} rows={rows} />
        ) : (
          <Empty title="No rows">They appear here as soon as the map function emits for a document.</Empty>
        )}
        <Pager paging={paging} next={found.length > PAGE_SIZE ? skip + PAGE_SIZE : undefined} />
      </>
    );
  };
  return (
    <>
      {(live.isStale || !live.value) && !live.error && <Builds db={db} design={design} />}
      <Loaded from={live}>{show}</Loaded>
    </>
  );
}

function Query({ db, view, needsPartition }: { db: string; view: ViewSource; needsPartition: boolean }) {
  const [grouping, setGrouping] = useRemembered('view.grouping', view.reduce ? '1' : 'rows');
  const [typed, setTyped] = useRemembered('view.partition', '');
  const partition = useSettled(typed);
  const [start, setStart] = useRemembered('view.start', '');
  const query = { ...groupingQuery(view.reduce ? grouping : 'rows'), start_key: keyFrom(useSettled(start)) };
  const scope = needsPartition ? fitsInPath(partition) && path`${db}/_partition/${partition}` : path`${db}`;
  const target = scope && scope + path`/_design/${view.design}/_view/${view.name}`;
  return (
    <div class="card">
      <div class="toolbar">
        {view.reduce && <Select label="Show" value={grouping} onValue={setGrouping} options={GROUPINGS} />}
        {needsPartition && <SearchField label="Partition" value={typed} onValue={setTyped} />}
        <SearchField label="Start at key" value={start} onValue={setStart} />
        <span class="muted last live">
          <Badge tone="good">Live</Badge> Updates as documents change
        </span>
      </div>
      {target ? (
        <Results db={db} design={view.design} target={target} query={query} />
      ) : (
        <Empty icon="search" title="Name a partition">
          This view is queried one partition at a time.
        </Empty>
      )}
    </div>
  );
}

export async function readView(db: string, design: string, name: string, signal: AbortSignal) {
  const doc = await readDocument(db, DESIGN_PREFIX + design, undefined, signal);
  const view = isDeleted(doc) ? undefined : viewsOf(doc).find((each) => each.name === name);
  if (!view) throw new ApiError(404, 'not_found', 'There is no such view.');
  return { doc, view };
}

export function View({
  db,
  design,
  name,
  isPartitioned,
}: {
  db: string;
  design: string;
  name: string;
  isPartitioned: boolean;
}) {
  const saved = useLoad((signal) => readView(db, design, name, signal), [db, design, name]);
  return (
    <>
      <BackLink href={databaseLink(db, 'views')}>All views</BackLink>
      <Heading title={name} about={<code>{DESIGN_PREFIX + design}</code>}>
        <a class="button" href={viewLink(db, { design, name }, 'edit')}>
          Edit the functions
        </a>
      </Heading>
      <Loaded from={saved}>
        {({ doc, view }) => (
          <Query
            db={db}
            view={view}
            needsPartition={isPartitioned && doc.get('options')?.get('partitioned')?.text !== 'false'}
          />
        )}
      </Loaded>
    </>
  );
}
