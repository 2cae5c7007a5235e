import { call } from '../core/api';
import { PAGE_SIZE } from '../core/documents';
import { POLL_INTERVAL, useLoad, usePaging, useTitle } from '../core/hooks';
import { DialogButton } from '../parts/forms';
import { Icon } from '../parts/icon';
import { Heading, nextSkip, Pager } from '../parts/layout';
import { Empty, Loaded } from '../parts/states';
import { Clients } from './clients';
import { NewReplication } from './new_replication';
import { ReplicationItem, type Replication } from './replication';

/** `jobs` are those that run. Of `docs`, only the others are asked for. */
function useReplications(kind: 'jobs' | 'docs') {
  const paging = usePaging<number>(`sync.${kind}`);
  const query = {
    skip: paging.start,
    limit: PAGE_SIZE,
    states: kind === 'docs' ? 'pending,completed,failed' : undefined,
  };
  const load = async (signal: AbortSignal) => {
    type Reply = Record<typeof kind, Replication[]> & { total_rows: number };
    const reply = await call<Reply>('GET', `_scheduler/${kind}`, { query, signal });
    return { items: reply[kind], next: nextSkip(paging, PAGE_SIZE, reply.total_rows) };
  };
  return { paging, list: useLoad(load, [query], { every: POLL_INTERVAL }) };
}

function List({
  of: { paging, list },
  onChanged,
}: {
  of: ReturnType<typeof useReplications>;
  onChanged(): void;
}) {
  return (
    <div class="card">
      <Loaded from={list}>
        {({ items, next }) => (
          <>
            {items.length > 0 ? (
              <ul class="items">
                {items.map((item) => (
                  <ReplicationItem key={item.doc_id ?? item.id} replication={item} onChanged={onChanged} />
                ))}
              </ul>
            ) : (
              <Empty title="Nothing is running">
                Use New replication to copy a database, here or on another server, once or continuously.
              </Empty>
            )}
            <Pager paging={paging} next={next} />
          </>
        )}
      </Loaded>
    </div>
  );
}

export function Sync() {
  useTitle('Sync');
  const [running, ended] = [useReplications('jobs'), useReplications('docs')];
  const reload = () => [running, ended].forEach(({ list }) => list.reload());
  return (
    <>
      <Heading level="h1" title="Sync" about="The replications that this server runs.">
        <DialogButton
          class="primary"
          dialog={(onClose) => <NewReplication onStarted={reload} onClose={onClose} />}
        >
          <Icon name="plus" /> New replication
        </DialogButton>
      </Heading>
      <List of={running} onChanged={reload} />
      {(ended.paging.number > 1 || Boolean(ended.list.value?.items.length)) && (
        <>
          <Heading title="Not running" />
          <List of={ended} onChanged={reload} />
        </>
      )}
      <Clients />
    </>
  );
}
