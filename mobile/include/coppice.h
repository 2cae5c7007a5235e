/* Coppice inside an app: JSON documents that sync with Coppice, CouchDB and PouchDB. C99.
 *
 * Values      Documents, options and results are JSON text in CouchDB's forms: UTF-8, ending in a NUL. NULL
 *             options mean the defaults.
 * Ownership   Whatever a function returns is yours: give text and errors to coppice_free, and handles to
 *             coppice_close. Arguments are only borrowed for the call, by Coppice and by your callbacks.
 * Errors      NULL or false always means failure. Then *error is set, unless `error` is NULL.
 * Threads     Any thread may call any function on any handle. A handle that has been closed gives the error
 *             "closed", however late the call comes.
 * Callbacks   They may call any function, coppice_close included, and never hold up a commit. They must not
 *             throw or longjmp.
 *
 * docs/embedding.md lists the options and the results.
 */
#ifndef COPPICE_H
#define COPPICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define COPPICE_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(readability-identifier-naming): C has no namespaces. */

typedef struct coppice_db coppice_db;
typedef struct coppice_transaction coppice_transaction;
typedef struct coppice_rows coppice_rows;
typedef struct coppice_reader coppice_reader;
typedef struct coppice_writer coppice_writer;
typedef struct coppice_sync coppice_sync;
/* Keeps a callback in place until it is closed. */
typedef struct coppice_hook coppice_hook;
/* Where a callback puts its answer. It is no handle, and dies when the callback returns. */
typedef struct coppice_output coppice_output;

typedef struct coppice_error {
  /* CouchDB's two fields, such as "conflict" and "Document update conflict." */
  const char* error;
  const char* reason;
  /* For people: the reason, with any further detail. */
  const char* message;
} coppice_error;

/* A document's id or an attachment's name, in UTF-8. It has a size because it may hold a NUL. */
typedef struct coppice_name {
  const char* data;
  size_t size;
} coppice_name;

static inline coppice_name coppice_id(const char* text) {
  coppice_name name = {text, text ? strlen(text) : 0};
  return name;
}

/* Hears news on one of Coppice's threads, one call at a time. News that comes meanwhile is given together.
 * `release` may be NULL. Otherwise it is called exactly once, when `call` has returned for the last time, and
 * also if the function that was given the callback fails. */
typedef struct coppice_listener {
  void (*call)(void* context, const char* json);
  void* context;
  void (*release)(void* context);
} coppice_listener;

/* Answers through `output`, and returns true, or false if it failed. `release` is as above. */
typedef struct coppice_function {
  bool (*call)(void* context, const char* json, coppice_output* output);
  void* context;
  void (*release)(void* context);
} coppice_function;

/* NOLINTEND(readability-identifier-naming) */

/* These three keep a failure, such as bad JSON, for the caller of the callback to report. coppice_fail always
 * returns false. */
COPPICE_API bool coppice_reply(coppice_output* output, const char* json);
COPPICE_API bool coppice_emit(coppice_output* output, const char* key, const char* value);
COPPICE_API bool coppice_fail(coppice_output* output, const char* reason);

/* Takes NULL too. */
COPPICE_API void coppice_free(void* text_or_error);
/* Closes any handle, and all that were made from it. NULL and closed handles are ignored. It waits for calls
 * and callbacks that are using them, except when it is called from a callback. */
COPPICE_API void coppice_close(void* handle);

/* {"version": "…", "javascript": true} */
COPPICE_API char* coppice_about(coppice_error** error);
/* Gives {"level", "message"} for each line from `level` up: "debug", "info", "warning" or "error". Without a
 * hook the library is silent. */
COPPICE_API coppice_hook* coppice_log(const char* level, coppice_listener listener, coppice_error** error);

/* Databases */

/* Opens the database `name` in a data folder. Opens within one process share the folder, and another process
 * gets "folder_in_use". Options: create (true), small_device (false). */
COPPICE_API coppice_db* coppice_open(const char* folder, const char* name, const char* options,
                                     coppice_error** error);
/* A new, empty database that lasts until it is closed. */
COPPICE_API coppice_db* coppice_open_in_memory(coppice_error** error);
/* Deletes the database for good. The handle must still be closed. */
COPPICE_API bool coppice_delete_database(coppice_db* db, coppice_error** error);
COPPICE_API bool coppice_compact(coppice_db* db, coppice_error** error);
COPPICE_API char* coppice_info(coppice_db* db, coppice_error** error);
/* After the error "corruption": copies all that can be read of a folder, which must be closed, into a new
 * one. Gives {"ok", "damaged_files", "databases"}, the last with what each has "lost". */
COPPICE_API char* coppice_salvage(const char* damaged_folder, const char* new_folder, coppice_error** error);

