#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "http/context.hpp"

// What the routes for documents and attachments share.
namespace coppice::http {

/// CouchDB's document routes take any value but "true" for false.
bool is_set(const Request& request, std::string_view name);

/// The options in the query, without those that name revisions.
ReadOptions read_options(const Request& request);

/// These throw Error "bad_request".
RevId parse_rev(JsonView json);
std::vector<RevId> parse_revs(JsonView json);

/// A body of the form {"id": ["rev", ...]}, with one `Entry` for each id.
template <class Entry>
std::vector<Entry> read_revs_by_id(const Request& request) {
  request.require_content_type();
  const Json body = request.json_object();
  std::vector<Entry> entries;
  for (const JsonMember& member : body.view().members()) {
    entries.push_back({.id = member.key.string(), .revs = parse_revs(member.value)});
  }
  return entries;
}

/// The revision that `rev`, If-Match and the body name, which may be none. They must agree.
RevId requested_rev(const Request& request, const RevId& in_body = {});

/// The path's {docid}, for a write.
std::string document_id(const Context& context);

/// Adds it, in place of any of the same name.
void set_attachment(Document& document, Attachment attachment);

/// For Location.
std::string document_url(const Context& context, std::string_view id);

/// {"ok", "id", "rev"}. Throws the result's error.
Response saved_reply(Status status, const WriteResult& result);

/// Writes one document and answers with `reply`. No thread waits for the commit, and a small write that needs
/// no script never leaves the loop.
using SaveReply = Response (*)(Context&, const WriteResult&);
Response save(Context& context, Document document, WriteMode mode, SaveReply reply);

}  // namespace coppice::http
