#include "engine/document.hpp"

#include "support/error.hpp"
#include "support/text.hpp"

namespace coppice {

void check_document_id(std::string_view id) {
  const auto illegal = [](std::string reason) { return Error("illegal_docid", std::move(reason)); };
  if (id.empty()) throw illegal("Document id must not be empty");
  if (!is_utf8(id)) throw illegal("Document id must be valid UTF-8");
  if (id == design_prefix || id == local_prefix) throw illegal(concat("Illegal document id `", id, '`'));
  if (id.starts_with('_') && !is_design_id(id) && !is_local_id(id)) {
    throw illegal("Only reserved document ids may start with underscore.");
  }
}

void check_attachment_name(std::string_view name) {
  if (!is_utf8(name)) throw bad_request("Attachment name is not UTF-8 encoded");
  if (name.starts_with('_')) {
    throw bad_request(concat("Attachment name '", name, "' starts with prohibited character '_'"));
  }
}

}  // namespace coppice
