// What stands in for content: while it loads, when there is none, and when something went wrong.
import type { ComponentChildren } from 'preact';

import { ApiError } from '../core/api';
import type { Loading } from '../core/hooks';
import { Icon, type IconName } from './icon';

const ASK_AN_ADMIN = 'Sign in as someone who may do this, or ask an admin for access.';

const ADVICE: Record<string, string> = {
  unreachable: 'Check that it is running and that you are online.',
  unauthorized: ASK_AN_ADMIN,
  forbidden: ASK_AN_ADMIN,
  not_found: 'Check the name. It may also have been deleted.',
  conflict: 'Someone else changed it first. Copy your changes, reload the page, and apply them again.',
  file_exists: 'Choose another name.',
  compilation_error: 'Mend the function, and try again.',
};

const REASONS: Record<string, string> = {
  missing: 'There is nothing by that name.',
  deleted: 'It was deleted.',
};

interface ProblemProps {
  error?: Error;
  /** In place of the usual advice for this error. */
  advice?: string;
  retry?: () => void;
}

export function Problem({ error, advice, retry }: ProblemProps) {
  if (!error) return null;
  const code = error instanceof ApiError ? error.code : '';
  const text = advice ?? ADVICE[code];
  return (
    <div class="notice danger" role="alert">
      <Icon name="warning" />
      <div>
        <strong>{(code === 'not_found' && REASONS[error.message]) || error.message}</strong>
        {text && <p>{text}</p>}
      </div>
      {retry && (
        <button type="button" onClick={retry}>
          Try again
        </button>
      )}
    </div>
  );
}

export const Notice = ({ children }: { children: ComponentChildren }) => (
  <div class="notice warning">
    <Icon name="warning" />
    <div>{children}</div>
  </div>
);

interface EmptyProps {
  title: string;
  icon?: IconName;
  children: ComponentChildren;
  action?: ComponentChildren;
}

export const Empty = ({ title, icon = 'sprout', children, action }: EmptyProps) => (
  <div class="empty">
    <Icon name={icon} />
    <strong>{title}</strong>
    <p>{children}</p>
    {action}
  </div>
);

export const Waiting = () => (
  <p class="waiting" role="status">
    Loading…
  </p>
);

export function Loaded<T>({ from, children }: { from: Loading<T>; children(value: T): ComponentChildren }) {
  return (
    <>
      <Problem error={from.error} retry={from.reload} />
      {from.value === undefined ? (
        !from.error && <Waiting />
      ) : (
        <div class="loaded" aria-busy={from.isStale}>
          {children(from.value)}
        </div>
      )}
    </>
  );
}
