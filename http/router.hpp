#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "http/context.hpp"

namespace coppice::http {

/// Where a handler runs.
enum class Runs : uint8_t {
  /// On the network thread, which doubles the rate of short reads. It must not wait or run long. A request
  /// with
  /// a large body goes to the pool all the same.
  on_loop,
  on_pool,
};

/// Picks the requests that an upload route takes.
using RequestTest = bool (*)(const Request&);

struct Route {
  Method method;
  std::string pattern;
  Runs runs;
  Handler handler;
  bool is_upload = false;
  /// For an upload route. Null takes every request.
  RequestTest takes = nullptr;
};

/// Patterns are such as "/{db}/_design/{ddoc}/_view/{view}". `{name}` matches one segment, and a final
/// `{name...}` one or more, joined by slashes. `{docid}` also matches `_design/x` and `_local/x`, and gives
/// the whole id. A literal is preferred to a parameter. The path is matched first, so a method that its
/// pattern lacks is a 405. A GET route answers HEAD too, unless HEAD has its own.
class Router {
 public:
  Router();
  ~Router();

  /// The handler is called once the whole body has arrived.
  void add(Method method, std::string_view pattern, Runs runs, Handler handler);
  void add(std::initializer_list<Method> methods, std::string_view pattern, Runs runs,
           const Handler& handler);
  /// Answers every method.
  void add_any(std::string_view pattern, Runs runs, const Handler& handler);
  /// The handler is called on the pool before the body is read, and returns Response::upload or a refusal.
  /// Requests that `takes` turns down go to the ordinary route of the same method and pattern.
  void add_upload(Method method, std::string_view pattern, Handler handler, RequestTest takes = nullptr);

  /// Never null: a request that no route takes gets one that answers 404 or 405. Fills `params`, which may
  /// point into `storage`.
  const Route& match(const Request& request, std::vector<Field>& params, std::string& storage) const;
  /// In the order added.
  std::vector<const Route*> routes() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace coppice::http
