#include "http/router.hpp"

#include <array>
#include <list>
#include <stdexcept>

namespace coppice::http {
namespace {

constexpr size_t method_count = static_cast<size_t>(Method::other) + 1;

using Path = std::span<const std::string_view>;

/// The routes whose patterns begin alike.
struct Node {
  enum class Takes { literal, one_segment, document_id, the_rest };

  /// The literal, or the parameter's name.
  std::string name;
  Takes takes = Takes::literal;
  /// In the order of `Takes`, which is the order of preference.
  std::list<Node> children;

  std::array<const Route*, method_count> routes{};
  std::array<const Route*, method_count> uploads{};
  /// Answers 405. It has a handler once any pattern ends here.
  Route refusal{};
};

Node& child_for(Node& parent, std::string_view segment) {
  Node wanted{.name = std::string(segment)};
  if (segment.ends_with("...}")) {
    wanted = {.name = std::string(segment.substr(1, segment.size() - 5)), .takes = Node::Takes::the_rest};
  } else if (segment.ends_with('}')) {
    wanted = {.name = std::string(segment.substr(1, segment.size() - 2)),
              .takes = segment == "{docid}" ? Node::Takes::document_id : Node::Takes::one_segment};
  }
  auto place = parent.children.begin();
  for (; place != parent.children.end() && place->takes <= wanted.takes; ++place) {
    if (place->takes == wanted.takes && place->name == wanted.name) return *place;
  }
  return *parent.children.insert(place, std::move(wanted));
}

/// How many of the first segments of `path` the node takes; 0 if it does not match.
size_t segments_taken(const Node& node, Path path) {
  switch (node.takes) {
    case Node::Takes::literal:
      return path[0] == node.name ? 1 : 0;
    case Node::Takes::one_segment:
      return 1;
    case Node::Takes::document_id:
      return path.size() > 1 && (path[0] == "_design" || path[0] == "_local") ? 2 : 1;
    case Node::Takes::the_rest:
      break;
  }
  return path.size();
}

std::string_view join(Path segments, size_t room, std::string& storage) {
  if (segments.size() == 1) return segments[0];
  // All at once, so that earlier views of it stay valid.
  if (storage.empty()) storage.reserve(room);
  const size_t start = storage.size();
  for (const std::string_view segment : segments) storage.append(segment).append("/");
  storage.pop_back();
  return std::string_view(storage).substr(start);
}

struct Search {
  std::vector<Field>& params;
  std::string& storage;
  size_t room;

  const Node* find(const Node& node, Path path) {
    if (path.empty()) return node.refusal.handler ? &node : nullptr;
    for (const Node& child : node.children) {
      const size_t taken = segments_taken(child, path);
      const Node* found = taken == 0 ? nullptr : find(child, path.subspan(taken));
      if (!found) continue;
      if (child.takes != Node::Takes::literal)
        params.push_back({child.name, join(path.first(taken), room, storage)});
      return found;
    }
    return nullptr;
  }
};

/// As in CouchDB, a database that is missing or closed to the user is reported before a wrong method.
void check_database_first(Context& context) {
  if (context.find_param("db")) context.database();
}

Response refuse_method(const Node& node, Context& context) {
  check_database_first(context);
  std::string allowed;
  for (size_t index = 0; index < method_count; ++index) {
    const auto method = static_cast<Method>(index);
    const bool implied = method == Method::head && node.routes[static_cast<size_t>(Method::get)];
    if (node.routes[index] || node.uploads[index] || implied) {
      allowed.append(allowed.empty() ? "" : ",").append(method_name(method));
    }
  }
  return Response::error({"method_not_allowed", concat("Only ", allowed, " allowed")})
      .with_header("Allow", allowed);
}

Response refuse_path(Context& /*context*/) { throw not_found("missing"); }

}  // namespace

struct Router::State {
  Node root;
  std::list<Route> routes;
  Route unknown_path{.runs = Runs::on_loop, .handler = refuse_path};

  void add(Route added) {
    const Route& route = routes.emplace_back(std::move(added));
    Node* node = &root;
    for (const std::string_view segment : split(route.pattern, '/')) {
      if (!segment.empty()) node = &child_for(*node, segment);
    }
    const Route*& slot = (route.is_upload ? node->uploads : node->routes)[static_cast<size_t>(route.method)];
    if (slot)
      throw std::logic_error(concat("Two routes for ", method_name(route.method), ' ', route.pattern));
    slot = &route;
    node->refusal = {.runs = Runs::on_loop,
                     .handler = [node](Context& context) { return refuse_method(*node, context); }};
  }
};

Router::Router() : state_(std::make_unique<State>()) {}
Router::~Router() = default;

void Router::add(Method method, std::string_view pattern, Runs runs, Handler handler) {
  state_->add({method, std::string(pattern), runs, std::move(handler)});
}

void Router::add(std::initializer_list<Method> methods, std::string_view pattern, Runs runs,
                 const Handler& handler) {
  for (const Method method : methods) add(method, pattern, runs, handler);
}

void Router::add_any(std::string_view pattern, Runs runs, const Handler& handler) {
  for (size_t index = 0; index < method_count; ++index)
    add(static_cast<Method>(index), pattern, runs, handler);
}

void Router::add_upload(Method method, std::string_view pattern, Handler handler, RequestTest takes) {
  state_->add({.method = method,
               .pattern = std::string(pattern),
               .runs = Runs::on_pool,
               .handler = std::move(handler),
               .is_upload = true,
               .takes = takes});
}

const Route& Router::match(const Request& request, std::vector<Field>& params, std::string& storage) const {
  params.clear();
  storage.clear();
  const Node* node = Search{params, storage, request.target().size()}.find(state_->root, request.path());
  if (!node) return state_->unknown_path;

  const auto method = static_cast<size_t>(request.method());
  const Route* upload = node->uploads[method];
  if (upload && (!upload->takes || upload->takes(request))) return *upload;
  const Route* route = node->routes[method];
  if (!route && request.method() == Method::head) route = node->routes[static_cast<size_t>(Method::get)];
  return route ? *route : node->refusal;
}

std::vector<const Route*> Router::routes() const {
  std::vector<const Route*> all;
  for (const Route& route : state_->routes) all.push_back(&route);
  return all;
}

}  // namespace coppice::http
