// Every request to the server.
import { createParser } from 'eventsource-parser';

import { Json, stringify } from './json';

/** The server's root, which a proxy may have put under a path. */
const ROOT = new URL('..', location.href);

export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    reason: string,
  ) {
    super(reason);
  }
}

export const hasStatus = (error: unknown, status: number) =>
  error instanceof ApiError && error.status === status;

/** Browsers take `.` and `..` out of a path however they are escaped, which would aim at something else. */
export const fitsInPath = (name: string) => name !== '' && name !== '.' && name !== '..';

/** A template tag that makes each value one segment: path`${db}/_tree/${id}`. */
export function path(literals: TemplateStringsArray, ...names: string[]) {
  const unfit = names.find((name) => !fitsInPath(name));
  if (unfit !== undefined) throw new Error(`A browser cannot put the name “${unfit}” in an address.`);
  return String.raw(literals, ...names.map(encodeURIComponent));
}

export interface Options {
  /** Values other than strings are sent as JSON. */
  query?: Record<string, unknown>;
  /** A file, or what to send as JSON. */
  body?: unknown;
  signal?: AbortSignal;
}

export function url(target: string, query: Options['query'] = {}) {
  const address = new URL(`./${target}`, ROOT);
  for (const [name, value] of Object.entries(query)) {
    if (value === undefined) continue;
    address.searchParams.set(name, typeof value === 'string' ? value : stringify(value));
  }
  // A page that was opened with a password in its address may not fetch with one.
  address.username = address.password = '';
  return address.href;
}

/** Tells of each 401, which may mean that the session has ended. */
export const refusals = new EventTarget();

async function errorOf(response: Response) {
  const { error, reason } = await response.json().catch(() => ({}));
  const fallback = `The server answered ${response.status} ${response.statusText}.`;
  return new ApiError(response.status, String(error), typeof reason === 'string' ? reason : fallback);
}

async function send(method: string, target: string, { query, body, signal }: Options) {
  const isFile = body instanceof Blob;
  const response = await fetch(url(target, query), {
    method,
    signal,
    cache: 'no-store',
    body: isFile || body === undefined ? body : stringify(body),
    headers: {
      Accept: 'application/json',
      'Content-Type': isFile ? body.type || 'application/octet-stream' : 'application/json',
      // In place of the challenge for which a browser would put up its own dialogue.
      'X-CouchDB-WWW-Authenticate': 'Cookie',
    },
  }).catch((error) => {
    throw signal?.aborted ? error : new ApiError(0, 'unreachable', 'The server did not answer.');
  });
  if (response.status === 401 && target !== '_session') refusals.dispatchEvent(new Event('refused'));
  if (!response.ok) throw await errorOf(response);
  return response;
}

/** For a reply that holds none of users' JSON. */
export async function call<T = unknown>(method: string, target: string, options: Options = {}) {
  return (await (await send(method, target, options)).json()) as T;
}

export async function callExact(method: string, target: string, options: Options = {}) {
  return Json.parse(await (await send(method, target, options)).text());
}

/**
 * Follows a live query until it ends. EventSource would hide a refusal's reason, and cannot send the header
 * that keeps the browser's dialogue away.
 */
export async function follow(target: string, options: Options, onResult: (result: Json) => void) {
  const response = await send('GET', target, {
    ...options,
    query: { ...options.query, feed: 'eventsource' },
  });
  const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
  const parser = createParser({
    onEvent({ event = 'message', data }) {
      if (event === 'message') onResult(Json.parse(data));
      if (event !== 'error') return;
      const { error, reason } = JSON.parse(data);
      throw new ApiError(0, error, reason);
    },
  });
  for (let read = await reader.read(); !read.done; read = await reader.read()) parser.feed(read.value);
}
