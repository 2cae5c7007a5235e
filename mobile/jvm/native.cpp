// The methods of org.coppice.Native, which are the functions of coppice.h.
#include <algorithm>
#include <array>

#include "mobile/jvm/bridge.hpp"

using namespace coppice::jvm;

namespace {

/// Attachments cross in pieces of this size, through the stack.
constexpr jint piece_bytes = 32 << 10;

/// These keep their failure in the output.
template <class Function, class... Texts>
void answer(JNIEnv* env, Function function, jlong output, Texts... texts) {
  call(env, [&](coppice_error**) { return function(Handle{output}, Bytes(env, texts)...); });
}

}  // namespace

COPPICE_NATIVE(void, close)(JNIEnv*, jclass, jlong handle) { coppice_close(Handle{handle}); }
COPPICE_NATIVE(void, reply)(JNIEnv* env, jclass, jlong output, jbyteArray json) {
  answer(env, coppice_reply, output, json);
}
COPPICE_NATIVE(void, emit)(JNIEnv* env, jclass, jlong output, jbyteArray key, jbyteArray value) {
  answer(env, coppice_emit, output, key, value);
}
COPPICE_NATIVE(void, fail)(JNIEnv* env, jclass, jlong output, jbyteArray reason) {
  answer(env, coppice_fail, output, reason);
}

COPPICE_NATIVE(jbyteArray, next)(JNIEnv* env, jclass, jlong rows, jbyteArray spare) {
  char* row = nullptr;
  call(env, coppice_next, rows, Plain{&row});
  return to_java(env, row, spare);
}

COPPICE_NATIVE(jint, read)(JNIEnv* env, jclass, jlong reader, jbyteArray buffer, jint offset, jint length) {
  std::array<jbyte, piece_bytes> piece;
  size_t count = 0;
  call(env, coppice_read, reader, Plain{piece.data()}, Plain{std::min(length, piece_bytes)}, Plain{&count});
  if (count > 0) env->SetByteArrayRegion(buffer, offset, static_cast<jsize>(count), piece.data());
  return static_cast<jint>(count);
}

COPPICE_NATIVE(void, write)(JNIEnv* env, jclass, jlong writer, jbyteArray bytes, jint offset, jint length) {
  std::array<jbyte, piece_bytes> piece;
  for (jint size = 0; length > 0 && !env->ExceptionCheck(); offset += size, length -= size) {
    size = std::min(length, piece_bytes);
    env->GetByteArrayRegion(bytes, offset, size, piece.data());
    if (!env->ExceptionCheck()) call(env, coppice_write, writer, Plain{piece.data()}, Plain{size});
  }
}

