package org.coppice;

import java.nio.charset.StandardCharsets;

/** The functions of coppice.h. Text is UTF-8, and a failure is a CoppiceException. */
final class Native {
  static {
    // An app that serves peers ships the first in place of the second.
    try {
      System.loadLibrary("coppice_peer_jni");
    } catch (UnsatisfiedLinkError absent) {
      System.loadLibrary("coppice_jni");
    }
  }

  private Native() {}

  /** It must not throw. {@code pointer} is the output or the transaction, if there is one. */
  interface Callback {
    boolean call(byte[] json, long pointer);
  }

  static String text(byte[] bytes) {
    return bytes == null ? null : new String(bytes, StandardCharsets.UTF_8);
  }

  /** For what C ends with a NUL, and so would cut short at one. */
  static byte[] bytes(String text) {
    if (text != null && text.indexOf(0) >= 0) throw badText("a raw NUL");
    return name(text);
  }

  /** For ids and the names of attachments. */
  static byte[] name(String text) {
    if (text == null) return null;
    byte[] bytes = text.getBytes(StandardCharsets.UTF_8);
    // Encoding turns half a surrogate pair into a question mark, without a word.
    if (!text.equals(text(bytes))) throw badText("half a surrogate pair");
    return bytes;
  }

  private static CoppiceException badText(String fault) {
    String reason = "The text holds " + fault + ".";
    return new CoppiceException("bad_request", reason, reason);
  }

  /** Called from native code. */
  private static void raise(byte[] error, byte[] reason, byte[] message) {
    throw new CoppiceException(text(error), text(reason), text(message));
  }

  static native void close(long handle);
  static native void reply(long output, byte[] json);
  static native void emit(long output, byte[] key, byte[] value);
  static native void fail(long output, byte[] reason);
  static native byte[] next(long rows, byte[] spare);
  static native int read(long reader, byte[] buffer, int offset, int length);
  static native void write(long writer, byte[] bytes, int offset, int length);
  static native byte[] about();
  static native long log(byte[] level, Callback listener);
  static native long open(byte[] folder, byte[] name, byte[] options);
  static native byte[] salvage(byte[] damagedFolder, byte[] newFolder);
  static native long openInMemory();
  static native void deleteDatabase(long db);
  static native void compact(long db);
  static native byte[] info(long db);
  static native byte[] get(long db, byte[] id, byte[] options, byte[] spare);
  static native byte[] put(long db, byte[] document);
  static native byte[] delete(long db, byte[] id, byte[] rev);
  static native byte[] putMany(long db, byte[] documents, byte[] options);
  static native byte[] update(long db, byte[] id, Callback edit);
  static native void purge(long db, byte[] id);
  static native byte[] transact(long db, Callback body);
  static native byte[] transactionGet(long transaction, byte[] id);
  static native void transactionPut(long transaction, byte[] document);
  static native long readAttachment(long db, byte[] id, byte[] rev, byte[] name);
  static native long writeAttachment(long db, byte[] name, byte[] type);
  static native byte[] attach(long writer, byte[] id, byte[] rev);
  static native long allDocs(long db, byte[] options);
  static native long localDocs(long db, byte[] options);
  static native long changes(long db, byte[] options);
  static native long query(long db, byte[] view, byte[] options);
  static native long find(long db, byte[] query);
  static native byte[] summary(long rows);
  static native byte[] explain(long db, byte[] query);
  static native byte[] createIndex(long db, byte[] definition);
  static native void deleteIndex(long db, byte[] design, byte[] name);
  static native long defineView(long db, byte[] name, byte[] version, byte[] reduce, Callback map);
  static native void deleteView(long db, byte[] name);
  static native long watchChanges(long db, byte[] options, Callback listener);
  static native long watchQuery(long db, byte[] view, byte[] options, Callback listener);
  static native long watchFind(long db, byte[] query, Callback listener);
  static native byte[] conflicts(long db, byte[] options);
  static native byte[] conflict(long db, byte[] id);
  static native byte[] resolve(long db, byte[] id, byte[] resolution);
  static native long resolveWith(long db, Callback resolver);
  static native long syncStart(long db, byte[] options, Callback listener);
  static native byte[] syncStatus(long sync);
  static native byte[] syncPending(long sync, int limit);
  static native void syncWait(long sync, long timeout);
  static native void syncWaitFor(long sync, byte[] id, long timeout);
  static native void syncRetryRefused(long sync);
  static native byte[] syncEvict(long sync, byte[] selector);
  static native void syncFetch(long sync, byte[] id, long timeout);
  static native void syncSetCredentials(long sync, byte[] credentials);
  static native void syncSuspend(long sync);
  static native void syncResume(long sync);
  static native void syncReconnect(long sync);
  static native long serve(long db, byte[] options);
  static native byte[] serverInfo(long server);
}
