// Writing a view. The map function is tried as it is typed, and nothing is built until it is saved.
import { useState } from 'preact/hooks';

import { callExact, hasStatus, path } from '../core/api';
import { DESIGN_PREFIX, isDeleted, PAGE_SIZE, readDocument, saveDocument } from '../core/documents';
import { count } from '../core/format';
import { useAction, useLoad, usePaging, useSettled } from '../core/hooks';
import { jsonObject, withMembers, type Json } from '../core/json';
import { databaseLink, go, useUnsaved } from '../core/router';
import { Editor } from '../parts/code';
import { ConfirmButton, Select, submitting, TextField } from '../parts/forms';
import { BackLink, Heading, Pager, Panel } from '../parts/layout';
import { Empty, Loaded, Notice, Problem } from '../parts/states';
import { toast } from '../parts/toast';
import { readView } from './view';
import { ViewRows } from './view_rows';
import { viewLink, type ViewSource } from './views';

const TYPING_PAUSE = 500;
const BLANK: ViewSource = {
  design: '',
  name: '',
  map: 'function (doc) {\n  emit(doc._id, 1);\n}',
  reduce: '',
};
const BUILT_IN = [
  '_sum',
  '_count',
  '_stats',
  '_approx_count_distinct',
  '_first',
  '_last',
  '_top_10',
  '_bottom_10',
];
const CUSTOM_REDUCE = 'function (keys, values, rereduce) {\n  return sum(values);\n}';

function TrialResult({ db, trial }: { db: string; trial: Json }) {
  const { examined, failed, failures, next } = trial.plain<{
    examined: number;
    failed: number;
    failures: { id: string; reason: string }[];
    next?: string;
  }>();
  const rows = trial.get('rows')!.elements;
  return (
    <>
      {failures[0] && (
        <Notice>
          It failed for {count(failed, 'document')}, such as <code>{failures[0].id}</code>:{' '}
          {failures[0].reason}
        </Notice>
      )}
      {rows.length > 0 ? (
        <ViewRows db={db} rows={rows} />
      ) : (
        <Empty title="No rows">
          {examined > 0
            ? 'Call emit(key, value) for each row that you want.'
            : 'Add a document to try it on.'}
        </Empty>
      )}
      {examined > 0 && (
        <p class="padded muted">
          From {count(examined, 'document')}
          {next !== undefined && ', taken by id. The saved view covers them all'}.
        </p>
      )}
    </>
  );
}

function Trial({ db, map: typed, doc }: { db: string; map: string; doc?: Json }) {
  const map = useSettled(typed, TYPING_PAUSE);
  const paging = usePaging<string>('trial.page', map);
  const request = { map, limit: PAGE_SIZE, start_id: paging.start };
  const body = jsonObject({ ...request, lib: doc?.get('views')?.get('lib'), options: doc?.get('options') });
  const trial = useLoad((signal) => callExact('POST', path`${db}/_try_map`, { body, signal }), [db, request]);
  return (
    <Panel title="Rows, as you type">
      <Loaded from={trial}>
        {(value) => (
          <>
            <TrialResult db={db} trial={value} />
            <Pager paging={paging} next={value.get('next')?.string} />
          </>
        )}
      </Loaded>
    </Panel>
  );
}

function ReduceField({ value, onValue }: { value: string; onValue(reduce: string): void }) {
  const [isCustom, setIsCustom] = useState(value !== '' && !value.startsWith('_'));
  const names = new Set([...BUILT_IN, ...(value && !isCustom ? [value] : [])]);
  const options: [string, string][] = [...names].map((name) => [name, name]);
  const choose = (choice: string) => {
    setIsCustom(choice === 'custom');
    onValue(choice === 'custom' ? CUSTOM_REDUCE : choice);
  };
  return (
    <>
      <Select
        label="Reduce"
        value={isCustom ? 'custom' : value}
        onValue={choose}
        options={[['', 'None'], ...options, ['custom', 'JavaScript']]}
      />
      {isCustom && <Editor label="Reduce function" value={value} onValue={onValue} />}
    </>
  );
}