/* Documents. Ids that start with "_local/" are never synced. A write is on disk when it returns. */

/* Options: rev, revs, revs_info, conflicts, deleted_conflicts, attachments. */
COPPICE_API char* coppice_get(coppice_db* db, coppice_name id, const char* options, coppice_error** error);
/* These two give {"id", "rev"}, or "conflict" if the revision named is not a current one. */
COPPICE_API char* coppice_put(coppice_db* db, const char* document, coppice_error** error);
COPPICE_API char* coppice_delete(coppice_db* db, coppice_name id, const char* rev, coppice_error** error);
/* Saves an array of documents in one commit, and gives {"id", "rev"} or {"id", "error", "reason"} for each.
 * Options: new_edits (true), all_or_nothing (false). */
COPPICE_API char* coppice_put_many(coppice_db* db, const char* documents, const char* options,
                                   coppice_error** error);
/* Calls `edit` on this thread with the document, or "null" if there is none, and saves its reply. It starts
 * again if another write came between. Gives {"id", "rev"}, or "null" if `edit` made no reply. */
COPPICE_API char* coppice_update(coppice_db* db, coppice_name id, coppice_function edit,
                                 coppice_error** error);
/* Removes every revision without a trace. Other replicas keep theirs. */
COPPICE_API bool coppice_purge(coppice_db* db, coppice_name id, coppice_error** error);

/* Calls `body` on this thread, then saves all that it put, or nothing. It starts again if a document that it
 * read has changed. If `body` returns false, the error is "cancelled". Gives an array of {"id", "rev"}. */
COPPICE_API char* coppice_transact(coppice_db* db, bool (*body)(void* context, coppice_transaction*),
                                   void* context, coppice_error** error);
/* Gives "null" if there is no such document. */
COPPICE_API char* coppice_transaction_get(coppice_transaction* transaction, coppice_name id,
                                          coppice_error** error);
COPPICE_API bool coppice_transaction_put(coppice_transaction* transaction, const char* document,
                                         coppice_error** error);

/* Attachments. To remove one, put the document without its stub. */

/* `rev` is NULL for the winning revision. If a sync's `lazy_attachments` left the bytes on the server, this
 * waits for them, and can fail with "attachment_elsewhere" or "attachment_gone". */
COPPICE_API coppice_reader* coppice_read_attachment(coppice_db* db, coppice_name id, const char* rev,
                                                    coppice_name name, coppice_error** error);
/* Sets *count to how many bytes it read, which is 0 only at the end. */
COPPICE_API bool coppice_read(coppice_reader* reader, void* buffer, size_t capacity, size_t* count,
                              coppice_error** error);
COPPICE_API coppice_writer* coppice_write_attachment(coppice_db* db, coppice_name name,
                                                     const char* content_type, coppice_error** error);
COPPICE_API bool coppice_write(coppice_writer* writer, const void* bytes, size_t size, coppice_error** error);
/* Saves what was written in a child of `rev`, which is NULL for a new document. Gives {"id", "rev"}. After a
 * conflict it may be called again. */
COPPICE_API char* coppice_attach(coppice_writer* writer, coppice_name id, const char* rev,
                                 coppice_error** error);

/* Queries, with CouchDB's options. Rows are read as they are asked for. */

COPPICE_API coppice_rows* coppice_all_docs(coppice_db* db, const char* options, coppice_error** error);
COPPICE_API coppice_rows* coppice_local_docs(coppice_db* db, const char* options, coppice_error** error);
COPPICE_API coppice_rows* coppice_changes(coppice_db* db, const char* options, coppice_error** error);
/* `view` is "design/view", or the name of a native view. */
COPPICE_API coppice_rows* coppice_query(coppice_db* db, const char* view, const char* options,
                                        coppice_error** error);
COPPICE_API coppice_rows* coppice_find(coppice_db* db, const char* query, coppice_error** error);
/* Sets *row to the next row, or to NULL after the last. */
COPPICE_API bool coppice_next(coppice_rows* rows, char** row, coppice_error** error);
/* What CouchDB sends beside the rows, such as total_rows, last_seq or bookmark. Ask after the last row. */
COPPICE_API char* coppice_summary(coppice_rows* rows, coppice_error** error);

COPPICE_API char* coppice_explain(coppice_db* db, const char* query, coppice_error** error);
COPPICE_API char* coppice_create_index(coppice_db* db, const char* definition, coppice_error** error);
COPPICE_API bool coppice_delete_index(coppice_db* db, const char* design, const char* name,
                                      coppice_error** error);

/* A view whose map function is your own code. `map` gets each document, on any threads at once, and calls
 * coppice_emit. It must depend on the document alone, and cannot query a view. The index is kept between runs
 * for as long as `version` stays the same. `reduce` is a built-in one, such as "_sum", or NULL. */
