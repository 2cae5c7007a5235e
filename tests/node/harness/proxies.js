// Proxies on loopback that stand between a replicator and one server.
import { once } from 'node:events';
import http from 'node:http';
import net from 'node:net';
import tls from 'node:tls';

/** @typedef {{after(hook: () => unknown): void}} Test */
/** @typedef {{url: string, port: number}} Upstream A client of a server on 127.0.0.1. */

/**
 * Listens on a free port, until `close` or the end of `test`.
 * @param {net.Server} server @param {Test | undefined} test @param {string} [prefix]
 */
async function listen(server, test, prefix = '') {
  /** @type {Set<net.Socket>} */
  const sockets = new Set();
  server.on('connection', (socket) => sockets.add(socket.on('close', () => sockets.delete(socket))));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = /** @type {net.AddressInfo} */ (server.address());
  const dropConnections = () => sockets.forEach((socket) => socket.destroy());
  const close = () => {
    server.close();
    dropConnections();
  };
  test?.after(close);
  return {
    port,
    close,
    dropConnections,
    /** The URL of a database behind the proxy, with its credentials. @param {{url: string}} database */
    urlOf(database) {
      const url = new URL(database.url);
      url.port = String(port);
      url.pathname = prefix + url.pathname;
      return url.href;
    },
  };
}

/**
 * Passes bytes on unchanged, counts them, and can delay them. A request is counted when the client speaks first
 * or after the server has, which is exact for HTTP/1.1 without pipelining.
 * @param {Upstream} upstream
 * @param {{test?: Test, delay?: number}} [options] `delay` is in milliseconds, each way.
 */
export async function countingProxy(upstream, { test, delay = 0 } = {}) {
  const counts = { requests: 0, bytesUp: 0, bytesDown: 0 };
  /** @param {() => void} action */
  const later = (action) => (delay > 0 ? setTimeout(action, delay) : action());
  /** @param {net.Socket} from @param {net.Socket} to @param {(bytes: number) => void} count */
  const forward = (from, to, count) => {
    from.on('data', (chunk) => {
      count(chunk.length);
      later(() => to.write(chunk));
    });
    from.on('error', () => {}).on('close', () => later(() => to.end()));
  };
  const server = net.createServer({ noDelay: true }, (client) => {
    const origin = net.connect({ host: '127.0.0.1', port: upstream.port, noDelay: true });
    let clientsTurn = true;
    forward(client, origin, (bytes) => {
      counts.requests += clientsTurn ? 1 : 0;
      counts.bytesUp += bytes;
      clientsTurn = false;
    });
    forward(origin, client, (bytes) => {
      counts.bytesDown += bytes;
      clientsTurn = true;
    });
  });
  return {
    ...(await listen(server, test)),
    /** What has passed since the last call. */
    take() {
      const taken = { ...counts, bytes: counts.bytesUp + counts.bytesDown };
      Object.assign(counts, { requests: 0, bytesUp: 0, bytesDown: 0 });
      return taken;
    },
  };
}

/**
 * Cuts each connection once `link.limit` bytes have passed, both ways together. Nothing passes once `link.bytes`
 * has reached `link.budget`. `link.cutReplyAfter` cuts the next reply alone. A test may change them.
 * @param {Upstream} upstream @param {{test?: Test, limit?: number}} [options]
 */
export async function cuttingProxy(upstream, { test, limit = 200_000 } = {}) {
  const link = { limit, budget: Infinity, cutReplyAfter: Infinity, bytes: 0, cuts: 0 };
  const server = net.createServer({ noDelay: true }, (client) => {
    const origin = net.connect({ host: '127.0.0.1', port: upstream.port, noDelay: true });
    let passed = 0;
    let isCut = false;
    /** @param {net.Socket} from @param {net.Socket} to */
    const forward = (from, to) => {
      from.on('data', (chunk) => {
        if (isCut) return;
        const rooms = [
          link.limit - passed,
          link.budget - link.bytes,
          to === client ? link.cutReplyAfter : Infinity,
        ];
        if (to === client) link.cutReplyAfter = Infinity;
        const part = chunk.subarray(0, Math.max(0, Math.min(...rooms)));
        passed += part.length;
        link.bytes += part.length;
        isCut = part.length < chunk.length;
        link.cuts += isCut ? 1 : 0;
        to.write(part, isCut ? () => [from, to].forEach((socket) => socket.destroy()) : undefined);
      });
      from.on('error', () => {}).on('close', () => to.end());
    };
    forward(client, origin);
    forward(origin, client);
  });
  return { ...(await listen(server, test)), link };
}

