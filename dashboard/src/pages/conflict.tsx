// One conflict. The server finds the differences, suggests a side for each, and puts the result together.
import { useState } from 'preact/hooks';

import { ApiError, call, callExact, hasStatus, path } from '../core/api';
import { revOf } from '../core/documents';
import { count, shortRev } from '../core/format';
import { useAction, useLoad } from '../core/hooks';
import { indented, jsonObject, parseObject, type Json } from '../core/json';
import { databaseLink, documentLink, go, mayDiscard, useUnsaved } from '../core/router';
import { Block, Editor } from '../parts/code';
import { Icon } from '../parts/icon';
import { BackLink, Badge, Heading, Panel, Scroller } from '../parts/layout';
import { Empty, Loaded, Problem } from '../parts/states';
import { toast } from '../parts/toast';
import { TreePanel, useTree } from '../parts/tree';
import { describeFile, type Stub } from './attachments';
import { whyUnmerged, type ConflictSummary } from './conflicts';

/** A conflict may have a hundred thousand values. */
const VALUES_AT_ONCE = 300;

interface Choice {
  field: string;
  take: string;
  changed: string[];
  clash: boolean;
  /** What the merge rule makes of both sides' changes. */
  merged?: Json;
}

/** Takes `merged`, where a revision would take a side. */
const BY_RULE = 'rule';

/** The side to take each field from. */
type Picks = Record<string, string>;

async function readDraft(db: string, id: string, revs: string[], take: Picks, signal?: AbortSignal) {
  const reply = await callExact('POST', path`${db}/_conflicts/${id}/_draft`, { body: { take }, signal });
  if (String(reply.get('revs')!.plain()) !== String(revs))
    throw new ApiError(409, 'conflict', 'The document has changed since it was read.');
  const choices = reply
    .get('fields')!
    .elements.map((each): Choice => ({ ...each.plain<Choice>(), merged: each.get('merged') }));
  return { doc: reply.get('doc')!, choices: new Map(choices.map((choice) => [choice.field, choice])) };
}

const ATTACHMENTS = '_attachments.';

function Value({ json, isFile }: { json?: Json; isFile: boolean }) {
  if (!json) return <em class="muted">not there</em>;
  if (!isFile) return <Block json={json} />;
  const stub = json.plain<Stub>();
  return (
    <span class="code">
      <Icon name="file" /> {describeFile(stub)} <small>{stub.digest}</small>
    </span>
  );
}

interface RowProps {
  difference: Json;
  revs: string[];
  choice?: Choice;
  taken?: string;
  hasRuleColumn: boolean;
  onPick(rev: string): void;
}

function FieldRow({ difference, revs, choice, taken, hasRuleColumn, onPick }: RowProps) {
  const field = difference.get('field')!.string;
  const sides = difference.get('sides')!.members;
  const isFile = field.startsWith(ATTACHMENTS);
  const option = (side: string, name: string, json?: Json) => (
    <td data-side={name}>
      <label class={side === BY_RULE || choice?.changed.includes(side) ? 'side changed' : 'side'}>
        <input
          type="radio"
          name={`field ${field}`}
          aria-label={`Take ${field} from ${name}`}
          checked={taken === side}
          onChange={() => onPick(side)}
        />
        <Value json={json} isFile={isFile} />
      </label>
    </td>
  );
  return (
    <tr>
      <th scope="row">
        <code>{isFile ? field.slice(ATTACHMENTS.length).replaceAll('\\.', '.') : field}</code>{' '}
        {choice?.clash && <Badge tone="warning">Clash</Badge>}
      </th>
      <td class="ancestor" data-side="Ancestor">
        <Value json={difference.get('ancestor')} isFile={isFile} />
      </td>
      {revs.map((rev) => option(rev, shortRev(rev), sides.get(rev)))}
      {hasRuleColumn && (choice?.merged ? option(BY_RULE, 'the rule', choice.merged) : <td />)}
    </tr>
  );
}

interface ComparisonProps {
  conflict: Json;
  choices: Map<string, Choice>;
  picks: Picks;
  onPicks(picks: Picks): void;
}

