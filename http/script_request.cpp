#include "http/script_request.hpp"

#include <map>

#include "database/info.hpp"
#include "support/random.hpp"

namespace coppice::http {
namespace {

/// A name may come twice in a request, but only once in an object.
struct Members {
  std::map<std::string, Json> by_name;

  void set(std::string_view name, Json value) { by_name[to_json(name).view().string()] = std::move(value); }

  void write_json(JsonWriter& writer) const {
    writer.begin_object();
    for (const auto& [name, value] : by_name) writer.field(name, value.view());
    writer.end_object();
  }
};

/// As CouchDB spells it, whatever the client sent: "Content-Type".
std::string capitalised(std::string_view header_name) {
  std::string name = to_lower(header_name);
  for (size_t at = 0; at < name.size(); ++at) {
    if ((at == 0 || name[at - 1] == '-') && name[at] >= 'a' && name[at] <= 'z') name[at] += 'A' - 'a';
  }
  return name;
}

Members headers_of(const Request& request) {
  std::map<std::string, std::string> joined;
  for (const Field& header : request.headers()) {
    std::string& value = joined[capitalised(header.name)];
    value.append(value.empty() ? "" : ", ").append(header.value);
  }
  Members headers;
  for (const auto& [name, value] : joined) headers.set(name, to_json(value));
  return headers;
}

Members query_of(const Request& request) {
  Members query;
  for (const auto& [name, value] : request.query_fields()) {
    const bool is_key = name == "key" || name == "keys" || name == "startkey" || name == "endkey";
    std::optional<Json> parsed = is_key ? Json::try_parse(value) : std::nullopt;
    query.set(name, parsed ? std::move(*parsed) : to_json(value));
  }
  return query;
}

Members form_of(const Request& request) {
  Members form;
  if (!request.has_content_type("application/x-www-form-urlencoded")) return form;
  std::string storage;
  for (const auto& [name, value] : parse_form(request.body(), storage)) form.set(name, to_json(value));
  return form;
}

Members cookies_of(const Request& request) {
  Members cookies;
  for (const std::string_view pair : split(request.header("Cookie").value_or(""), ';')) {
    const size_t equals = pair.find('=');
    if (equals != std::string_view::npos) {
      cookies.set(trim(pair.substr(0, equals)), to_json(trim(pair.substr(equals + 1))));
    }
  }
  return cookies;
}

Json body_of(const Request& request) {
  const bool has_none = request.method() == Method::get || request.method() == Method::head;
  return to_json(has_none ? "undefined" : request.body());
}

}  // namespace

Json script_request(Context& context, JsonView parsed_body) {
  const Request& request = context.request();
  const Database& database = context.database();
  const std::vector<std::string_view> path(request.path().begin(), request.path().end());
  const std::optional<std::string_view> id = context.find_param("id");
  return json_object({{"info", database_info(database).view()},
                      {"uuid", random_uuid()},
                      {"id", (id ? to_json(*id) : Json()).view()},
                      {"method", request.method_text()},
                      {"requested_path", path},
                      {"path", path},
                      {"raw_path", request.target()},
                      {"query", query_of(request)},
                      {"headers", headers_of(request)},
                      {"body", parsed_body.exists() ? parsed_body : body_of(request).view()},
                      {"peer", request.peer()},
                      {"form", form_of(request)},
                      {"cookie", cookies_of(request)},
                      {"userCtx", database.user_context().view()},
                      {"secObj", database.security()->json()}});
}

}  // namespace coppice::http
