package org.coppice;

import static org.coppice.Native.bytes;
import static org.coppice.Native.name;
import static org.coppice.Native.text;

import java.io.InputStream;

/**
 * JSON documents that sync with Coppice, CouchDB and PouchDB. Documents, options and results are JSON text,
 * as coppice.h describes them, and null options mean the defaults. Failures are {@link CoppiceException}s.
 */
public final class Database extends Handle {
  private Database(long handle) {
    super(handle);
  }

  public static Database open(String folder, String name) {
    return open(folder, name, null);
  }

  public static Database open(String folder, String name, String options) {
    return new Database(Native.open(bytes(folder), bytes(name), bytes(options)));
  }

  public static Database openInMemory() {
    return new Database(Native.openInMemory());
  }

  /** Deletes it for good. It must still be closed. */
  public void deleteDatabase() {
    Native.deleteDatabase(handle);
  }

  public void compact() {
    Native.compact(handle);
  }

  public String getInfo() {
    return text(Native.info(handle));
  }

  /** Throws "not_found" if there is no such document. */
  public String get(String id) {
    return get(id, null);
  }

  public String get(String id, String options) {
    SpareBytes spare = SpareBytes.ofThread();
    return spare.text(Native.get(handle, name(id), bytes(options), spare.array));
  }

  /** Gives {@code {"id", "rev"}}, or throws "conflict". */
  public String put(String document) {
    return text(Native.put(handle, bytes(document)));
  }

  public String delete(String id, String rev) {
    return text(Native.delete(handle, name(id), bytes(rev)));
  }

  /** Saves an array of documents in one commit, and gives a result for each. */
  public String putMany(String documents) {
    return putMany(documents, null);
  }

  public String putMany(String documents, String options) {
    return text(Native.putMany(handle, bytes(documents), bytes(options)));
  }

  /**
   * Saves what {@code editor} makes of the document, which is null if there is none, and starts again if
   * another write came between. Gives {@code {"id", "rev"}}, or null if the editor did.
   */
  public String update(String id, Editor editor) {
    return Callbacks.orNull(
        Callbacks.rethrowing(Callbacks.editing(editor), edit -> Native.update(handle, name(id), edit)));
  }

  /**
   * Saves all that {@code body} puts, or nothing, and starts again if a document that it read has changed.
   */
  public String transact(Transaction.Body body) {
    return text(Callbacks.rethrowing(
        (none, transaction) -> body.run(new Transaction(transaction)), run -> Native.transact(handle, run)));
  }

  public void purge(String id) {
    Native.purge(handle, name(id));
  }

  /** {@code rev} is null for the winning revision. */
  public InputStream readAttachment(String id, String rev, String name) {
    return new AttachmentReader(Native.readAttachment(handle, name(id), bytes(rev), name(name)));
  }

  public AttachmentWriter writeAttachment(String name, String contentType) {
    return new AttachmentWriter(Native.writeAttachment(handle, name(name), bytes(contentType)));
  }

  public Rows allDocs(String options) {
    return new Rows(Native.allDocs(handle, bytes(options)));
  }

  public Rows localDocs(String options) {
    return new Rows(Native.localDocs(handle, bytes(options)));
  }

  public Rows changes(String options) {
    return new Rows(Native.changes(handle, bytes(options)));
  }

  /** {@code view} is "design/view", or the name of a native view. */
  public Rows query(String view, String options) {
    return new Rows(Native.query(handle, bytes(view), bytes(options)));
  }

  public Rows find(String query) {
    return new Rows(Native.find(handle, bytes(query)));
  }

  public String explain(String query) {
    return text(Native.explain(handle, bytes(query)));
  }

  public String createIndex(String definition) {
    return text(Native.createIndex(handle, bytes(definition)));
  }

  public void deleteIndex(String design, String name) {
    Native.deleteIndex(handle, bytes(design), bytes(name));
  }

  /** The index is kept while {@code version} stays the same. {@code reduce} is a built-in one, or null. */
  public Handle defineView(String name, String version, String reduce, MapFunction map) {
    return new Handle(Native.defineView(
        handle, bytes(name), bytes(version), bytes(reduce), Callbacks.reporting(Callbacks.mapping(map))));
  }

  public void deleteView(String name) {
    Native.deleteView(handle, bytes(name));
  }

  public Handle watchChanges(String options, Listener listener) {
    return new Handle(Native.watchChanges(handle, bytes(options), Callbacks.listener(listener)));
  }

  /** Gives the query's whole result, at once and then whenever it changes. */
  public Handle watchQuery(String view, String options, Listener listener) {
    return new Handle(Native.watchQuery(handle, bytes(view), bytes(options), Callbacks.listener(listener)));
  }

  public Handle watchFind(String query, Listener listener) {
    return new Handle(Native.watchFind(handle, bytes(query), Callbacks.listener(listener)));
  }

  /** A page of the documents in conflict. */
  public String conflicts(String options) {
    return text(Native.conflicts(handle, bytes(options)));
  }

  /** The sides, their common ancestor, and the differences by field. */
  public String conflict(String id) {
    return text(Native.conflict(handle, name(id)));
  }

  public String resolve(String id, String resolution) {
    return text(Native.resolve(handle, name(id), bytes(resolution)));
  }

  /** {@code resolver} gets each conflict, and gives {@code {"pick": REV}}, {@code {"doc": ...}} or null. */
  public Handle resolveWith(Editor resolver) {
    return new Handle(Native.resolveWith(handle, Callbacks.reporting(Callbacks.editing(resolver))));
  }

  public Sync sync(String options) {
    return sync(options, null);
  }

  /** The listener gets each new status. */
  public Sync sync(String options, Listener listener) {
    return new Sync(Native.syncStart(handle, bytes(options), Callbacks.listener(listener)));
  }

  /** Serves the whole data folder to other devices. It needs libcoppice_peer_jni. */
  public Server serve(String options) {
    try {
      return new Server(Native.serve(handle, bytes(options)));
    } catch (UnsatisfiedLinkError absent) {
      throw new UnsupportedOperationException("Serving peers needs libcoppice_peer_jni.", absent);
    }
  }
}