/**
 * Puts TLS in front of a server.
 * @param {Upstream} upstream @param {{key: string, cert: string}} identity @param {{test?: Test}} [options]
 */
export function tlsProxy(upstream, identity, { test } = {}) {
  const server = tls.createServer(identity, (client) => {
    const origin = net.connect(upstream.port, '127.0.0.1');
    client
      .on('error', () => {})
      .on('close', () => origin.destroy())
      .pipe(origin);
    origin.on('error', () => client.destroy()).pipe(client);
  });
  return listen(server, test);
}

/**
 * One address for whichever server stands behind it, as when one replaces another. It lists the requests.
 * @param {Upstream} first @param {{test?: Test}} [options]
 */
export async function switchingProxy(first, { test } = {}) {
  const upstream = { url: first.url, port: first.port };
  const proxy = await faultyProxy(upstream, () => {}, { test });
  return {
    ...proxy,
    /** @param {Upstream} next */
    switchTo(next) {
      Object.assign(upstream, { url: next.url, port: next.port });
      proxy.dropConnections();
    },
  };
}

/**
 * @typedef {object} SeenRequest
 * @property {string} method
 * @property {string} path With its query, and without the proxy's prefix.
 * @property {http.IncomingHttpHeaders} headers A rule may change these.
 * @property {Buffer} body
 * @property {number} time
 *
 * @typedef {object} Fault With `status`, the proxy answers by itself. Without, the server is asked.
 * @property {number} [status]
 * @property {http.OutgoingHttpHeaders} [headers]
 * @property {string | object} [body] An object is sent as JSON.
 * @property {number} [cutAfter] Breaks the connection after this many bytes of the server's body.
 */

/**
 * Reads each request whole, records it, and lets `rule` choose a fault.
 * @param {Upstream} upstream
 * @param {(request: SeenRequest) => Fault | undefined | void | Promise<Fault | undefined | void>} rule
 * @param {{test?: Test, prefix?: string}} [options] `prefix` is a path under which the server appears.
 */
export async function faultyProxy(upstream, rule, { test, prefix = '' } = {}) {
  /** @type {SeenRequest[]} */
  const requests = [];

  /** @param {SeenRequest} request @param {http.ServerResponse} reply @param {number} room */
  const pass = ({ method, path, headers, body }, reply, room) => {
    const onward = http.request({ host: '127.0.0.1', port: upstream.port, method, path, headers });
    onward.on('response', (answer) => {
      reply.writeHead(answer.statusCode ?? 502, answer.headers).flushHeaders();
      answer.on('data', (/** @type {Buffer} */ chunk) => {
        if (room < 0) return;
        const part = chunk.subarray(0, Math.min(room, chunk.length));
        room -= chunk.length;
        reply.write(part, room < 0 ? () => reply.destroy() : undefined);
      });
      answer.on('end', () => room >= 0 && reply.end()).on('error', () => reply.destroy());
    });
    reply.on('close', () => reply.writableFinished || onward.destroy());
    onward.on('error', () => reply.destroy()).end(body);
  };

  const server = http.createServer((message, reply) => {
    /** @type {Buffer[]} */
    const chunks = [];
    message.on('data', (chunk) => chunks.push(chunk));
    message.on('end', async () => {
      const { method = '', url = '', headers } = message;
      const request = {
        method,
        path: url.slice(prefix.length),
        headers,
        body: Buffer.concat(chunks),
        time: Date.now(),
      };
      delete headers.expect;
      requests.push(request);
      const fault = url.startsWith(prefix) ? await rule(request) : { status: 404, body: '<h1>Not here</h1>' };
      if (!fault?.status) return pass(request, reply, fault?.cutAfter ?? Infinity);
      const isJson = typeof fault.body === 'object';
      reply.writeHead(fault.status, {
        'content-type': isJson ? 'application/json' : 'text/html',
        ...fault.headers,
      });
      reply.end(isJson ? JSON.stringify(fault.body) : fault.body);
    });
  });
  return { ...(await listen(server, test, prefix)), requests };
}
