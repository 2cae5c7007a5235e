// Only `serve --store` needs libmongoc, and libbson, which comes with it.
#include <mongoc/mongoc.h>

#include "cli/lazy/library.hpp"

namespace {

constexpr const char* library = "libmongoc-1.0.so.0";
using Iterator = const bson_iter_t*;
using Session = mongoc_client_session_t*;
using Options = mongoc_transaction_opt_t*;

}  // namespace

// clang-format off
FORWARD(void, bson_init, (bson_t* b), (b))
FORWARD(void, bson_destroy, (bson_t* b), (b))
FORWARD(bool, bson_append_bool, (bson_t* b, const char* key, int size, bool value), (b, key, size, value))
FORWARD(bool, bson_append_int64, (bson_t* b, const char* key, int size, int64_t value), (b, key, size, value))
FORWARD(bool, bson_append_array, (bson_t* b, const char* key, int size, const bson_t* value), (b, key, size, value))
FORWARD(bool, bson_append_document, (bson_t* b, const char* key, int size, const bson_t* value), (b, key, size, value))
FORWARD(bool, bson_append_utf8, (bson_t* b, const char* key, int size, const char* value, int length),
        (b, key, size, value, length))
FORWARD(bool, bson_append_timestamp, (bson_t* b, const char* key, int size, uint32_t seconds, uint32_t counter),
        (b, key, size, seconds, counter))
FORWARD(bool, bson_append_binary,
        (bson_t* b, const char* key, int size, bson_subtype_t kind, const uint8_t* value, uint32_t length),
        (b, key, size, kind, value, length))
FORWARD(bool, bson_iter_init, (bson_iter_t* at, const bson_t* b), (at, b))
FORWARD(bool, bson_iter_next, (bson_iter_t* at), (at))
FORWARD(bool, bson_iter_find, (bson_iter_t* at, const char* key), (at, key))
FORWARD(bool, bson_iter_recurse, (Iterator at, bson_iter_t* inside), (at, inside))
FORWARD(bson_type_t, bson_iter_type, (Iterator at), (at))
FORWARD(int64_t, bson_iter_as_int64, (Iterator at), (at))
FORWARD(const char*, bson_iter_utf8, (Iterator at, uint32_t* length), (at, length))
FORWARD(void, bson_iter_timestamp, (Iterator at, uint32_t* seconds, uint32_t* counter), (at, seconds, counter))
FORWARD(void, bson_iter_binary, (Iterator at, bson_subtype_t* kind, uint32_t* length, const uint8_t** value),
        (at, kind, length, value))

FORWARD(void, mongoc_init, (), ())
FORWARD(void, mongoc_log_set_handler, (mongoc_log_func_t handler, void* context), (handler, context))
FORWARD(mongoc_uri_t*, mongoc_uri_new_with_error, (const char* text, bson_error_t* error), (text, error))
FORWARD(void, mongoc_uri_destroy, (mongoc_uri_t* url), (url))
FORWARD(const char*, mongoc_uri_get_database, (const mongoc_uri_t* url), (url))
FORWARD(bool, mongoc_uri_has_option, (const mongoc_uri_t* url, const char* name), (url, name))
FORWARD(bool, mongoc_uri_set_option_as_int32, (mongoc_uri_t* url, const char* name, int32_t value), (url, name, value))
FORWARD(mongoc_client_pool_t*, mongoc_client_pool_new_with_error, (const mongoc_uri_t* url, bson_error_t* error),
        (url, error))
FORWARD(void, mongoc_client_pool_destroy, (mongoc_client_pool_t* pool), (pool))
FORWARD(bool, mongoc_client_pool_set_error_api, (mongoc_client_pool_t* pool, int32_t version), (pool, version))
FORWARD(mongoc_client_t*, mongoc_client_pool_try_pop, (mongoc_client_pool_t* pool), (pool))
FORWARD(void, mongoc_client_pool_push, (mongoc_client_pool_t* pool, mongoc_client_t* client), (pool, client))
FORWARD(bool, mongoc_client_command_with_opts,
        (mongoc_client_t* client, const char* database, const bson_t* command, const mongoc_read_prefs_t* member,
         const bson_t* options, bson_t* reply, bson_error_t* error),
        (client, database, command, member, options, reply, error))

FORWARD(mongoc_read_concern_t*, mongoc_read_concern_new, (), ())
FORWARD(void, mongoc_read_concern_destroy, (mongoc_read_concern_t* reads), (reads))
FORWARD(bool, mongoc_read_concern_set_level, (mongoc_read_concern_t* reads, const char* level), (reads, level))
FORWARD(mongoc_write_concern_t*, mongoc_write_concern_new, (), ())
FORWARD(void, mongoc_write_concern_destroy, (mongoc_write_concern_t* writes), (writes))
FORWARD(void, mongoc_write_concern_set_wmajority, (mongoc_write_concern_t* writes, int32_t time), (writes, time))
FORWARD(mongoc_read_prefs_t*, mongoc_read_prefs_new, (mongoc_read_mode_t mode), (mode))
FORWARD(void, mongoc_read_prefs_destroy, (mongoc_read_prefs_t* member), (member))
FORWARD(Options, mongoc_transaction_opts_new, (), ())
FORWARD(void, mongoc_transaction_opts_destroy, (Options options), (options))
FORWARD(void, mongoc_transaction_opts_set_read_concern, (Options options, const mongoc_read_concern_t* reads),
        (options, reads))
FORWARD(void, mongoc_transaction_opts_set_write_concern, (Options options, const mongoc_write_concern_t* writes),
        (options, writes))
FORWARD(void, mongoc_transaction_opts_set_read_prefs, (Options options, const mongoc_read_prefs_t* member),
        (options, member))
FORWARD(void, mongoc_transaction_opts_set_max_commit_time_ms, (Options options, int64_t time), (options, time))
FORWARD(Session, mongoc_client_start_session,
        (mongoc_client_t* client, const mongoc_session_opt_t* options, bson_error_t* error), (client, options, error))
FORWARD(void, mongoc_client_session_destroy, (Session session), (session))
FORWARD(const bson_t*, mongoc_client_session_get_lsid, (const mongoc_client_session_t* session), (session))
FORWARD(bool, mongoc_client_session_append,
        (const mongoc_client_session_t* session, bson_t* options, bson_error_t* error), (session, options, error))
FORWARD(bool, mongoc_client_session_start_transaction,
        (Session session, const mongoc_transaction_opt_t* options, bson_error_t* error), (session, options, error))
FORWARD(bool, mongoc_client_session_commit_transaction, (Session session, bson_t* reply, bson_error_t* error),
        (session, reply, error))
FORWARD(bool, mongoc_client_session_abort_transaction, (Session session, bson_error_t* error), (session, error))

FORWARD(mongoc_collection_t*, mongoc_client_get_collection,
        (mongoc_client_t* client, const char* database, const char* name), (client, database, name))
FORWARD(void, mongoc_collection_destroy, (mongoc_collection_t* collection), (collection))
FORWARD(mongoc_change_stream_t*, mongoc_collection_watch,
        (const mongoc_collection_t* collection, const bson_t* pipeline, const bson_t* options),
        (collection, pipeline, options))
FORWARD(void, mongoc_change_stream_destroy, (mongoc_change_stream_t* stream), (stream))
FORWARD(bool, mongoc_change_stream_next, (mongoc_change_stream_t* stream, const bson_t** event), (stream, event))
FORWARD(bool, mongoc_change_stream_error_document,
        (const mongoc_change_stream_t* stream, bson_error_t* error, const bson_t** reply), (stream, error, reply))
// clang-format on
