// A connection that sends bytes exactly as given, for tests of HTTP itself.
import { once } from 'node:events';
import net from 'node:net';

export class Wire {
  #received = '';
  #ended = false;
  #notify = () => {};

  /** @param {net.Socket} socket */
  constructor(socket) {
    this.socket = socket;
    socket.setNoDelay().setEncoding('latin1');
    socket.on('data', (text) => {
      this.#received += text;
      this.#notify();
    });
    // A reset is one way to end, and "close" follows it.
    socket.on('error', () => {});
    socket.on('close', () => {
      this.#ended = true;
      this.#notify();
    });
  }

  /** @param {{port: number}} server @param {{after(hook: () => unknown): void}} test */
  static async open(server, test) {
    const socket = net.connect(server.port, '127.0.0.1');
    test.after(() => socket.destroy());
    await once(socket, 'connect');
    return new Wire(socket);
  }

  /** Resolves once the system has taken the bytes. @param {string | Uint8Array} bytes */
  send(bytes) {
    return new Promise((resolve) => this.socket.write(bytes, resolve));
  }

  /** @param {() => boolean} ready */
  async #until(ready) {
    while (!ready()) {
      if (this.#ended) throw new Error(`closed after ${JSON.stringify(this.#received.slice(0, 300))}`);
      await new Promise((resolve) => (this.#notify = () => resolve(undefined)));
    }
  }

  /** @param {number} length */
  async #take(length) {
    await this.#until(() => this.#received.length >= length);
    const taken = this.#received.slice(0, length);
    this.#received = this.#received.slice(length);
    return taken;
  }

  /** The next reply's status and headers, whose names are in lower case. */
  async head() {
    await this.#until(() => this.#received.includes('\r\n\r\n'));
    const text = await this.#take(this.#received.indexOf('\r\n\r\n') + 4);
    const [first, ...lines] = text.trimEnd().split('\r\n');
    const headers = Object.fromEntries(
      lines.map((line) => [line.split(':')[0].toLowerCase(), line.slice(line.indexOf(':') + 1).trim()]),
    );
    return { status: Number(/^HTTP\/1\.1 (\d+) /.exec(first)?.[1]), headers };
  }

  /** The next reply, which must be JSON with a Content-Length. */
  async reply() {
    const head = await this.head();
    return { ...head, json: JSON.parse(await this.#take(Number(head.headers['content-length']))) };
  }

  /** All that arrives until the server closes the connection. */
  async rest() {
    await this.#until(() => this.#ended);
    return this.#received;
  }
}
