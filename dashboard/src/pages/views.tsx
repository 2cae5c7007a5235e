import { callExact, path } from '../core/api';
import { DESIGN_PREFIX, PAGE_SIZE } from '../core/documents';
import { useLoad, usePaging } from '../core/hooks';
import type { Json } from '../core/json';
import { databaseLink, documentLink } from '../core/router';
import { Icon } from '../parts/icon';
import { Badge, Pager, Table, type Column } from '../parts/layout';
import { Empty, Loaded } from '../parts/states';
import { Builds } from './builds';

export interface ViewSource {
  /** Without `_design/`. */
  design: string;
  name: string;
  map: string;
  reduce: string;
}

/** Mango's indexes, whose `map` is an object, and `lib` are no views. */
export function viewsOf(doc: Json): ViewSource[] {
  const design = doc.get('_id')!.string.slice(DESIGN_PREFIX.length);
  return [...(doc.get('views')?.members ?? [])]
    .filter(([name, view]) => name !== 'lib' && view.get('map')?.type === 'string')
    .map(([name, view]) => ({
      design,
      name,
      map: view.get('map')!.string,
      reduce: view.get('reduce')?.string ?? '',
    }));
}

export const viewLink = (
  db: string,
  { design, name }: Pick<ViewSource, 'design' | 'name'>,
  ...rest: string[]
) => databaseLink(db, 'views', design, name, ...rest);

const columns = (db: string): Column<ViewSource>[] => [
  {
    name: 'View',
    class: 'wide',
    cell: (view) => (
      <a class="name" href={viewLink(db, view)}>
        {view.name}
      </a>
    ),
  },
  {
    name: 'Design document',
    class: 'id',
    cell: ({ design }) => <a href={documentLink(db, DESIGN_PREFIX + design)}>{DESIGN_PREFIX + design}</a>,
  },
  {
    name: 'Reduce',
    class: 'minor tight',
    cell: ({ reduce }) => reduce && <Badge>{reduce.startsWith('_') ? reduce : 'JavaScript'}</Badge>,
  },
];

async function listViews(db: string, skip: number, signal: AbortSignal) {
  const query = { include_docs: true, skip, limit: PAGE_SIZE + 1 };
  const rows = (await callExact('GET', path`${db}/_design_docs`, { query, signal })).get('rows')!.elements;
  const views = rows.slice(0, PAGE_SIZE).flatMap((row) => viewsOf(row.get('doc')!));
  return { views, next: rows.length > PAGE_SIZE ? skip + PAGE_SIZE : undefined };
}

export function Views({ db }: { db: string }) {
  const paging = usePaging<number>('views.page');
  const list = useLoad((signal) => listViews(db, paging.start ?? 0, signal), [db, paging.start]);
  return (
    <div class="card">
      <div class="toolbar">
        <span class="muted">A view is a sorted index of what a function emits for each document.</span>
        <a class="button primary last" href={databaseLink(db, 'new-view')}>
          <Icon name="plus" /> New view
        </a>
      </div>
      <Builds db={db} />
      <Loaded from={list}>
        {({ views, next }) => (
          <>
            {views.length > 0 ? (
              <Table label="Views" columns={columns(db)} rows={views} />
            ) : (
              <Empty title="No views here">
                Start one with New view: its rows show as you type, before it is saved.
              </Empty>
            )}
            <Pager paging={paging} next={next} />
          </>
        )}
      </Loaded>
    </div>
  );
}
