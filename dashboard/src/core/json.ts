// Users' JSON stays text here, as it does in the server. JSON.parse would round big integers and reorder
// keys that look like numbers, so it reads only the server's own fields.
import { format, parseTree, type Node } from 'jsonc-parser';

/** A value inside valid JSON text. */
export class Json {
  private constructor(
    private readonly source: string,
    private readonly node: Node,
  ) {}

  /** Throws a SyntaxError that says where `text` is not JSON. */
  static parse(text: string) {
    JSON.parse(text);
    return new Json(text, parseTree(text)!);
  }

  get type() {
    return this.node.type;
  }

  get text() {
    return this.source.slice(this.node.offset, this.node.offset + this.node.length);
  }

  /** A string's characters. Anything else has none. */
  get string() {
    return this.type === 'string' ? (this.node.value as string) : '';
  }

  get elements() {
    return this.type === 'array' ? this.node.children!.map((child) => new Json(this.source, child)) : [];
  }

  get members() {
    const properties = this.type === 'object' ? this.node.children! : [];
    return new Map(
      properties.map(({ children }) => [children![0]!.value as string, new Json(this.source, children![1]!)]),
    );
  }

  get(key: string) {
    return this.members.get(key);
  }

  /** As JavaScript's values, for what the server wrote itself. */
  plain<T>() {
    return JSON.parse(this.text) as T;
  }
}

/** Throws unless `text` is a JSON object. `what` names it in the error. */
export function parseObject(text: string, what: string) {
  let json;
  try {
    json = Json.parse(text);
  } catch (error) {
    throw new Error(`${what} is not valid JSON. ${(error as Error).message}`, { cause: error });
  }
  if (json.type !== 'object') throw new Error(`${what} must be a JSON object, in { }.`);
  return json;
}

export const stringify = (value: unknown) => (value instanceof Json ? value.text : JSON.stringify(value));

/** A copy of an object with some members replaced. `undefined` removes one, and Json goes in as it is. */
export function withMembers(object: Json | undefined, changes: Record<string, unknown>) {
  const members = new Map<string, unknown>([...(object?.members ?? []), ...Object.entries(changes)]);
  const texts = [...members]
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => `${JSON.stringify(key)}:${stringify(value)}`);
  return Json.parse(`{${texts.join(',')}}`);
}

export const jsonObject = (members: Record<string, unknown>) => withMembers(undefined, members);

/** Changes only the white space. The library's own applyEdits copies the text once for each edit. */
export function indented({ text }: Json) {
  let result = '';
  let copied = 0;
  for (const edit of format(text, undefined, { tabSize: 2, insertSpaces: true, eol: '\n' })) {
    result += text.slice(copied, edit.offset) + edit.content;
    copied = edit.offset + edit.length;
  }
  return result + text.slice(copied);
}
