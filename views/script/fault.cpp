#include "views/script/fault.hpp"

#include <vector>

#include "support/text.hpp"
#include "views/script/conversion.hpp"

namespace coppice::script {

Fault Fault::take(Runtime& runtime) {
  JSContext* const context = runtime.context();
  const Value thrown(context, JS_GetException(context));
  runtime.throw_if_stopped();
  Fault fault{.message = "a value that cannot be written as JSON"};
  try {
    if (JS_IsError(context, thrown.get())) {
      fault.name = Text(context, thrown["name"].get()).str();
      fault.message = Text(context, thrown["message"].get()).str();
    }
    fault.value = to_json(runtime, thrown.get());
    if (fault.name.empty()) fault.message = text_of(fault.value);
  } catch (const PendingException&) {
    JS_FreeValue(context, JS_GetException(context));
  }
  return fault;
}

std::string Fault::describe() const { return name.empty() ? message : concat(name, ": ", message); }

std::optional<Error> Fault::named_error() const {
  if (value["error"].is_string() && value["reason"].exists()) {
    return Error(value["error"].string(), text_of(value["reason"]));
  }
  std::vector<JsonView> items;
  for (const JsonView item : value.view().elements()) items.push_back(item);
  if (items.size() != 3 || (items[0].string() != "error" && items[0].string() != "fatal"))
    return std::nullopt;
  return Error(text_of(items[1]), text_of(items[2]));
}

Error Fault::to_error(const std::string& otherwise) const {
  return named_error().value_or(Error(name.empty() ? otherwise : name, message));
}

std::string text_of(JsonView value) { return value.is_string() ? value.string() : std::string(value.text()); }

}  // namespace coppice::script
