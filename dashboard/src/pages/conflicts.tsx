import { call, path } from '../core/api';
import { PAGE_SIZE } from '../core/documents';
import { useLoad, usePaging } from '../core/hooks';
import { databaseLink } from '../core/router';
import { Pager, Table, type Column } from '../parts/layout';
import { Empty, Loaded } from '../parts/states';

export interface ConflictSummary {
  id: string;
  revs: string[];
  reason: string;
  fields?: string[];
  message?: string;
}

export function whyUnmerged({ reason, fields = [], message }: ConflictSummary) {
  const reasons: Record<string, string> = {
    no_rule: 'No merge rule covers this document.',
    clash: `Both sides changed ${fields.join(', ')}, and the merge rule does not choose.`,
    missing_base: 'The merge needs an ancestor that is not stored here. A sync may bring it.',
    missing_history: 'Part of the history has not arrived, or is no longer kept.',
    refused: `The merged document was refused: ${message}`,
    pending: 'It is about to be merged.',
  };
  return reasons[reason] ?? reason;
}

const columns = (db: string): Column<ConflictSummary>[] => [
  { name: 'Document', class: 'id', cell: ({ id }) => <a href={databaseLink(db, 'conflicts', id)}>{id}</a> },
  { name: 'Why it is not merged', class: 'wide', cell: whyUnmerged },
  { name: 'Sides', class: 'figure minor', cell: ({ revs }) => revs.length },
];

export function Conflicts({ db }: { db: string }) {
  const paging = usePaging<string>('conflicts.page');
  const query = { limit: PAGE_SIZE, start_key: paging.start && JSON.stringify(paging.start) };
  const inbox = useLoad(
    (signal) =>
      call<{ rows: ConflictSummary[]; next?: string }>('GET', path`${db}/_conflicts`, { query, signal }),
    [db, query],
  );
  return (
    <div class="card">
      <Loaded from={inbox}>
        {({ rows, next }) => (
          <>
            {rows.length > 0 ? (
              <Table label="Conflicts" columns={columns(db)} rows={rows} />
            ) : (
              <Empty icon="check" title={paging.number > 1 ? 'No more conflicts' : 'No conflicts'}>
                Nothing to do. When two replicas edit one document and no merge rule settles it, it waits
                here.
              </Empty>
            )}
            <Pager paging={paging} next={next} />
          </>
        )}
      </Loaded>
    </div>
  );
}
