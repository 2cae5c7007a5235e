// What surrounds the pages of one database.
import { call, path } from '../core/api';
import { count, number, size } from '../core/format';
import { useLoad, useTitle } from '../core/hooks';
import { databaseLink } from '../core/router';
import { Badge, Heading } from '../parts/layout';
import { Problem, Waiting } from '../parts/states';
import { Clients } from './clients';
import { Conflict } from './conflict';
import { Conflicts } from './conflicts';
import { Document, NewDocument } from './document';
import { Documents } from './documents';
import { Rejected } from './rejected';
import { Settings } from './settings';
import { View } from './view';
import { EditView, NewView } from './view_editor';
import { Views } from './views';

export interface DatabaseInfo {
  doc_count: number;
  doc_del_count: number;
  sizes: { file: number };
  props: { partitioned?: boolean };
}

const TABS = {
  documents: 'Documents',
  conflicts: 'Conflicts',
  views: 'Views',
  sync: 'Sync',
  settings: 'Settings',
};
const TAB_OF_PAGE: Record<string, string> = { 'new-document': 'documents', 'new-view': 'views' };
const SUMMARY_INTERVAL = 5000;

async function loadSummary(db: string, signal: AbortSignal) {
  const [info, inbox] = await Promise.all([
    call<DatabaseInfo>('GET', path`${db}`, { signal }),
    // Whoever may not list conflicts hears why in that tab.
    call<{ total_rows: number }>('GET', path`${db}/_conflicts`, { query: { limit: 0 }, signal }).catch(
      () => {},
    ),
  ]);
  return { ...info, conflicts: inbox?.total_rows ?? 0 };
}

function Content({ db, info, segments }: { db: string; info: DatabaseInfo; segments: string[] }) {
  const [page, name, view, mode] = segments;
  const isPartitioned = Boolean(info.props.partitioned);
  switch (page) {
    case 'new-document':
      return <NewDocument db={db} isPartitioned={isPartitioned} />;
    case 'conflicts':
      return name ? <Conflict db={db} id={name} /> : <Conflicts db={db} />;
    case 'new-view':
      return <NewView db={db} />;
    case 'views':
      if (!name || view === undefined) return <Views db={db} />;
      if (mode === 'edit') return <EditView db={db} design={name} name={view} />;
      return <View db={db} design={name} name={view} isPartitioned={isPartitioned} />;
    case 'sync':
      return (
        <>
          <Clients db={db} />
          <Rejected db={db} />
        </>
      );
    case 'settings':
      return <Settings db={db} />;
    default:
      return name ? <Document db={db} id={name} /> : <Documents db={db} />;
  }
}

export function Database({ db, segments }: { db: string; segments: string[] }) {
  const [page = 'documents', name] = segments;
  useTitle(...(name ? [name] : []), db);
  const summary = useLoad((signal) => loadSummary(db, signal), [db], {
    every: SUMMARY_INTERVAL,
    after: segments,
  });
  const info = summary.value;

  return (
    <>
      <Heading level="h1" title={db}>
        {info && (
          <span class="muted">
            {count(info.doc_count, 'document')}
            {info.sizes.file > 0 && ` · ${size(info.sizes.file)}`}
          </span>
        )}
      </Heading>
      <Problem error={summary.error} retry={summary.reload} />
      {!info && !summary.error && <Waiting />}
      {info && (
        <>
          <nav class="tabs" aria-label="Database">
            {Object.entries(TABS).map(([tab, text]) => (
              <a
                href={databaseLink(db, tab)}
                aria-current={tab === (TAB_OF_PAGE[page] ?? page) ? 'page' : undefined}
              >
                {text}
                {tab === 'conflicts' && info.conflicts > 0 && (
                  <Badge tone="warning">{number(info.conflicts)}</Badge>
                )}
              </a>
            ))}
          </nav>
          <Content key={JSON.stringify(segments)} db={db} info={info} segments={segments} />
        </>
      )}
    </>
  );
}
