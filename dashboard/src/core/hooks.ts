import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';

/** Often enough to feel live, and seldom enough to cost a busy server nothing. */
export const POLL_INTERVAL = 2000;

export interface Loading<T> {
  /** It stays while the same thing is loaded again. */
  value?: T;
  error?: Error;
  /** The value is still that of earlier inputs. */
  isStale: boolean;
  reload(): void;
}

export function useIsVisible() {
  const [isVisible, setIsVisible] = useState(!document.hidden);
  useEffect(() => {
    const update = () => setIsVisible(!document.hidden);
    document.addEventListener('visibilitychange', update);
    return () => document.removeEventListener('visibilitychange', update);
  }, []);
  return isVisible;
}

interface Refreshing {
  /** Milliseconds from each answer to the next request. */
  every?: number;
  /** When these change, the same thing is loaded again. */
  after?: unknown[];
}

/** Loads at first, and whenever `inputs` change. */
export function useLoad<T>(
  load: (signal: AbortSignal) => Promise<T>,
  inputs: unknown[],
  { every = 0, after }: Refreshing = {},
): Loading<T> {
  const key = JSON.stringify(inputs);
  const [state, setState] = useState<{ key?: string; value?: T; error?: Error }>({});
  const [round, setRound] = useState(0);
  const isPolling = useIsVisible() && every > 0;

  useEffect(() => {
    const controller = new AbortController();
    let timer: number | undefined;
    const run = async () => {
      try {
        const value = await load(controller.signal);
        if (!controller.signal.aborted) setState({ key, value });
      } catch (error) {
        if (controller.signal.aborted) return;
        setState((old) => ({ key, value: old.key === key ? old.value : undefined, error: error as Error }));
      }
      if (isPolling && !controller.signal.aborted) timer = setTimeout(run, every);
    };
    run();
    return () => {
      controller.abort();
      clearTimeout(timer);
    };
  }, [key, round, isPolling, JSON.stringify(after)]);

  const isStale = state.key !== key;
  const reload = () => setRound((count) => count + 1);
  return { value: state.value, error: isStale ? undefined : state.error, isStale, reload };
}

/** Runs what a button does, one thing at a time, and keeps its error. */
export function useAction() {
  const [state, setState] = useState<{ isBusy: boolean; error?: Error }>({ isBusy: false });
  const isRunning = useRef(false);
  async function run(action: () => unknown) {
    if (isRunning.current) return;
    isRunning.current = true;
    setState({ isBusy: true });
    try {
      await action();
      setState({ isBusy: false });
    } catch (error) {
      setState({ isBusy: false, error: error as Error });
    }
    isRunning.current = false;
  }
  return { ...state, run };
}

/** `value`, once it has stood still for a pause in typing. */
export function useSettled<T>(value: T, delay = 200) {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), delay);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}

/** State that the browser's Back button, and a reload, bring back. */
export function useRemembered<T>(name: string, initial: T) {
  const [value, setValue] = useState<T>(() => history.state?.[name] ?? initial);
  // Browsers limit how often the history may be written.
  const settled = useSettled(value, 100);
  const page = useRef(location.hash).current;
  useLayoutEffect(() => {
    if (location.hash === page) history.replaceState({ ...history.state, [name]: settled }, '');
  }, [settled]);
  return [value, setValue] as const;
}

export interface Paging<Start> {
  /** `undefined` on the first page. */
  start?: Start;
  number: number;
  forward(next: Start): void;
  back(): void;
}

/** Keeps where each page so far started. Another `search` starts again from the first. */
export function usePaging<Start>(name: string, search = ''): Paging<Start> {
  const [kept, keep] = useRemembered(name, { search, starts: [] as Start[] });
  const starts = kept.search === search ? kept.starts : [];
  return {
    start: starts.at(-1),
    number: starts.length + 1,
    forward: (next) => keep({ search, starts: [...starts, next] }),
    back: () => keep({ search, starts: starts.slice(0, -1) }),
  };
}

export function useTitle(...parts: string[]) {
  const title = [...parts, 'Coppice'].join(' · ');
  useEffect(() => void (document.title = title), [title]);
}
