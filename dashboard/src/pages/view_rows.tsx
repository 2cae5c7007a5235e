import type { Json } from '../core/json';
import { documentLink } from '../core/router';
import { Inline } from '../parts/code';
import { Table } from '../parts/layout';

/** A reduction that failed has a `reason` in place of its value. */
const valueOf = (row: Json) => (row.get('error') ? (row.get('reason') ?? row) : (row.get('value') ?? row));

export const ViewRows = ({ db, rows }: { db: string; rows: Json[] }) => (
  <Table
    label="Rows"
    rows={rows}
    columns={[
      { name: 'Key', class: 'half', cell: (row) => <Inline json={row.get('key')!} /> },
      { name: 'Value', class: 'half', cell: (row) => <Inline json={valueOf(row)} /> },
      rows[0]?.get('id') !== undefined && {
        name: 'Document',
        class: 'id',
        cell: (row) => <a href={documentLink(db, row.get('id')!.string)}>{row.get('id')!.string}</a>,
      },
    ]}
  />
);
