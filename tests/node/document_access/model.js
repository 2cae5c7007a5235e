// A plain model of access by document: every revision in memory, and the rules as the manual states them.

/** @typedef {{name: string, roles: string[]}} Member */
/** @typedef {{read: string[], write: string[]}} Lists */
/** @typedef {{rev: string, parent?: Revision, deleted: boolean, fields: Record<string, any>, lists: Lists}} Revision */

/** Each runs in the server from its text, and here as it is. */
export const FUNCTIONS = [
  `function (doc) {
    if (doc.broken) throw new Error('broken');
    read('role:' + doc.clinic);
    read(doc.guests);
    write('user:' + doc.owner);
  }`,
  `function (doc) {
    write(['role:' + doc.clinic, 'role:supervisor']);
    if (doc.amount % 3 === 0) read('*');
  }`,
];

/** @param {Member} member @param {string[]} list */
const isIn = (member, list) =>
  ['*', `user:${member.name}`, ...member.roles.map((role) => `role:${role}`)].some((name) =>
    list.includes(name),
  );

/** @param {Member} member @param {Revision} revision */
export const names = (member, { lists }) => isIn(member, [...lists.read, ...lists.write]);

/** @param {Revision} revision @returns {Revision[]} Newest first. */
export const ancestry = (revision) => [revision, ...(revision.parent ? ancestry(revision.parent) : [])];

/** As `_bulk_docs` takes it with `new_edits: false`. @param {string} id @param {Revision} revision */
export const replicated = (id, revision) => ({
  _id: id,
  _revisions: { start: parseInt(revision.rev), ids: ancestry(revision).map(({ rev }) => rev.split('-')[1]) },
  ...(revision.deleted ? { _deleted: true } : {}),
  ...revision.fields,
});

export class Model {
  /** In the order of their last changes. @type {Map<string, Revision[]>} */
  documents = new Map();
  source = FUNCTIONS[0];

  /** @param {string} source */
  setFunction(source) {
    this.source = source;
    for (const revision of [...this.documents.values()].flat()) {
      if (!revision.deleted) revision.lists = this.#run(revision.fields);
      else if (revision.parent) revision.lists = revision.parent.lists;
    }
  }

  /** @param {Record<string, any>} fields @returns {Lists} */
  #run(fields) {
    /** @type {Lists} */
    const lists = { read: [], write: [] };
    const collect = (/** @type {string[]} */ list) => (/** @type {any} */ given) =>
      list.push(...[given].flat());
    try {
      new Function('read', 'write', `return ${this.source}`)(
        collect(lists.read),
        collect(lists.write),
      )(fields);
      return lists;
    } catch {
      return { read: [], write: [] };
    }
  }

  /**
   * A revision that is not stored until it is given to `add`.
   * @param {string} writer @param {string} hash @param {Revision | undefined} parent @param {boolean} deleted @param {Record<string, any>} fields
   * @returns {Revision}
   */
  revise(writer, hash, parent, deleted, fields) {
    const lists = deleted ? (parent?.lists ?? { read: [], write: [`user:${writer}`] }) : this.#run(fields);
    const rev = `${parent ? parseInt(parent.rev) + 1 : 1}-${hash}`;
    return { rev, parent, deleted, fields, lists };
  }

  /** @param {string} id @param {Revision} revision */
  add(id, revision) {
    const revisions = [...(this.documents.get(id) ?? []), revision];
    this.documents.delete(id);
    this.documents.set(id, revisions);
  }

  /** @param {string} id */
  leaves(id) {
    const revisions = this.documents.get(id) ?? [];
    return revisions.filter((revision) => !revisions.some(({ parent }) => parent === revision));
  }

  /** @param {Member} member @param {string} id */
  mayRead(member, id) {
    const live = this.leaves(id).filter(({ deleted }) => !deleted);
    if (live.length > 0) return live.every((leaf) => names(member, leaf));
    return this.leaves(id).some((leaf) => names(member, leaf));
  }

  /** @param {Member} member @param {string} id */
  mayWrite(member, id) {
    const leaves = this.leaves(id);
    const live = leaves.filter(({ deleted }) => !deleted);
    return (live.length > 0 ? live : leaves.slice(-1)).every(({ lists }) => isIn(member, lists.write));
  }

  /** The revisions whose bodies the member may have, oldest first. @param {Member} member @param {string} id */
  visible(member, id) {
    if (!this.mayRead(member, id)) return [];
    const reached = this.leaves(id)
      .filter((leaf) => names(member, leaf))
      .flatMap(ancestry);
    return (this.documents.get(id) ?? []).filter(
      (revision) => reached.includes(revision) && names(member, revision),
    );
  }
}
