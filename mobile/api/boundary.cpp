#include "mobile/api/boundary.hpp"

#include <cstdlib>
#include <new>

#include "support/json_writer.hpp"

namespace coppice::mobile {
namespace {

/// For when there is no memory even for the error. coppice_free knows it.
coppice_error out_of_memory{"out_of_memory", "There is not enough memory.", "There is not enough memory."};

char* allocate(size_t size) {
  auto* const memory = static_cast<char*>(std::malloc(size));
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

/// One block, so that one call frees it.
coppice_error* give_error(const Error& error) {
  const std::string_view message = error.what();
  char* const block = allocate(sizeof(coppice_error) + error.name().size() + error.reason().size() +
                               message.size() + sizeof "\0\0");
  char* next = block + sizeof(coppice_error);
  const auto place = [&](std::string_view text) {
    const char* const start = next;
    next += text.copy(next, text.size());
    *next++ = '\0';
    return start;
  };
  return new (block) coppice_error{place(error.name()), place(error.reason()), place(message)};
}

}  // namespace

void report_exception(coppice_error** error) noexcept {
  if (error == nullptr) return;
  try {
    *error = give_error(current_error());
  } catch (const std::bad_alloc&) {
    *error = &out_of_memory;
  }
}

void require(bool is_given, std::string_view what) {
  if (!is_given) throw bad_request(concat("The argument `", what, "` is null."));
}

std::string_view text_argument(const char* text, std::string_view what) {
  require(text != nullptr, what);
  return text;
}

std::string_view name_argument(coppice_name name, std::string_view what) {
  require(name.data != nullptr, what);
  return {name.data, name.size};
}

Json json_argument(const char* text, std::string_view what) {
  require(text != nullptr, what);
  try {
    return Json::parse(text);
  } catch (const Error& error) {
    throw Error(
        error.name(), error.reason(),
        concat("in the argument `", what, "`", std::string_view(error.what()).substr(error.reason().size())));
  }
}

Json options_argument(const char* text) {
  if (text == nullptr) return Json::trusted("{}");
  Json options = json_argument(text, "options");
  if (!options.view().is_object()) throw bad_request("The options must be a JSON object.");
  return options;
}

RevId rev_argument(const char* text) { return text == nullptr ? RevId() : RevId::parse(text); }

char* give(std::string_view text) {
  char* const copy = allocate(text.size() + 1);
  copy[text.copy(copy, text.size())] = '\0';
  return copy;
}

char* give_saved(std::string_view id, const RevId& rev) {
  return give(json_object({{"id", id}, {"rev", rev}}));
}

Json error_json(const Error& error) {
  return json_object({{"error", error.name()}, {"reason", error.reason()}});
}

}  // namespace coppice::mobile

void coppice_free(void* text_or_error) {
  if (text_or_error != &coppice::mobile::out_of_memory) std::free(text_or_error);
}
