// One replication in the list.
import type { ComponentChildren } from 'preact';
import { useMemo, useRef } from 'preact/hooks';

import { call, path } from '../core/api';
import { deleteDocument, readDocument } from '../core/documents';
import { count, number, shortRev } from '../core/format';
import { useAction } from '../core/hooks';
import { ConfirmButton } from '../parts/forms';
import { Icon } from '../parts/icon';
import { Ago, Badge, Table, type Tone } from '../parts/layout';
import { Problem } from '../parts/states';
import { toast } from '../parts/toast';

interface Refusal {
  id: string;
  rev?: string;
  reason: string;
}

/** A job that is failing has `error` alone. */
interface Info {
  error?: string;
  revisions_checked?: number;
  docs_written?: number;

  changes_pending?: number | null;
  refused?: Refusal[];
  refused_unlisted?: number;
}

/** An entry of `/_scheduler/jobs`, which has a `history`, or of `/_scheduler/docs`, which has a `state`. */
export interface Replication {
  id: string | null;
  database: string | null;
  doc_id: string | null;
  source: string | null;
  target: string | null;
  info: Info | null;
  history?: { timestamp: string; type: string; reason?: string }[];
  state?: string;
  last_updated?: string;
}

const MOST_REFUSALS_SHOWN = 100;

function stateOf({ state, info }: Replication): [string, Tone] {
  if (state === 'completed') return ['Completed', 'plain'];
  if (state === 'failed') return ['Failed', 'danger'];
  if (state === 'pending') return ['Waiting', 'plain'];
  if (info?.error) return ['Retrying', 'danger'];
  return info?.changes_pending === 0 ? ['Up to date', 'good'] : ['Copying', 'info'];
}

/** Documents a second, between the last two answers. */
function useRate(info: Info | null) {
  const last = useRef<{ written: number; time: number }>();
  return useMemo(() => {
    const before = last.current;
    last.current =
      info?.docs_written === undefined ? undefined : { written: info.docs_written, time: performance.now() };
    if (!before || !last.current) return undefined;
    return Math.max(0, (1000 * (last.current.written - before.written)) / (last.current.time - before.time));
  }, [info]);
}

const Figure = ({ name, children }: { name: string; children: ComponentChildren }) => (
  <div>
    <dt>{name}</dt>
    <dd>{children ?? '—'}</dd>
  </div>
);

const known = (value?: number | null) => (typeof value === 'number' ? number(value) : undefined);

/** The list outlasts a restart, and a retry shortens it. The count of failures does neither. */
const refusedCount = (info: Info | null) => (info?.refused?.length ?? 0) + (info?.refused_unlisted ?? 0);

function Figures({ replication: { info, history, last_updated: ended } }: { replication: Replication }) {
  const rate = useRate(info);
  if (!info || info.error) return null;
  const [checked, pending] = [info.revisions_checked ?? 0, info.changes_pending ?? 0];
  return (
    <>
      {pending > 0 && <progress aria-label="Progress" value={checked} max={checked + pending} />}
      <dl class="figures">
        <Figure name="Copied">{known(info.docs_written)}</Figure>
        {history && (
          <Figure name="Rate">{rate === undefined ? undefined : `${number(Math.ceil(rate))}/s`}</Figure>
        )}
        {history && <Figure name="Backlog">{known(info.changes_pending)}</Figure>}
        <Figure name="Refused">{number(refusedCount(info))}</Figure>
        {ended && (
          <Figure name="Ended">
            <Ago time={ended} />
          </Figure>
        )}
      </dl>
    </>
  );
}

function LastError({ replication: { info, history, state } }: { replication: Replication }) {
  const crash = history?.find(({ type }) => type === 'crashed');
  if (info?.error) {
    const next = state === 'failed' ? 'Remove it, and start another.' : 'It tries again by itself.';
    return (
      <Problem error={new Error(info.error)} advice={`Check both addresses and their passwords. ${next}`} />
    );
  }
  if (!crash) return null;
  return (
    <small>
      Last error, <Ago time={crash.timestamp} />: {crash.reason}
    </small>
  );
}

function Refusals({ replication: { id, info, history } }: { replication: Replication }) {
  const retrying = useAction();
  const refused = info?.refused ?? [];
  if (refused.length === 0) return null;
  const retry = async () => {
    await call('POST', path`_scheduler/jobs/${id!}/_retry`);
    toast('Sending them again');
  };
  return (
    <details>
      <summary>{count(refusedCount(info), 'refused document')}</summary>
      <Table
        label="Refused documents"
        rows={refused.slice(0, MOST_REFUSALS_SHOWN)}
        columns={[
          { name: 'Document', class: 'id', cell: (row) => <code>{row.id}</code> },
          { name: 'Why', class: 'wide', cell: (row) => row.reason },
          { name: 'Revision', class: 'minor tight', cell: (row) => <code>{shortRev(row.rev ?? '')}</code> },
        ]}
      />
      {refused.length > MOST_REFUSALS_SHOWN && <small>These are the first {MOST_REFUSALS_SHOWN}.</small>}
      <Problem error={retrying.error} />
      {history && <button onClick={() => retrying.run(retry)}>Send them again</button>}
    </details>
  );
}

async function stop({ id, database, doc_id: docId }: Replication) {
  if (database && docId) await deleteDocument(database, await readDocument(database, docId));
  else await call('POST', '_replicate', { body: { replication_id: id, cancel: true } });
}

export function ReplicationItem({ replication, onChanged }: { replication: Replication; onChanged(): void }) {
  const { source, target, state } = replication;
  const [text, tone] = stateOf(replication);
  const verb = state === 'completed' || state === 'failed' ? 'Remove' : 'Stop';
  return (
    <li class="replication">
      <div class="ends">
        <Badge tone={tone}>{text}</Badge>
        <p class="grow mono">
          {source} <Icon name="arrow" /> <span class="unseen">to</span> {target}
        </p>
        <ConfirmButton
          title={`${verb} this replication?`}
          verb={verb}
          label={`${verb} ${source} to ${target}`}
          onSubmit={() => stop(replication).then(onChanged)}
        >
          <p>What it has copied stays. If you start the same one again, it goes on from where it was.</p>
        </ConfirmButton>
      </div>
      <Figures replication={replication} />
      <LastError replication={replication} />
      <Refusals replication={replication} />
    </li>
  );
}
