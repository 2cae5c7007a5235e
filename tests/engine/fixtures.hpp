#pragma once

#include <string>
#include <vector>

#include "engine/document_json.hpp"
#include "engine/document_store.hpp"
#include "support/text.hpp"

namespace coppice {

/// "3-c<b<a" is the revision 3-c, its parent 2-b and its grandparent 1-a.
inline std::vector<RevId> revs(std::string_view path) {
  const std::vector<std::string_view> parts = split(path, '<');
  std::vector<RevId> ids = {RevId::parse(parts.front())};
  for (size_t index = 1; index < parts.size(); ++index)
    ids.emplace_back(ids.front().generation() - index, parts[index]);
  return ids;
}

inline Document document_from(std::string_view json) { return parse_document(Json::parse(json)); }

/// Saves an edit, and throws if it is refused.
inline RevId save(DocumentStore& database, Document document) {
  const WriteResult result = database.write({std::move(document)}, WriteMode::edit).front();
  if (result.error) throw Error(*result.error);
  return result.rev;
}

inline void replicate(DocumentStore& database, Document document) {
  database.write({std::move(document)}, WriteMode::replicate);
}

}  // namespace coppice
