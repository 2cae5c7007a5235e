import { call, path, url } from '../core/api';
import { PAGE_SIZE } from '../core/documents';
import { count } from '../core/format';
import { useLoad, usePaging } from '../core/hooks';
import { databaseLink } from '../core/router';
import { Ago, Badge, Heading, nextSkip, Pager, Table, type Column } from '../parts/layout';
import { Empty, Loaded } from '../parts/states';

const INTERVAL = 5000;
const KINDS: Record<string, string> = { pouchdb: 'PouchDB', couchdb: 'CouchDB', coppice: 'Coppice' };

interface Client {
  database: string;
  user: string | null;
  kind: string;
  direction: 'pull' | 'push';
  last_sync: string;
  behind: number | null;
  address: string;
  agent: string | null;
}

function standing({ behind }: Client) {
  if (behind === null) return <span class="muted">—</span>;
  return behind === 0 ? (
    <Badge tone="good">Up to date</Badge>
  ) : (
    <Badge tone="warning">{count(behind, 'change')}</Badge>
  );
}

const columns = (db?: string): (Column<Client> | false)[] => [
  {
    name: 'Client',
    class: 'wide',
    cell: ({ user, kind, direction, address, agent }) => (
      <>
        <span class="name">{user ?? 'Anonymous'}</span>
        <small title={agent ?? undefined}>
          {KINDS[kind] ?? 'Another client'} {direction === 'pull' ? 'pulling' : 'pushing'} · {address}
        </small>
      </>
    ),
  },
  db === undefined && {
    name: 'Database',
    class: 'id',
    cell: ({ database }) => <a href={databaseLink(database, 'sync')}>{database}</a>,
  },
  { name: 'Last sync', class: 'tight', cell: (client) => <Ago time={client.last_sync} /> },
  { name: 'Behind', class: 'figure', cell: standing },
];

/** Those of one database, or of all. */
export function Clients({ db }: { db?: string }) {
  const paging = usePaging<number>('clients.page');
  const query = { skip: paging.start, limit: PAGE_SIZE };
  const load = async (signal: AbortSignal) =>
    call<{ total_rows: number; rows: Client[] }>('GET', db ? path`${db}/_clients` : '_clients', {
      query,
      signal,
    });
  const clients = useLoad(load, [db, query], { every: INTERVAL });
  return (
    <>
      <Heading title="Clients" about="Who synced when, and how many changes each has yet to pull." />
      <div class="card">
        <Loaded from={clients}>
          {({ rows, total_rows: total }) => (
            <>
              {rows.length > 0 ? (
                <Table label="Clients" columns={columns(db)} rows={rows} />
              ) : (
                <Empty title="No client has synced yet">
                  Point PouchDB, CouchDB or Coppice at{' '}
                  <code>{db ? url(path`${db}`) : `${url('')}DATABASE`}</code>.
                </Empty>
              )}
              <Pager paging={paging} next={nextSkip(paging, PAGE_SIZE, total)} />
            </>
          )}
        </Loaded>
      </div>
    </>
  );
}
