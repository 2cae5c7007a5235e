import { once } from 'node:events';
import http from 'node:http';

import { ADMIN, Client } from '../node/harness.js';

/** Sends each request to the next node in turn. If that node is down, the client loses its connection. */
export async function startBalancer(nodes) {
  let turn = 0;
  const server = http.createServer((request, response) => {
    const { method, url: path, headers } = request;
    const onward = http.request(nodes[turn++ % nodes.length].origin, { method, path, headers }, (reply) => {
      response.writeHead(reply.statusCode, reply.headers);
      reply.on('error', () => response.destroy()).pipe(response);
    });
    response.on('close', () => onward.destroy());
    request.pipe(onward.on('error', () => response.destroy()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    client: new Client(`http://127.0.0.1:${server.address().port}`).as(ADMIN.name, ADMIN.password),
    close: () => server.close().closeAllConnections(),
  };
}
