import { useState } from 'preact/hooks';

import { call, hasStatus, path } from '../core/api';
import { PAGE_SIZE, prefixRange } from '../core/documents';
import { count, number, size } from '../core/format';
import { useLoad, usePaging, useRemembered, useSettled, useTitle } from '../core/hooks';
import { databaseLink, go } from '../core/router';
import { useIsServerAdmin } from '../core/session';
import { Checkbox, Dialog, DialogButton, SearchField, submitting, TextField } from '../parts/forms';
import { Icon } from '../parts/icon';
import { Badge, Heading, Pager, Table, type Column } from '../parts/layout';
import { Empty, Loaded } from '../parts/states';
import type { DatabaseInfo } from './database';

interface Row {
  key: string;
  /** Missing for one that the user may not open. */
  info?: DatabaseInfo;
  conflict_count?: number;
}

function NewDatabase({ onClose }: { onClose(): void }) {
  const [name, setName] = useState('');
  const [partitioned, setPartitioned] = useState(false);
  const create = async () => {
    await call('PUT', path`${name}`, { query: { partitioned } });
    go(databaseLink(name));
  };
  return (
    <Dialog title="New database" verb="Create" onSubmit={create} onClose={onClose}>
      <TextField
        label="Name"
        hint="A lower-case letter, then any of a-z 0-9 _ $ ( ) + - /"
        value={name}
        onValue={setName}
        required
      />
      <Checkbox label="Partitioned: ids are partition:key" value={partitioned} onValue={setPartitioned} />
    </Dialog>
  );
}

function OpenByName() {
  const [name, setName] = useState('');
  return (
    <form class="card padded stack narrow" onSubmit={submitting(() => go(databaseLink(name)))}>
      <p>Only server admins may list the databases. Open one of yours by its name.</p>
      <TextField label="Database" value={name} onValue={setName} required />
      <div>
        <button class="primary">Open</button>
      </div>
    </form>
  );
}

const COLUMNS: Column<Row>[] = [
  {
    name: 'Name',
    class: 'wide',
    cell: ({ key, info }) => (
      <>
        <a class="name" href={databaseLink(key)}>
          {key}
        </a>{' '}
        {key.startsWith('_') && <Badge>System</Badge>}
        {info?.props.partitioned && <Badge>Partitioned</Badge>}
      </>
    ),
  },
  {
    name: 'Conflicts',
    class: 'figure',
    cell: ({ key, conflict_count: conflicts }) =>
      conflicts ? (
        <a class="badge warning" href={databaseLink(key, 'conflicts')} title={count(conflicts, 'conflict')}>
          {number(conflicts)}
        </a>
      ) : (
        <span class="muted">{conflicts}</span>
      ),
  },
  { name: 'Documents', class: 'figure', cell: ({ info }) => info && number(info.doc_count) },
  { name: 'Deleted', class: 'figure minor', cell: ({ info }) => info && number(info.doc_del_count) },
  { name: 'Size', class: 'figure', cell: ({ info }) => info && size(info.sizes.file) },
];

export function Databases() {
  useTitle('Databases');
  const isAdmin = useIsServerAdmin();
  const [typed, setTyped] = useRemembered('databases.prefix', '');
  const prefix = useSettled(typed);
  const paging = usePaging<string>('databases.page', prefix);
  const query = { ...prefixRange(prefix, paging.start), limit: PAGE_SIZE + 1, conflicts: true };
  const list = useLoad((signal) => call<Row[]>('GET', '_dbs_info', { query, signal }), [query]);

  const table = (rows: Row[]) => (
    <>
      {rows.length > 0 && <Table label="Databases" columns={COLUMNS} rows={rows.slice(0, PAGE_SIZE)} />}
      {rows.length === 0 && (
        <Empty icon="search" title="No database matches">
          Names are matched from their start, in lower case.
        </Empty>
      )}
      {!prefix && rows.every(({ key }) => key.startsWith('_')) && (
        <Empty title="No databases of your own yet">
          Make one with New database, or copy one from another server under Sync.
        </Empty>
      )}
      <Pager paging={paging} next={rows[PAGE_SIZE]?.key} />
    </>
  );

  return (
    <>
      <Heading level="h1" title="Databases">
        {isAdmin && (
          <DialogButton class="primary" dialog={(onClose) => <NewDatabase onClose={onClose} />}>
            <Icon name="plus" /> New database
          </DialogButton>
        )}
      </Heading>
      {!isAdmin && hasStatus(list.error, 401) ? (
        <OpenByName />
      ) : (
        <div class="card">
          <div class="toolbar">
            <SearchField label="Name starts with" value={typed} onValue={setTyped} />
          </div>
          <Loaded from={list}>{table}</Loaded>
        </div>
      )}
    </>
  );
}