function Comparison({ conflict, choices, picks, onPicks }: ComparisonProps) {
  const revs = conflict.get('revs')!.plain<string[]>();
  const differences = conflict.get('differences')!.elements;
  const ancestor = revOf(conflict.get('ancestor'));
  const [pages, setPages] = useState(1);
  const shown = differences.slice(0, pages * Math.ceil(VALUES_AT_ONCE / revs.length));
  if (differences.length === 0)
    return (
      <Empty icon="check" title="The sides have the same content">
        Resolve joins their histories.
      </Empty>
    );

  const hasRuleColumn = [...choices.values()].some(({ merged }) => merged);
  const takeAll = (rev: string) =>
    onPicks(Object.fromEntries([...choices.keys()].map((field) => [field, rev])));
  const row = (difference: Json) => {
    const field = difference.get('field')!.string;
    const choice = choices.get(field);
    const taken = Object.hasOwn(picks, field) ? picks[field] : choice?.take;
    const onPick = (rev: string) => onPicks({ ...picks, [field]: rev });
    return <FieldRow key={field} {...{ difference, revs, choice, taken, hasRuleColumn, onPick }} />;
  };
  return (
    <>
      <Scroller label="Differences">
        <table class="comparison">
          <thead>
            <tr>
              <th scope="col">Field</th>
              <th scope="col">
                Ancestor <code>{ancestor ? shortRev(ancestor) : 'unknown'}</code>
              </th>
              {revs.map((rev, index) => (
                <th scope="col" class="side-name">
                  <div>
                    <span>
                      {index === 0 ? 'Winner' : 'Conflict'} <code>{shortRev(rev)}</code>
                    </span>
                    <button
                      class="small"
                      aria-label={`Take all from ${shortRev(rev)}`}
                      onClick={() => takeAll(rev)}
                    >
                      Take all
                    </button>
                  </div>
                </th>
              ))}
              {hasRuleColumn && (
                <th scope="col" class="rule">
                  Merged by the rule
                </th>
              )}
            </tr>{' '}
          </thead>
          <tbody>{shown.map(row)}</tbody>
        </table>
      </Scroller>
      {shown.length < differences.length && (
        <footer>
          <span class="muted">{count(differences.length, 'field')} differ</span>
          <button onClick={() => setPages(pages + 1)}>Show more</button>
        </footer>
      )}
    </>
  );
}

function Resolver({ db, id, conflict, reload }: { db: string; id: string; conflict: Json; reload(): void }) {
  const revs = conflict.get('revs')!.plain<string[]>();
  const [picks, setPicks] = useState<Picks>({});
  const [edited, setEdited] = useState<string>();
  const draft = useLoad((signal) => readDraft(db, id, revs, picks, signal), [db, id, picks]);
  const tree = useTree(db, id);
  const resolving = useAction();
  useUnsaved(edited !== undefined);

  const pick = (changed: Picks) => {
    const isWanted = mayDiscard();
    // A new object even when nothing changes, which puts the radio buttons back.
    setPicks({ ...(isWanted ? changed : picks) });
    if (isWanted) setEdited(undefined);
  };
  const resolve = () =>
    resolving.run(async () => {
      // The draft on show may be a moment behind the picks.
      const doc =
        edited === undefined ? (await readDraft(db, id, revs, picks)).doc : parseObject(edited, 'The result');
      await call('POST', path`${db}/_conflicts/${id}`, { body: jsonObject({ revs, doc }) });
      toast('Conflict resolved');
      go(databaseLink(db, 'conflicts'));
    });

  const error = resolving.error ?? draft.error;
  const hasMoved = hasStatus(error, 409) || hasStatus(error, 404);
  const actions = (
    <button class="primary" aria-busy={resolving.isBusy} onClick={resolve}>
      Resolve
    </button>
  );
  return (
    <div class="stack">
      <Panel title="Pick a side for each field" actions={actions}>
        <Problem
          error={error}
          advice={hasMoved ? 'The sides have changed meanwhile, and nothing was saved.' : undefined}
          retry={hasMoved ? () => mayDiscard() && reload() : draft.error && draft.reload}
        />
        <Comparison
          conflict={conflict}
          choices={draft.value?.choices ?? new Map()}
          picks={picks}
          onPicks={pick}
        />
      </Panel>
      <div class="split">
        <Panel
          title="Result"
          actions={<span class="muted">{edited === undefined ? 'You can edit it' : 'Edited'}</span>}
        >
          {draft.value && (
            <Editor
              label="Result"
              value={edited ?? indented(draft.value.doc)}
              onValue={setEdited}
              onSubmit={resolve}
            />
          )}
        </Panel>
        <TreePanel tree={tree} />
      </div>
    </div>
  );
}

export function Conflict({ db, id }: { db: string; id: string }) {
  const conflict = useLoad((signal) => callExact('GET', path`${db}/_conflicts/${id}`, { signal }), [db, id]);
  const isSettled = conflict.error?.message === 'no_conflict';
  return (
    <>
      <BackLink href={databaseLink(db, 'conflicts')}>All conflicts</BackLink>
      <Heading
        title={<span class="mono">{id}</span>}
        about={!isSettled && conflict.value && whyUnmerged(conflict.value.plain<ConflictSummary>())}
      >
        <a class="button" href={documentLink(db, id)}>
          Open the document
        </a>
      </Heading>
      {isSettled ? (
        <div class="card">
          <Empty icon="check" title="This document has no conflict">
            It may have been resolved or merged meanwhile. Its revision tree shows how.
          </Empty>
        </div>
      ) : (
        <Loaded from={conflict}>
          {(value) => (
            <Resolver
              key={value.get('revs')!.text}
              db={db}
              id={id}
              conflict={value}
              reload={conflict.reload}
            />
          )}
        </Loaded>
      )}
    </>
  );
}