COPPICE_NATIVE(jbyteArray, about)(JNIEnv* env, jclass) { return call(env, coppice_about); }
COPPICE_NATIVE(jlong, log)(JNIEnv* env, jclass, jbyteArray level, jobject listener) {
  return call(env, coppice_log, level, Plain{to_listener(env, listener)});
}
COPPICE_NATIVE(jlong, open)(JNIEnv* env, jclass, jbyteArray folder, jbyteArray name, jbyteArray options) {
  return call(env, coppice_open, folder, name, options);
}
COPPICE_NATIVE(jbyteArray, salvage)(JNIEnv* env, jclass, jbyteArray damaged_folder, jbyteArray new_folder) {
  return call(env, coppice_salvage, damaged_folder, new_folder);
}
COPPICE_NATIVE(jlong, openInMemory)(JNIEnv* env, jclass) { return call(env, coppice_open_in_memory); }
COPPICE_NATIVE(void, deleteDatabase)(JNIEnv* env, jclass, jlong db) {
  call(env, coppice_delete_database, db);
}
COPPICE_NATIVE(void, compact)(JNIEnv* env, jclass, jlong db) { call(env, coppice_compact, db); }
COPPICE_NATIVE(jbyteArray, info)(JNIEnv* env, jclass, jlong db) { return call(env, coppice_info, db); }
COPPICE_NATIVE(jbyteArray, get)(JNIEnv* env, jclass, jlong db, jbyteArray id, jbyteArray options,
                                jbyteArray spare) {
  return to_java(env, call_for_c_result(env, coppice_get, db, id, options), spare);
}
COPPICE_NATIVE(jbyteArray, put)(JNIEnv* env, jclass, jlong db, jbyteArray document) {
  return call(env, coppice_put, db, document);
}
COPPICE_NATIVE(jbyteArray, delete)(JNIEnv* env, jclass, jlong db, jbyteArray id, jbyteArray rev) {
  return call(env, coppice_delete, db, id, rev);
}
COPPICE_NATIVE(jbyteArray, putMany)(JNIEnv* env, jclass, jlong db, jbyteArray documents, jbyteArray options) {
  return call(env, coppice_put_many, db, documents, options);
}
COPPICE_NATIVE(jbyteArray, update)(JNIEnv* env, jclass, jlong db, jbyteArray id, jobject edit) {
  return call(env, coppice_update, db, id, Plain{to_function(env, edit)});
}
COPPICE_NATIVE(void, purge)(JNIEnv* env, jclass, jlong db, jbyteArray id) {
  call(env, coppice_purge, db, id);
}
COPPICE_NATIVE(jbyteArray, transact)(JNIEnv* env, jclass, jlong db, jobject body) {
  return call(env, coppice_transact, db, Plain{&run_transaction}, Plain{body});
}
COPPICE_NATIVE(jbyteArray, transactionGet)(JNIEnv* env, jclass, jlong transaction, jbyteArray id) {
  return call(env, coppice_transaction_get, transaction, id);
}
COPPICE_NATIVE(void, transactionPut)(JNIEnv* env, jclass, jlong transaction, jbyteArray document) {
  call(env, coppice_transaction_put, transaction, document);
}
COPPICE_NATIVE(jlong, readAttachment)(JNIEnv* env, jclass, jlong db, jbyteArray id, jbyteArray rev,
                                      jbyteArray name) {
  return call(env, coppice_read_attachment, db, id, rev, name);
}
COPPICE_NATIVE(jlong, writeAttachment)(JNIEnv* env, jclass, jlong db, jbyteArray name, jbyteArray type) {
  return call(env, coppice_write_attachment, db, name, type);
}
COPPICE_NATIVE(jbyteArray, attach)(JNIEnv* env, jclass, jlong writer, jbyteArray id, jbyteArray rev) {
  return call(env, coppice_attach, writer, id, rev);
}
COPPICE_NATIVE(jlong, allDocs)(JNIEnv* env, jclass, jlong db, jbyteArray options) {
  return call(env, coppice_all_docs, db, options);
}
COPPICE_NATIVE(jlong, localDocs)(JNIEnv* env, jclass, jlong db, jbyteArray options) {
  return call(env, coppice_local_docs, db, options);
}
COPPICE_NATIVE(jlong, changes)(JNIEnv* env, jclass, jlong db, jbyteArray options) {
  return call(env, coppice_changes, db, options);
}
COPPICE_NATIVE(jlong, query)(JNIEnv* env, jclass, jlong db, jbyteArray view, jbyteArray options) {
  return call(env, coppice_query, db, view, options);
}
COPPICE_NATIVE(jlong, find)(JNIEnv* env, jclass, jlong db, jbyteArray query) {
  return call(env, coppice_find, db, query);
}
COPPICE_NATIVE(jbyteArray, summary)(JNIEnv* env, jclass, jlong rows) {
  return call(env, coppice_summary, rows);
}
COPPICE_NATIVE(jbyteArray, explain)(JNIEnv* env, jclass, jlong db, jbyteArray query) {
  return call(env, coppice_explain, db, query);
}
COPPICE_NATIVE(jbyteArray, createIndex)(JNIEnv* env, jclass, jlong db, jbyteArray definition) {
  return call(env, coppice_create_index, db, definition);
}
COPPICE_NATIVE(void, deleteIndex)(JNIEnv* env, jclass, jlong db, jbyteArray design, jbyteArray name) {
  call(env, coppice_delete_index, db, design, name);
}
COPPICE_NATIVE(jlong, defineView)(JNIEnv* env, jclass, jlong db, jbyteArray name, jbyteArray version,
                                  jbyteArray reduce, jobject map) {
  return call(env, coppice_define_view, db, name, version, reduce, Plain{to_function(env, map)});
}
COPPICE_NATIVE(void, deleteView)(JNIEnv* env, jclass, jlong db, jbyteArray name) {
  call(env, coppice_delete_view, db, name);
}
COPPICE_NATIVE(jlong, watchChanges)(JNIEnv* env, jclass, jlong db, jbyteArray options, jobject listener) {
  return call(env, coppice_watch_changes, db, options, Plain{to_listener(env, listener)});
}
COPPICE_NATIVE(jlong, watchQuery)(JNIEnv* env, jclass, jlong db, jbyteArray view, jbyteArray options,
                                  jobject listener) {
  return call(env, coppice_watch_query, db, view, options, Plain{to_listener(env, listener)});
}
COPPICE_NATIVE(jlong, watchFind)(JNIEnv* env, jclass, jlong db, jbyteArray query, jobject listener) {
  return call(env, coppice_watch_find, db, query, Plain{to_listener(env, listener)});
}
COPPICE_NATIVE(jbyteArray, conflicts)(JNIEnv* env, jclass, jlong db, jbyteArray options) {
  return call(env, coppice_conflicts, db, options);
}
COPPICE_NATIVE(jbyteArray, conflict)(JNIEnv* env, jclass, jlong db, jbyteArray id) {
  return call(env, coppice_conflict, db, id);
}
COPPICE_NATIVE(jbyteArray, resolve)(JNIEnv* env, jclass, jlong db, jbyteArray id, jbyteArray resolution) {
  return call(env, coppice_resolve, db, id, resolution);
}
COPPICE_NATIVE(jlong, resolveWith)(JNIEnv* env, jclass, jlong db, jobject resolver) {
  return call(env, coppice_resolve_with, db, Plain{to_function(env, resolver)});
}
COPPICE_NATIVE(jlong, syncStart)(JNIEnv* env, jclass, jlong db, jbyteArray options, jobject listener) {
  return call(env, coppice_sync_start, db, options, Plain{to_listener(env, listener)});
}
COPPICE_NATIVE(jbyteArray, syncStatus)(JNIEnv* env, jclass, jlong sync) {
  return call(env, coppice_sync_status, sync);
}
COPPICE_NATIVE(jbyteArray, syncPending)(JNIEnv* env, jclass, jlong sync, jint limit) {
  return call(env, coppice_sync_pending, sync, Plain{limit});
}
COPPICE_NATIVE(void, syncWait)(JNIEnv* env, jclass, jlong sync, jlong timeout) {
  call(env, coppice_sync_wait, sync, Plain{timeout});
}
COPPICE_NATIVE(void, syncWaitFor)(JNIEnv* env, jclass, jlong sync, jbyteArray id, jlong timeout) {
  call(env, coppice_sync_wait_for, sync, id, Plain{timeout});
}
COPPICE_NATIVE(void, syncRetryRefused)(JNIEnv* env, jclass, jlong sync) {
  call(env, coppice_sync_retry_refused, sync);
}
COPPICE_NATIVE(jbyteArray, syncEvict)(JNIEnv* env, jclass, jlong sync, jbyteArray selector) {
  return call(env, coppice_sync_evict, sync, selector);
}
COPPICE_NATIVE(void, syncFetch)(JNIEnv* env, jclass, jlong sync, jbyteArray id, jlong timeout) {
  call(env, coppice_sync_fetch, sync, id, Plain{timeout});
}
COPPICE_NATIVE(void, syncSetCredentials)(JNIEnv* env, jclass, jlong sync, jbyteArray credentials) {
  call(env, coppice_sync_set_credentials, sync, credentials);
}
COPPICE_NATIVE(void, syncSuspend)(JNIEnv* env, jclass, jlong sync) { call(env, coppice_sync_suspend, sync); }
COPPICE_NATIVE(void, syncResume)(JNIEnv* env, jclass, jlong sync) { call(env, coppice_sync_resume, sync); }
COPPICE_NATIVE(void, syncReconnect)(JNIEnv* env, jclass, jlong sync) {
  call(env, coppice_sync_reconnect, sync);
}
