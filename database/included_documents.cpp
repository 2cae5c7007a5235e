#include "database/included_documents.hpp"

#include "database/annotations.hpp"
#include "database/attachments.hpp"
#include "database/read_filter.hpp"

namespace coppice {
namespace {

template <class Output>
void append_result(Output& out, std::string& text, const ReadResult& result) {
  if (result.missing) {
    text += "null";
  } else {
    append_document(out, result.document, result.format({}));
  }
}

}  // namespace

IncludedDocuments::IncludedDocuments(const Database& database, const DocumentReader& reader,
                                     std::span<const DocumentHead> heads, IncludeOptions options) {
  const ReadFilter filter(database);
  std::vector<Document> loaded = reader.load_winners(heads);
  const std::vector<bool> readable = filter.may_read(reader, loaded);
  documents_.reserve(loaded.size());
  for (size_t index = 0; index < loaded.size(); ++index) {
    ReadResult& result = documents_.emplace_back(ReadResult{.document = std::move(loaded[index])});
    result.missing = !readable[index] || !filter.reveal(result.document);
    if (result.missing) continue;
    if (options.conflicts) result.annotations = conflict_annotation(heads[index].leaves);
    if (!options.attachments) continue;
    for (Attachment& stub : result.document.attachments)
      stub.content = open_or_fetch(database, reader, result.document.id, stub);
  }
}

const Document* IncludedDocuments::find(size_t index) const {
  return documents_[index].missing ? nullptr : &documents_[index].document;
}

void IncludedDocuments::append(Payload& out, size_t index) const {
  append_result(out, out.text(), documents_[index]);
}

void IncludedDocuments::append(std::string& out, size_t index) const {
  append_result(out, out, documents_[index]);
}

}  // namespace coppice