/** The design document that a new view goes into, which need not exist yet. */
async function designFor(db: string, { design, name }: ViewSource) {
  const id = DESIGN_PREFIX + design;
  const doc = await readDocument(db, id).catch((error) => {
    if (!hasStatus(error, 404)) throw error;
  });
  if (!doc || isDeleted(doc)) return jsonObject({ _id: id });
  if (doc.get('views')?.get(name))
    throw new Error(`${id} already has a view named ${name}. Choose another name.`);
  return doc;
}

const withView = (doc: Json, name: string, view: Json | undefined) =>
  withMembers(doc, { views: withMembers(doc.get('views'), { [name]: view }) });

/** `doc` is the design document of a view that is already saved. */
function ViewForm({ db, initial, doc }: { db: string; initial: ViewSource; doc?: Json }) {
  const [view, setView] = useState(initial);
  const set = (field: keyof ViewSource) => (value: string) => setView({ ...view, [field]: value });
  const saving = useAction();
  useUnsaved(view.map !== initial.map || view.reduce !== initial.reduce);

  const save = () =>
    saving.run(async () => {
      if (!view.design || !view.name) throw new Error('Name the design document and the view.');
      const design = doc ?? (await designFor(db, view));
      const functions = { map: view.map, reduce: view.reduce || undefined };
      await saveDocument(
        db,
        withView(design, view.name, withMembers(design.get('views')?.get(view.name), functions)),
      );
      toast('View saved');
      go(viewLink(db, view));
    });
  const remove = async () => {
    await saveDocument(db, withView(doc!, view.name, undefined));
    toast('View deleted');
    go(databaseLink(db, 'views'));
  };

  const actions = (
    <>
      {doc && (
        <ConfirmButton title="Delete this view?" verb="Delete" onSubmit={remove}>
          <p>Apps that query it will get an error, and the design document’s other views are built again.</p>
        </ConfirmButton>
      )}
      <button class="primary" form="view" aria-busy={saving.isBusy}>
        Save and build
      </button>
    </>
  );
  return (
    <div class="split even">
      <Panel title="Functions" actions={actions}>
        <Problem error={saving.error} />
        <form id="view" class="padded stack" onSubmit={submitting(save)}>
          {!doc && (
            <div class="pair">
              <TextField
                label="Design document"
                placeholder="reports"
                value={view.design}
                onValue={set('design')}
                required
              />
              <TextField
                label="View name"
                placeholder="by_date"
                value={view.name}
                onValue={set('name')}
                required
              />
            </div>
          )}
          <div class="field">
            <span>Map</span>
            <Editor label="Map function" value={view.map} onValue={set('map')} onSubmit={save} lines={9} />
          </div>
          <ReduceField value={view.reduce} onValue={set('reduce')} />
          <small>Saving builds every view of the design document again, and syncs it to replicas.</small>
        </form>
      </Panel>
      <Trial db={db} map={view.map} doc={doc} />
    </div>
  );
}

export const NewView = ({ db }: { db: string }) => (
  <>
    <BackLink href={databaseLink(db, 'views')}>All views</BackLink>
    <Heading title="New view" />
    <ViewForm db={db} initial={BLANK} />
  </>
);

export function EditView({ db, design, name }: { db: string; design: string; name: string }) {
  const saved = useLoad((signal) => readView(db, design, name, signal), [db, design, name]);
  return (
    <>
      <BackLink href={viewLink(db, { design, name })}>Its rows</BackLink>
      <Heading title={name} about={<code>{DESIGN_PREFIX + design}</code>} />
      <Loaded from={saved}>{({ doc, view }) => <ViewForm db={db} initial={view} doc={doc} />}</Loaded>
    </>
  );
}
