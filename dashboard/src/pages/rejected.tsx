// The revisions that members pushed and the database refused.
import { call, callExact, path } from '../core/api';
import { PAGE_SIZE } from '../core/documents';
import { shortRev } from '../core/format';
import { useLoad, usePaging } from '../core/hooks';
import { indented } from '../core/json';
import { Editor } from '../parts/code';
import { ConfirmButton, Dialog, DialogButton } from '../parts/forms';
import { Ago, Heading, Pager, Table, type Column } from '../parts/layout';
import { Empty, Loaded } from '../parts/states';
import { toast } from '../parts/toast';

interface Row {
  key: string;
  user: string | null;
  id: string;
  rev: string;
  reason: string;
  time: string;
}

interface RowProps {
  db: string;
  row: Row;
  onChanged(): void;
}

function Review({ db, row, onChanged, onClose }: RowProps & { onClose(): void }) {
  const kept = useLoad(
    (signal) => callExact('GET', path`${db}/_rejected/${row.key}`, { signal }),
    [db, row.key],
  );
  const accept = async () => {
    type Replayed = { results: { error?: string; reason?: string }[] };
    const { results } = await call<Replayed>('POST', path`${db}/_rejected`, { body: { keys: [row.key] } });
    const failure = results.find(({ error }) => error);
    if (failure) throw new Error(`It was refused again: ${failure.reason}`);
    toast(`Stored ${row.id}`);
    onChanged();
  };
  return (
    <Dialog title={row.id} verb="Accept" onSubmit={accept} onClose={onClose}>
      <p>Accepting stores this revision with your rights, in place of those of {row.user ?? 'its sender'}.</p>
      <Loaded from={kept}>
        {(reply) => <Editor label="Refused revision" value={indented(reply.get('doc')!)} />}
      </Loaded>
    </Dialog>
  );
}

function Actions({ db, row, onChanged }: RowProps) {
  const discard = async () => {
    await call('DELETE', path`${db}/_rejected/${row.key}`);
    toast(`Discarded ${row.id}`);
    onChanged();
  };
  return (
    <div class="actions">
      <DialogButton
        label={`Review ${row.id}`}
        dialog={(onClose) => <Review {...{ db, row, onChanged, onClose }} />}
      >
        Review
      </DialogButton>
      <ConfirmButton
        title="Discard this revision?"
        verb="Discard"
        label={`Discard ${row.id}`}
        onSubmit={discard}
      >
        <p>The only copy left will be on the device that sent it.</p>
      </ConfirmButton>
    </div>
  );
}

const columns = (db: string, onChanged: () => void): Column<Row>[] => [
  {
    name: 'Document',
    class: 'id',
    cell: ({ id, rev }) => (
      <>
        <code>{id}</code>
        <small>{shortRev(rev)}</small>
      </>
    ),
  },
  {
    name: 'Why',
    class: 'wide',
    cell: ({ reason, user, time }) => (
      <>
        {reason}
        <small>
          From {user ?? 'an anonymous client'}, <Ago time={time} />
        </small>
      </>
    ),
  },
  { name: 'Actions', class: 'end', cell: (row) => <Actions {...{ db, row, onChanged }} /> },
];

export function Rejected({ db }: { db: string }) {
  const paging = usePaging<string>('rejected.page');
  const query = { after: paging.start, limit: PAGE_SIZE };
  const list = useLoad(
    (signal) => call<{ rows: Row[]; next: string | null }>('GET', path`${db}/_rejected`, { query, signal }),
    [db, query],
  );
  return (
    <>
      <Heading
        title="Refused documents"
        about="What members pushed, and validation or access rules turned away."
      />
      <div class="card">
        <Loaded from={list}>
          {({ rows, next }) => (
            <>
              {rows.length > 0 ? (
                <Table
                  label="Refused documents"
                  columns={columns(db, list.reload)}
                  rows={rows}
                  keyOf={({ key }) => key}
                />
              ) : (
                <Empty icon="check" title="Nothing was refused">
                  A refused edit waits here, so that you can accept or discard it.
                </Empty>
              )}
              <Pager paging={paging} next={next ?? undefined} />
            </>
          )}
        </Loaded>
      </div>
    </>
  );
}
