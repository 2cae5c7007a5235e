// The ingredients of random requests. Small pools make requests meet each other's documents.
export const IDS = ['a', 'b', 'c', 'd', 'B', 'a/b', 'é x'];
const BAD_IDS = ['_x', '_design', '_local', '_design/', ''];
export const FIELDS = ['n', 's', 'tags', 'o.x'];
export const ATTACHMENT_NAMES = ['f', 'g.bin', 'dir/h'];
// CouchDB's digests of the types that it compresses are not those of their bytes.
const ATTACHMENT_TYPES = ['application/octet-stream', 'image/png'];
const SCALARS = [null, true, false, -1, 0, 1, 2, 2.5, 10, '', 'a', 'A', 'aa', 'b', 'é', '10'];

/** Builds values for one episode, from its seed and from what its database holds. */
export class Values {
  /** How many bad values have been handed out. */
  faults = 0;
  #stamp = 0;

  constructor(random, pair) {
    this.random = random;
    this.pair = pair;
    this.pick = (...choices) => random.pick(choices);
  }

  /** `good`, but now and then one of `bad`. */
  mostly(good, ...bad) {
    if (this.random.chance(0.96)) return good;
    this.faults++;
    return this.random.pick(bad);
  }

  /** Up to `most` entries of a table of name → function that makes the value. */
  options(table, most = 3) {
    const chosen = this.random.several(0, most, () => this.random.pick(Object.entries(table)));
    return Object.fromEntries(chosen.map(([name, make]) => [name, make()]));
  }

  /** Each name as a boolean option, for `options`. */
  flags(...names) {
    return Object.fromEntries(
      names.map((name) => [name, () => this.mostly(this.random.chance(0.7), 'maybe')]),
    );
  }

  count() {
    return this.mostly(this.random.below(5), -1, 'many', 1.5);
  }

  list(make, most = 4) {
    return this.random.several(0, most, make);
  }

  scalar() {
    return this.random.pick(SCALARS);
  }

  json() {
    if (this.random.chance(0.75)) return this.scalar();
    return this.random.chance(0.7) ? this.list(() => this.scalar(), 2) : { x: this.scalar() };
  }

  plainId() {
    return this.random.chance(0.9) ? this.random.pick(IDS) : 'absent';
  }

  id() {
    return this.mostly(this.plainId(), ...BAD_IDS);
  }

  documentPath(id) {
    return `/${encodeURIComponent(id || '_empty')}`;
  }

  /** Usually a leaf of the document; else an older revision, an unknown one or a malformed one. */
  rev(id) {
    const { leaves = [], seen = [] } = this.pair.documents.get(id) ?? {};
    const pool = this.random.chance(0.8) ? leaves : seen;
    return this.mostly(
      pool.length ? this.random.pick(pool) : `1-${this.hash()}`,
      `3-${this.hash()}`,
      'junk',
      'x-1',
    );
  }

  /** What a client that means to edit would send: mostly the right revision, or none for a new document. */
  parent(id) {
    const exists = this.pair.documents.get(id)?.live;
    return this.random.chance(exists ? 0.9 : 0.1) ? this.rev(id) : undefined;
  }

  /** Ranks above or below every generated hash, so that both servers pick the same winner. */
  hash() {
    return this.pick('0', 'f').repeat(24) + this.random.hex().slice(24);
  }

  /** Differs from every other, so that two edits never share a revision. */
  stamp() {
    return ++this.#stamp;
  }

  fields() {
    const table = {
      n: () => (this.random.chance(0.8) ? this.random.below(5) : this.json()),
      s: () => this.scalar(),
      tags: () => this.list(() => this.scalar(), 3),
      o: () => (this.random.chance(0.8) ? { x: this.json() } : this.json()),
    };
    const refused = this.mostly({}, { refuse: 'forbidden' }, { refuse: 'unauthorized' });
    return { ...this.options(table, 6), ...refused, stamp: this.stamp() };
  }

  attachment() {
    return { type: this.random.pick(ATTACHMENT_TYPES), text: `contents number ${this.stamp()}` };
  }

  inlineAttachments() {
    const { type, text } = this.attachment();
    const whole = { content_type: type, data: btoa(text) };
    return { [this.mostly(this.random.pick(ATTACHMENT_NAMES), '_f')]: this.mostly(whole, { stub: true }) };
  }

  /** The body of an ordinary write. */
  edit(id) {
    return {
      ...this.fields(),
      _rev: this.parent(id),
      ...(this.random.chance(0.15) && { _deleted: this.random.chance(0.8) }),
      ...(this.random.chance(0.2) && { _attachments: this.inlineAttachments() }),
      ...this.mostly(
        {},
        { _unknown: 1 },
        { _rev: 7 },
        { _attachments: [] },
        { _conflicts: [] },
        { _revisions: 1 },
      ),
    };
  }

  /** A revision as a replicator sends it: one or two new ones on top of a known one, or on nothing. */
  replicated(id) {
    const seen = this.pair.documents.get(id)?.seen ?? [];
    const [generation, base] =
      seen.length && this.random.chance(0.8) ? this.random.pick(seen).split('-') : [0];
    const added = this.random.several(1, 2, () => this.hash());
    const start = Number(generation) + added.length;
    return {
      _id: id,
      _rev: `${start}-${added[0]}`,
      _revisions: { start, ids: base ? [...added, base] : added },
      ...this.fields(),
      ...(this.random.chance(0.25) && { _deleted: true }),
    };
  }
}
