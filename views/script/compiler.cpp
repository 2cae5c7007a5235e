#include "views/script/compiler.hpp"

#include "support/text.hpp"

namespace coppice::script {
namespace {

/// The byte at which QuickJS's line and column point. Both count from 1, and columns count characters.
size_t offset_of(std::string_view source, int32_t line, int32_t column) {
  size_t offset = 0;
  for (; offset < source.size() && line > 1; ++offset) line -= source[offset] == '\n';
  for (; offset < source.size(); ++offset) {
    const bool starts_character = (static_cast<unsigned char>(source[offset]) & 0xC0) != 0x80;
    if (starts_character && --column <= 0) break;
  }
  return offset;
}

int32_t integer_member(JSContext* context, const Value& object, const char* name) {
  int32_t number = 0;
  checked(JS_ToInt32(context, &number, object[name].get()));
  return number;
}

/// A statement cannot be an anonymous function, and the parser stops at the "(" of one that is. That finds it
/// however many strings, comments and helpers come first. Returns `source` with that function as an
/// expression.
std::string with_function_as_expression(JSContext* context, std::string source,
                                        const std::string& file_name) {
  const JSValue compiled = run_script(context, [&] {
    return JS_Eval(context, source.c_str(), source.size(), file_name.c_str(),
                   JS_EVAL_TYPE_GLOBAL | JS_EVAL_FLAG_COMPILE_ONLY);
  });
  if (!JS_IsException(compiled)) {
    JS_FreeValue(context, compiled);
    return source;
  }
  const Value error(context, JS_GetException(context));
  const size_t stop = offset_of(source, integer_member(context, error, "lineNumber"),
                                integer_member(context, error, "columnNumber"));
  constexpr std::string_view keyword = "function";
  const size_t start = source.rfind(keyword, stop);
  if (start != std::string::npos && source[stop] == '(' && source.find('(', start) == stop) {
    source.insert(start, ";0,");
  }
  return source;
}

}  // namespace

Value evaluate_function(Runtime& runtime, const std::string& source, const std::string& file_name) {
  JSContext* const context = runtime.context();
  Value result = runtime.evaluate(with_function_as_expression(context, source, file_name), file_name);
  if (!JS_IsUndefined(result.get())) return result;

  // A declaration has no value. In parentheses a lone one has, and anything more is an error.
  const std::string declaration = source.substr(0, source.find_last_not_of("; \t\r\n") + 1);
  try {
    return runtime.evaluate(concat('(', declaration, "\n)"), file_name);
  } catch (const PendingException&) {
    JS_FreeValue(context, JS_GetException(context));
    return result;
  }
}

}  // namespace coppice::script
