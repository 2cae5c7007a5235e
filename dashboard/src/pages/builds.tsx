import { useState } from 'preact/hooks';

import { call, hasStatus, path } from '../core/api';
import { DESIGN_PREFIX } from '../core/documents';
import { number } from '../core/format';
import { useLoad } from '../core/hooks';

const INTERVAL = 500;

interface Build {
  design_document: string;
  changes_done: number;
  total_changes: number;
}

/** The indexes that are being built: all of a database's, or those of one design document. */
export function Builds({ db, design }: { db: string; design?: string }) {
  const [isAllowed, setIsAllowed] = useState(true);
  const load = async (signal: AbortSignal) => {
    try {
      return (await call<{ builds: Build[] }>('GET', path`${db}/_builds`, { signal })).builds;
    } catch (error) {
      // Members may query a view, but not watch it being built.
      if (hasStatus(error, 401) || hasStatus(error, 403)) setIsAllowed(false);
      return [];
    }
  };
  const { value: builds = [] } = useLoad(load, [db], { every: isAllowed ? INTERVAL : 0 });
  const shown = builds.filter(
    (build) => design === undefined || build.design_document === DESIGN_PREFIX + design,
  );
  return (
    <>
      {shown.map(({ design_document: id, changes_done: done, total_changes: total }) => (
        <div class="build" key={id}>
          <span>
            Building <code>{id}</code>
          </span>
          <span class="muted">
            {number(done)} of {number(total)} changes
          </span>
          <progress aria-label={`Building ${id}`} value={done} max={Math.max(total, 1)} />
        </div>
      ))}
    </>
  );
}
