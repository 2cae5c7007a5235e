import type { ComponentChildren } from 'preact';

import { ago, number } from '../core/format';
import type { Paging } from '../core/hooks';
import { Icon } from './icon';

interface Parent {
  children?: ComponentChildren;
}

interface HeadingProps extends Parent {
  title: ComponentChildren;
  about?: ComponentChildren;
  level?: 'h1' | 'h2';
}

/** The children are its actions. */
export const Heading = ({ title, about, level: Level = 'h2', children }: HeadingProps) => (
  <div class="heading">
    <div>
      <Level>{title}</Level>
      {about && <p class="muted">{about}</p>}
    </div>
    {children && <div class="actions">{children}</div>}
  </div>
);

export const BackLink = ({ href, children }: Parent & { href: string }) => (
  <a class="back" href={href}>
    <Icon name="left" />
    {children}
  </a>
);

export const Panel = ({
  title,
  actions,
  children,
}: Parent & { title: string; actions?: ComponentChildren }) => (
  <section class="card panel">
    <header>
      <h3>{title}</h3>
      {actions && <div class="actions">{actions}</div>}
    </header>
    {children}
  </section>
);

export type Tone = 'good' | 'warning' | 'danger' | 'info' | 'plain';

export const Badge = ({ tone = 'plain', children }: Parent & { tone?: Tone }) => (
  <span class={`badge ${tone}`}>{children}</span>
);

/** A box that the keyboard can scroll. */
export const Scroller = ({ label, children }: Parent & { label: string }) => (
  <div class="scroller" role="group" aria-label={label} tabIndex={0}>
    {children}
  </div>
);

export interface Column<Row> {
  name: string;
  /** One of the kinds of cell in tables.css, such as `figure`, or `minor`, which a phone leaves out. */
  class?: string;
  cell(row: Row): ComponentChildren;
}

interface TableProps<Row> {
  label: string;
  columns: (Column<Row> | false)[];
  rows: Row[];
  /** Needed where a row holds a control, so that focus stays with its row. */
  keyOf?(row: Row): string;
}

export function Table<Row>({ label, columns, rows, keyOf }: TableProps<Row>) {
  const shown = columns.filter((column) => column !== false);
  return (
    <Scroller label={label}>
      <table>
        <thead>
          <tr>
            {shown.map((column) => (
              <th class={column.class} scope="col">
                <span>{column.name}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf?.(row)}>
              {shown.map((column) => (
                <td class={column.class}>{column.cell(row)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </Scroller>
  );
}

export function Pager<Start>({ paging, next }: { paging: Paging<Start>; next?: Start }) {
  const isFirst = paging.number === 1;
  if (isFirst && next === undefined) return null;
  // A disabled button would drop the keyboard's focus at the last page.
  return (
    <div class="pager">
      <span class="muted">Page {number(paging.number)}</span>
      <button aria-disabled={isFirst} onClick={paging.back}>
        <Icon name="left" /> Previous
      </button>
      <button aria-disabled={next === undefined} onClick={() => next !== undefined && paging.forward(next)}>
        Next <Icon name="right" />
      </button>
    </div>
  );
}

/** For lists that page by `skip`. */
export const nextSkip = ({ start = 0 }: Paging<number>, shown: number, total: number) =>
  start + shown < total ? start + shown : undefined;

export const Ago = ({ time }: { time: string }) => (
  <time dateTime={time} title={new Date(time).toLocaleString()}>
    {ago(time)}
  </time>
);