COPPICE_API coppice_hook* coppice_define_view(coppice_db* db, const char* name, const char* version,
                                              const char* reduce, coppice_function map,
                                              coppice_error** error);
/* Clears the index of a native view that the app no longer has. */
COPPICE_API bool coppice_delete_view(coppice_db* db, const char* name, coppice_error** error);

/* Listeners. One that cannot go on gets {"error", "reason"} last. */

/* Gives {"results", "last_seq"} for changes from any source. Options are those of coppice_changes, but
 * `since` is "now" by default. */
COPPICE_API coppice_hook* coppice_watch_changes(coppice_db* db, const char* options,
                                                coppice_listener listener, coppice_error** error);

/* These give a query's whole result, {"rows"} or {"docs"}, at once and then whenever it changes. The last one
 * given is always the current one. */
COPPICE_API coppice_hook* coppice_watch_query(coppice_db* db, const char* view, const char* options,
                                              coppice_listener listener, coppice_error** error);
COPPICE_API coppice_hook* coppice_watch_find(coppice_db* db, const char* query, coppice_listener listener,
                                             coppice_error** error);

/* Conflicts */

/* A page of the documents in conflict, with the reason that each stands. Options: start_key, limit. */
COPPICE_API char* coppice_conflicts(coppice_db* db, const char* options, coppice_error** error);
/* The sides, their common ancestor, and the differences by field. */
COPPICE_API char* coppice_conflict(coppice_db* db, coppice_name id, coppice_error** error);
/* Takes {"revs", "pick"} or {"revs", "doc"}, and closes every side in one commit. Gives {"id", "rev"}, or
 * "conflict" if another side has arrived. */
COPPICE_API char* coppice_resolve(coppice_db* db, coppice_name id, const char* resolution,
                                  coppice_error** error);
/* Calls `resolver`, on one of Coppice's threads, with what coppice_conflict gives for each conflict that
 * stands now or later. It replies {"pick": REV} or {"doc": {…}}, or makes no reply to leave the conflict. */
COPPICE_API coppice_hook* coppice_resolve_with(coppice_db* db, coppice_function resolver,
                                               coppice_error** error);

/* Sync */

/* Starts syncing in the background, until it completes or is closed. The listener gets each new status, and
 * its `call` may be NULL. Options: url, direction ("push", "pull" or "both"), live, and more. */
COPPICE_API coppice_sync* coppice_sync_start(coppice_db* db, const char* options, coppice_listener listener,
                                             coppice_error** error);
/* The state, the progress of each direction, and the documents that were refused. */
COPPICE_API char* coppice_sync_status(coppice_sync* sync, coppice_error** error);
/* {"ids", "more"}: up to `limit` documents that are still to be pushed. It needs no network. */
COPPICE_API char* coppice_sync_pending(coppice_sync* sync, size_t limit, coppice_error** error);
/* Waits until it has completed, or if live, has caught up. The error is the sync's own, or "timeout". A
 * negative timeout is no limit. */
COPPICE_API bool coppice_sync_wait(coppice_sync* sync, int64_t timeout_ms, coppice_error** error);
/* Waits until the peer confirms that it holds the document as it is now. If the peer refuses it, that is the
 * error. */
COPPICE_API bool coppice_sync_wait_for(coppice_sync* sync, coppice_name id, int64_t timeout_ms,
                                       coppice_error** error);
/* Sends the refused revisions again, also after the sync has completed. It does not wait. That also happens
 * by itself when the user's rights on the peer change. */
COPPICE_API bool coppice_sync_retry_refused(coppice_sync* sync, coppice_error** error);
/* Removes the local copies of the documents that match a Mango selector, with no tombstone. One that the peer
 * is not known to hold as it is now stays. It needs no network. Gives the counts {"evicted", "kept"}. */
COPPICE_API char* coppice_sync_evict(coppice_sync* sync, const char* selector, coppice_error** error);
/* Copies one document from the peer, whatever the sync's direction and filter, and waits for it. The error
 * may be "not_found". */
COPPICE_API bool coppice_sync_fetch(coppice_sync* sync, coppice_name id, int64_t timeout_ms,
                                    coppice_error** error);
/* Replaces the options `auth` and `headers`, and connects again, also after a failure. */
COPPICE_API bool coppice_sync_set_credentials(coppice_sync* sync, const char* credentials,
                                              coppice_error** error);
COPPICE_API bool coppice_sync_suspend(coppice_sync* sync, coppice_error** error);
COPPICE_API bool coppice_sync_resume(coppice_sync* sync, coppice_error** error);
/* The network is back or has changed: connects again now, unless it is suspended or has completed. */
COPPICE_API bool coppice_sync_reconnect(coppice_sync* sync, coppice_error** error);

#ifdef __cplusplus
}
#endif

#endif
