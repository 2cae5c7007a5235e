// coppice.h for C++17: handles close themselves, failures are thrown, and JSON is boost::json::value. Link
// Boost::json too. Each function is described in coppice.h, and a null value for options means the defaults.
#pragma once

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <chrono>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "coppice.h"
#include "coppice_peer.h"

namespace coppice {
inline namespace api {

using Value = boost::json::value;

/// A failure, in CouchDB's words.
class Error : public std::runtime_error {
 public:
  explicit Error(const coppice_error& error)
      : std::runtime_error(std::string(error.error) + ": " + error.message),
        name_(error.error),
        reason_(error.reason) {}

  /// Such as "conflict" or "not_found".
  const std::string& name() const noexcept { return name_; }
  const std::string& reason() const noexcept { return reason_; }

 private:
  std::string name_;
  std::string reason_;
};

/// It runs on one of Coppice's threads. As on any thread, an exception that escapes it ends the program.
using Listener = std::function<void(const Value& news)>;
/// Gives null to leave things as they are.
using Editor = std::function<Value(Value)>;
using Emit = std::function<void(const Value& key, const Value& value)>;
/// Any threads may call it at once. If it throws, the query fails.
using MapFunction = std::function<void(const Value& document, const Emit& emit)>;

inline constexpr std::chrono::milliseconds no_timeout{-1};

namespace detail {

struct Free {
  void operator()(void* memory) const noexcept { coppice_free(memory); }
};
struct Close {
  void operator()(void* handle) const noexcept { coppice_close(handle); }
};

inline Value parse(const char* json) {
  boost::json::parse_options options;
  // Documents nest up to 512 deep, and results put them a few levels down.
  options.max_depth = 528;
  return boost::json::parse(json, {}, options);
}

/// Text for the length of one call, or null.
class Text {
 public:
  Text() = default;
  explicit Text(std::string text) : text_(std::move(text)) {
    constexpr const char* reason = "The text holds a raw NUL.";
    if (text_->find('\0') != std::string::npos) throw Error({"bad_request", reason, reason});
  }
  operator const char*() const { return text_ ? text_->c_str() : nullptr; }

 private:
  std::optional<std::string> text_;
};

inline Text text(std::string_view text) { return Text(std::string(text)); }
inline Text unless_empty(std::string_view given) { return given.empty() ? Text() : text(given); }
inline Text json(const Value& value) { return Text(boost::json::serialize(value)); }
inline Text options(const Value& value) { return value.is_null() ? Text() : json(value); }
inline coppice_name name(std::string_view text) { return {text.empty() ? "" : text.data(), text.size()}; }

template <class Function, class... Arguments>
auto call(Function function, const Arguments&... arguments) {
  coppice_error* error = nullptr;
  const auto result = function(arguments..., &error);
  if (!result) throw Error(*std::unique_ptr<coppice_error, Free>(error));
  return result;
}

template <class Function, class... Arguments>
Value ask(Function function, const Arguments&... arguments) {
  return parse(std::unique_ptr<char, Free>(call(function, arguments...)).get());
}

/// A callback that keeps a copy of `body`, and turns its exception into the call's failure.
template <class Body>
coppice_function function(Body body) {
  const auto call = [](void* context, const char* json, coppice_output* output) noexcept {
    try {
      (*static_cast<Body*>(context))(parse(json), output);
      return true;
    } catch (const std::exception& exception) {
      return coppice_fail(output, exception.what());
    } catch (...) {
      return false;
    }
  };
  return {call, new Body(std::move(body)), [](void* context) { delete static_cast<Body*>(context); }};
}

inline coppice_listener listener(Listener body) {
  if (!body) return {};
  return {[](void* context, const char* json) noexcept { (*static_cast<Listener*>(context))(parse(json)); },
          new Listener(std::move(body)), [](void* context) { delete static_cast<Listener*>(context); }};
}

inline void reply(coppice_output* output, const Value& value) {
  if (!value.is_null()) coppice_reply(output, json(value));
}

/// Carries an exception from a callback on this thread, past the C code, to the caller.
class Rethrower {
 public:
  template <class Body>
  bool run(const Body& body) noexcept {
    try {
      body();
    } catch (...) {
      thrown_ = std::current_exception();
    }
    return !thrown_;
  }

  template <class... Arguments>
  Value ask(const Arguments&... arguments) const {
    try {
      return detail::ask(arguments...);
    } catch (const Error&) {
      if (thrown_) std::rethrow_exception(thrown_);
      throw;
    }
  }

 private:
  std::exception_ptr thrown_;
};

}  // namespace detail

/// Closes its handle, and all that were made from it, when it is destroyed.
template <class Kind>
class Handle {
 public:
  Handle() = default;
  explicit Handle(Kind* handle) : handle_(handle) {}

  /// Unlike destroying it, this is safe while other threads use it: they get the error "closed".
  void close() const noexcept { coppice_close(get_handle()); }
  Kind* get_handle() const noexcept { return handle_.get(); }

 private:
  std::unique_ptr<Kind, detail::Close> handle_;
};

/// Keeps a callback in place.
class [[nodiscard]] Hook : public Handle<coppice_hook> {
 public:
  using Handle::Handle;
};

/// For a range-based `for`, once.
class Rows : public Handle<coppice_rows> {
 public:
  using Handle::Handle;

  struct End {};
  struct Iterator {
    Value& operator*() { return *row; }
    void operator++() { row = rows->next(); }
    bool operator!=(End /*end*/) const { return row.has_value(); }

    const Rows* rows;
    std::optional<Value> row;
  };
  Iterator begin() const { return {this, next()}; }
  End end() const { return {}; }

  /// Nothing after the last.
  std::optional<Value> next() const {
    char* row = nullptr;
    detail::call(coppice_next, get_handle(), &row);
    if (row == nullptr) return std::nullopt;
    return detail::parse(std::unique_ptr<char, detail::Free>(row).get());
  }
  /// The rest.
  boost::json::array all() const {
    boost::json::array rows;
    for (Value& row : *this) rows.push_back(std::move(row));
    return rows;
  }
  Value summary() const { return detail::ask(coppice_summary, get_handle()); }
};

class AttachmentReader : public Handle<coppice_reader> {
 public:
  using Handle::Handle;

  /// How many bytes it read, which is 0 only at the end.
  size_t read(void* buffer, size_t capacity) const {
    size_t count = 0;
    detail::call(coppice_read, get_handle(), buffer, capacity, &count);
    return count;
  }
};

class AttachmentWriter : public Handle<coppice_writer> {
 public:
  using Handle::Handle;

  void write(std::string_view bytes) const {
    detail::call(coppice_write, get_handle(), bytes.data(), bytes.size());
  }
  /// Leave `rev` empty for a new document.
  Value attach(std::string_view id, std::string_view rev = {}) const {
    return detail::ask(coppice_attach, get_handle(), detail::name(id), detail::unless_empty(rev));
  }
};

class Transaction {
 public:
  explicit Transaction(coppice_transaction* handle) : handle_(handle) {}

  /// Null if there is no such document.
  Value get(std::string_view id) const {
    return detail::ask(coppice_transaction_get, handle_, detail::name(id));
  }
  void put(const Value& document) const {
    detail::call(coppice_transaction_put, handle_, detail::json(document));
  }

 private:
  coppice_transaction* handle_;
};

class [[nodiscard]] Sync : public Handle<coppice_sync> {
 public:
  using Handle::Handle;

  Value status() const { return detail::ask(coppice_sync_status, get_handle()); }
  Value pending(size_t limit) const { return detail::ask(coppice_sync_pending, get_handle(), limit); }
  void wait(std::chrono::milliseconds timeout = no_timeout) const {
    detail::call(coppice_sync_wait, get_handle(), timeout.count());
  }
  void wait_for(std::string_view id, std::chrono::milliseconds timeout = no_timeout) const {
    detail::call(coppice_sync_wait_for, get_handle(), detail::name(id), timeout.count());
  }
  void retry_refused() const { detail::call(coppice_sync_retry_refused, get_handle()); }
  Value evict(const Value& selector) const {
    return detail::ask(coppice_sync_evict, get_handle(), detail::json(selector));
  }
  void fetch(std::string_view id, std::chrono::milliseconds timeout = no_timeout) const {
    detail::call(coppice_sync_fetch, get_handle(), detail::name(id), timeout.count());
  }
  void set_credentials(const Value& credentials) const {
    detail::call(coppice_sync_set_credentials, get_handle(), detail::json(credentials));
  }
  void suspend() const { detail::call(coppice_sync_suspend, get_handle()); }
  void resume() const { detail::call(coppice_sync_resume, get_handle()); }
  void reconnect() const { detail::call(coppice_sync_reconnect, get_handle()); }
};

/// Any thread may call any method.
class Database : public Handle<coppice_db> {
 public:
  using Handle::Handle;
  Database(std::string_view folder, std::string_view name, const Value& options = {})
      : Handle(
            detail::call(coppice_open, detail::text(folder), detail::text(name), detail::options(options))) {}
  static Database in_memory() { return Database(detail::call(coppice_open_in_memory)); }

  void delete_database() const { call(coppice_delete_database); }
  void compact() const { call(coppice_compact); }
  Value info() const { return ask(coppice_info); }

  Value get(std::string_view id, const Value& options = {}) const {
    return ask(coppice_get, detail::name(id), detail::options(options));
  }
  Value put(const Value& document) const { return ask(coppice_put, detail::json(document)); }
  Value remove(std::string_view id, std::string_view rev) const {
    return ask(coppice_delete, detail::name(id), detail::text(rev));
  }
  Value put_many(const boost::json::array& documents, const Value& options = {}) const {
    return ask(coppice_put_many, detail::Text(boost::json::serialize(documents)), detail::options(options));
  }
  void purge(std::string_view id) const { call(coppice_purge, detail::name(id)); }

  /// What `edit` throws is thrown here, and likewise for `body` below.
  Value update(std::string_view id, const Editor& edit) const {
    detail::Rethrower rethrower;
    const auto run = [&](Value document, coppice_output* output) {
      if (!rethrower.run([&] { detail::reply(output, edit(std::move(document))); }))
        coppice_fail(output, "It threw.");
    };
    return rethrower.ask(coppice_update, get_handle(), detail::name(id), detail::function(run));
  }
  Value transact(const std::function<void(const Transaction&)>& body) const {
    detail::Rethrower rethrower;
    auto run = [&](coppice_transaction* handle) { return rethrower.run([&] { body(Transaction(handle)); }); };
    using Run = decltype(run);
    const auto enter = [](void* context, coppice_transaction* handle) {
      return (*static_cast<Run*>(context))(handle);
    };
    return rethrower.ask(coppice_transact, get_handle(), enter, &run);
  }

  AttachmentReader read_attachment(std::string_view id, std::string_view name,
                                   std::string_view rev = {}) const {
    return AttachmentReader(
        call(coppice_read_attachment, detail::name(id), detail::unless_empty(rev), detail::name(name)));
  }
  AttachmentWriter write_attachment(std::string_view name, std::string_view content_type = {}) const {
    return AttachmentWriter(
        call(coppice_write_attachment, detail::name(name), detail::unless_empty(content_type)));
  }

  Rows all_docs(const Value& options = {}) const {
    return Rows(call(coppice_all_docs, detail::options(options)));
  }
  Rows local_docs(const Value& options = {}) const {
    return Rows(call(coppice_local_docs, detail::options(options)));
  }
  Rows changes(const Value& options = {}) const {
    return Rows(call(coppice_changes, detail::options(options)));
  }
  Rows query(std::string_view view, const Value& options = {}) const {
    return Rows(call(coppice_query, detail::text(view), detail::options(options)));
  }
  Rows find(const Value& query) const { return Rows(call(coppice_find, detail::json(query))); }
  Value explain(const Value& query) const { return ask(coppice_explain, detail::json(query)); }
  Value create_index(const Value& definition) const {
    return ask(coppice_create_index, detail::json(definition));
  }
  void delete_index(std::string_view design, std::string_view name) const {
    call(coppice_delete_index, detail::text(design), detail::text(name));
  }

  /// Leave `reduce` empty for none.
  Hook define_view(std::string_view name, std::string_view version, std::string_view reduce,
                   MapFunction map) const {
    auto run = [map = std::move(map)](const Value& document, coppice_output* output) {
      map(document, [output](const Value& key, const Value& value) {
        coppice_emit(output, detail::json(key), detail::json(value));
      });
    };
    // Whatever may throw comes before the callback, which only the call releases.
    const detail::Text texts[] = {detail::text(name), detail::text(version), detail::unless_empty(reduce)};
    return Hook(call(coppice_define_view, texts[0], texts[1], texts[2], detail::function(std::move(run))));
  }
  void delete_view(std::string_view name) const { call(coppice_delete_view, detail::text(name)); }

  Hook watch_changes(const Value& options, Listener listener) const {
    return Hook(listen(coppice_watch_changes, std::move(listener), detail::options(options)));
  }
  Hook watch_query(std::string_view view, const Value& options, Listener listener) const {
    return Hook(
        listen(coppice_watch_query, std::move(listener), detail::text(view), detail::options(options)));
  }
  Hook watch_find(const Value& query, Listener listener) const {
    return Hook(listen(coppice_watch_find, std::move(listener), detail::json(query)));
  }

  Value conflicts(const Value& options = {}) const {
    return ask(coppice_conflicts, detail::options(options));
  }
  Value conflict(std::string_view id) const { return ask(coppice_conflict, detail::name(id)); }
  Value resolve(std::string_view id, const Value& resolution) const {
    return ask(coppice_resolve, detail::name(id), detail::json(resolution));
  }
  Hook resolve_with(Editor resolver) const {
    auto run = [resolver = std::move(resolver)](Value conflict, coppice_output* output) {
      detail::reply(output, resolver(std::move(conflict)));
    };
    return Hook(call(coppice_resolve_with, detail::function(std::move(run))));
  }

  Sync sync(const Value& options, Listener listener = {}) const {
    return Sync(listen(coppice_sync_start, std::move(listener), detail::options(options)));
  }

 private:
  template <class Result, class... Parameters, class... Arguments>
  Result call(Result (*function)(Parameters...), const Arguments&... arguments) const {
    return detail::call(function, get_handle(), arguments...);
  }
  template <class Function, class... Arguments>
  Value ask(Function function, const Arguments&... arguments) const {
    return detail::ask(function, get_handle(), arguments...);
  }
  template <class Result, class... Parameters, class... Arguments>
  Result listen(Result (*function)(Parameters...), Listener listener, const Arguments&... arguments) const {
    return call(function, arguments..., detail::listener(std::move(listener)));
  }
};

/// Only with libcoppice_peer.
class [[nodiscard]] Server : public Handle<coppice_server> {
 public:
  Server(const Database& database, const Value& options)
      : Handle(detail::call(coppice_serve, database.get_handle(), detail::options(options))) {}

  Value info() const { return detail::ask(coppice_server_info, get_handle()); }
};

inline Value about() { return detail::ask(coppice_about); }

inline Hook log(std::string_view level, Listener listener) {
  const detail::Text name = detail::text(level);
  return Hook(detail::call(coppice_log, name, detail::listener(std::move(listener))));
}

inline Value salvage(std::string_view damaged_folder, std::string_view new_folder) {
  return detail::ask(coppice_salvage, detail::text(damaged_folder), detail::text(new_folder));
}

}  // namespace api
}  // namespace coppice
