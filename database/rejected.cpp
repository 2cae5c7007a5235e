#include "database/rejected.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <mutex>
#include <set>

#include "database/folder.hpp"
#include "database/restoring.hpp"
#include "support/dates.hpp"
#include "support/digest.hpp"
#include "support/encoding.hpp"
#include "support/json_writer.hpp"
#include "support/options.hpp"
#include "support/random.hpp"

namespace coppice {
namespace {

// Each has two notes, so that a listing reads no bodies. A key is 24 hex digits for the user, 8 that count
// their revisions, and 8 random ones, lest an admin's stale key name a later revision.
constexpr std::string_view heading_prefix = "rejected/";
constexpr std::string_view body_prefix = "rejected-body/";
constexpr size_t user_digits = 24;
constexpr size_t count_digits = 8;

constexpr size_t longest_reason = 1000;
constexpr size_t max_page_rows = 1000;
// For one reply's documents, and for one commit.
constexpr uint64_t batch_bytes = uint64_t{4} << 20;

struct Entry {
  std::string key;
  /// The row's members, and the user's `roles`.
  Json heading;
  std::string id = heading["id"].string();
  RevId rev = RevId::parse(heading["rev"].string());
  uint64_t bytes = heading["bytes"].integer().value_or(0);
};

std::string user_key(std::string_view name) {
  return to_hex(digest(DigestKind::sha256, name)).substr(0, user_digits);
}

/// Visits the entries that fit, in order, until `visit` returns false.
void scan_entries(const DocumentReader& reader, const RejectedQuery& query, FunctionRef<bool(Entry)> visit) {
  KeyRange range = KeyRange::with_prefix(concat(heading_prefix, query.user ? user_key(*query.user) : ""));
  std::set<std::string_view> keys;
  if (query.keys) {
    if (query.keys->empty()) return;
    keys.insert(query.keys->begin(), query.keys->end());
    range.begin = std::max(range.begin, concat(heading_prefix, *keys.begin()));
    range.end = std::min(range.end, key_after(concat(heading_prefix, *keys.rbegin())));
  }
  if (!query.after.empty())
    range.begin = std::max(range.begin, key_after(concat(heading_prefix, query.after)));
  if (range.begin >= range.end) return;
  reader.scan_notes(range, [&](std::string_view name, std::string_view heading) {
    const std::string_view key = name.substr(heading_prefix.size());
    if (query.keys && !keys.contains(key)) return true;
    if (query.id && JsonView::trusted(heading)["id"].string() != *query.id) return true;
    return visit({std::string(key), Json::trusted(std::string(heading))});
  });
}

struct Page {
  std::vector<Entry> entries;
  bool has_more = false;

  Json next() const { return has_more && !entries.empty() ? to_json(entries.back().key) : Json(); }
};

Page read_page(const DocumentReader& reader, const RejectedQuery& query, const RejectedPage& options) {
  Page page;
  uint64_t bytes = 0;
  scan_entries(reader, query, [&](Entry entry) {
    page.has_more = page.entries.size() == std::min(options.limit, max_page_rows) || bytes >= batch_bytes;
    if (page.has_more) return false;
    bytes += options.include_docs ? entry.bytes : entry.heading.text().size();
    page.entries.push_back(std::move(entry));
    return true;
  });
  return page;
}

void erase_entry(std::string_view key, std::vector<NoteChange>& changes) {
  for (const std::string_view prefix : {heading_prefix, body_prefix})
    changes.push_back({concat(prefix, key)});
}

Document load_document(const DocumentReader& reader, const Entry& entry) {
  const std::optional<std::string> body = reader.note(concat(body_prefix, entry.key));
  if (!body) throw corruption(concat("The rejected revision ", entry.key, " has lost its body."));
  return parse_document(JsonView::trusted(*body));
}

/// For an entry that an earlier reader gave.
Document load_if_still_kept(const DocumentReader& reader, const Entry& entry) {
  if (!reader.note(concat(heading_prefix, entry.key))) throw not_found("missing");
  return load_document(reader, entry);
}

void write_row(JsonWriter& writer, const Entry& entry, JsonView document) {
  writer.begin_object().field("key", entry.key);
  for (const JsonMember& member : entry.heading.view().members()) writer.field(member);
  if (document.exists()) writer.field("doc", document);
  writer.end_object();
}

/// Which of these revisions the database holds.
template <class Items, class IdOf, class RevOf>
std::vector<bool> find_held(const DocumentReader& reader, const Items& items, IdOf id_of, RevOf rev_of) {
  std::vector<std::string_view> ids;
  for (const auto& item : items) ids.emplace_back(std::invoke(id_of, item));
  const auto records = reader.records(ids);
  std::vector<bool> held;
  for (size_t index = 0; index < ids.size(); ++index)
    held.push_back(records[index] && records[index]->tree.find(std::invoke(rev_of, items[index])));
  return held;
}

/// After a failed write, the store is mended only while nobody reads.
void write_between_reads(const Database& database, std::optional<DocumentReader>& reader,
                         std::span<const NoteChange> changes) {
  reader.reset();
  database.store().write_notes(changes);
  reader = database.store().read();
}

/// True if there were any. The reader is then a new one.
bool drop_held(const Database& database, std::optional<DocumentReader>& reader,
               const std::vector<Entry>& entries) {
  const std::vector<bool> held = find_held(*reader, entries, &Entry::id, &Entry::rev);
  std::vector<NoteChange> changes;
  for (size_t index = 0; index < entries.size(); ++index) {
    if (held[index]) erase_entry(entries[index].key, changes);
  }
  if (changes.empty()) return false;
  write_between_reads(database, reader, changes);
  return true;
}

/// One user's entries, while they are added to.
class UserEntries {
 public:
  UserEntries(const Database& database, DocumentReader reader)
      : database_(database), reader_(std::move(reader)) {
    scan_entries(*reader_, {.user = database.user().name.value_or("")}, [&](Entry entry) {
      bytes_ += entry.bytes;
      entries_.push_back(std::move(entry));
      return true;
    });
    if (entries_.empty()) return;
    const std::string count = entries_.back().key.substr(user_digits, count_digits);
    count_ = std::stoul(count, nullptr, 16);
  }

  void add(const Rejection& rejection) {
    const Document& document = rejection.document;
    const auto is_same = [&](const Entry& entry) {
      return entry.id == document.id && entry.rev == document.rev();
    };
    if (json_bytes(document) > max_rejected_revision_bytes ||
        std::any_of(entries_.begin(), entries_.end(), is_same))
      return;
    std::string body = whole_json(document);
    Entry entry{next_key(), heading(rejection, body.size())};
    std::erase_if(entries_, [&](const Entry& old) {
      const bool is_ancestor = old.id == document.id && std::find(document.revs.begin(), document.revs.end(),
                                                                  old.rev) != document.revs.end();
      if (is_ancestor) release(old);
      return is_ancestor;
    });
    while (!entries_.empty() &&
           (entries_.size() >= max_rejected_revisions || bytes_ + entry.bytes > max_rejected_bytes)) {
      release(entries_.front());
      entries_.pop_front();
    }
    changes_.push_back({concat(heading_prefix, entry.key), entry.heading.text()});
    changes_.push_back({concat(body_prefix, entry.key), std::move(body)});
    bytes_ += entry.bytes;
    unsaved_bytes_ += entry.bytes;
    entries_.push_back(std::move(entry));
    if (unsaved_bytes_ >= batch_bytes) save();
  }

  /// The last of these, without those that they would displace. A few claims can name gigabytes.
  static std::span<const Rejection> fitting(std::span<const Rejection> rejections) {
    const size_t most = std::min(rejections.size(), max_rejected_revisions);
    size_t count = 0;
    for (uint64_t room = max_rejected_bytes; count < most; ++count) {
      const uint64_t bytes = json_bytes(rejections[rejections.size() - 1 - count].document);
      if (bytes > max_rejected_revision_bytes) continue;
      if (bytes > room) break;
      room -= bytes;
    }
    return rejections.last(count);
  }

  void save() {
    write_between_reads(database_, reader_, std::exchange(changes_, {}));
    unsaved_bytes_ = 0;
  }

 private:
  static uint64_t json_bytes(const Document& document) {
    uint64_t bytes = document.body.size();
    for (const Attachment& attachment : document.attachments) {
      if (attachment.content) bytes += attachment.content->size() / 3 * 4;
      if (is_only_claimed(attachment)) bytes += attachment.length / 3 * 4;
    }
    return bytes;
  }

  /// The sender named content that the database holds now, but may not by the time of a replay.
  static bool is_only_claimed(const Attachment& attachment) {
    return !attachment.content && attachment.claim == AttachmentClaim::held;
  }

  /// Those of the nearest ancestor that has a body, if the sender may read it.
  std::vector<Attachment> inherited_attachments(const Document& document) const try {
    const std::string_view id = document.id;
    const auto records = reader_->records({&id, 1});
    if (!records.front() || document.revs.empty()) return {};
    for (const RevId& rev : std::span(document.revs).subspan(1)) {
      const Revision* const ancestor = records.front()->tree.find(rev);
      if (ancestor != nullptr && ancestor->body != 0) return database_.get(id, rev).document.attachments;
    }
    return {};
  } catch (const Error& error) {
    if (error.name() != "not_found" && error.name() != "forbidden") throw;
    return {};
  }

  /// Compaction may take the ancestor before a replay. What there is no room for stays a stub.
  void open_stubs(Document& document) {
    std::map<std::string, Attachment*> stubs;
    for (Attachment& attachment : document.attachments) {
      if (!attachment.content && attachment.revpos != 0U) stubs.emplace(attachment.name, &attachment);
    }
    if (stubs.empty() || opened_bytes_ >= max_rejected_bytes) return;
    uint64_t bytes = json_bytes(document);
    for (Attachment& stored : inherited_attachments(document)) {
      const auto found = stubs.find(stored.name);
      if (found == stubs.end() || !reader_->holds_attachment(stored)) continue;
      Attachment& stub = *found->second;
      const uint64_t with_it = bytes + stored.length / 3 * 4;
      if ((stub.revpos && stub.revpos != stored.revpos) || with_it > max_rejected_revision_bytes) continue;
      bytes = with_it;
      opened_bytes_ += stored.length;
      stored.content = reader_->open_attachment(stored);
      stub = std::move(stored);
    }
  }

  std::string whole_json(Document document) {
    for (Attachment& attachment : document.attachments) {
      if (is_only_claimed(attachment)) attachment.content = reader_->open_attachment(attachment);
    }
    open_stubs(document);
    return document_json(document, {.revisions = true, .attachments = AttachmentForm::base64}).text();
  }

  std::string next_key() {
    ++count_;
    std::string bytes;
    for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(count_ >> shift);
    return user_key(database_.user().name.value_or("")) + to_hex(bytes + random_bytes(4));
  }

  Json heading(const Rejection& rejection, uint64_t bytes) const {
    const User& user = database_.user();
    return json_object({{"user", user.name ? to_json(*user.name) : Json()},
                        {"roles", user.roles},
                        {"id", rejection.document.id},
                        {"rev", rejection.document.rev()},
                        {"deleted", rejection.document.deleted},
                        {"error", rejection.error.name().substr(0, longest_reason)},
                        {"reason", rejection.error.reason().substr(0, longest_reason)},
                        {"time", iso_date(current_time())},
                        {"bytes", bytes}});
  }

  void release(const Entry& entry) {
    bytes_ -= entry.bytes;
    erase_entry(entry.key, changes_);
  }

  const Database& database_;
  std::optional<DocumentReader> reader_;
  std::deque<Entry> entries_;
  uint64_t bytes_ = 0;
  uint64_t count_ = 0;
  std::vector<NoteChange> changes_;
  uint64_t unsaved_bytes_ = 0;
  /// Copied for stubs, which cost a request nothing to name.
  uint64_t opened_bytes_ = 0;
};

/// Keeps two requests of one user from both taking the last room. Two servers on one store still may, until
/// the user's next refusal.
std::mutex& mutex_for(const User& user) {
  static std::array<std::mutex, 64> mutexes;
  return mutexes[std::hash<std::optional<std::string>>()(user.name) % mutexes.size()];
}

RejectedQuery query_of(const Options& request) {
  RejectedQuery query{.after = request.text("after")};
  if (request["user"].exists()) query.user = request.text("user");
  if (request.has("id")) query.id = request.text("id");
  if (!request.has("keys")) return query;
  query.keys.emplace();
  for (const JsonView key : request["keys"].elements()) {
    if (key.is_string()) query.keys->push_back(key.string());
  }
  if (!request["keys"].is_array() || query.keys->size() != request["keys"].size())
    throw bad_request("The option `keys` must be an array of strings.");
  return query;
}

User sender_of(const Entry& entry) {
  User user;
  if (entry.heading["user"].is_string()) user.name = entry.heading["user"].string();
  for (const JsonView role : entry.heading["roles"].elements()) user.roles.push_back(role.string());
  return user;
}

}  // namespace

void keep_rejected(const Database& database, std::span<const Rejection> rejections) {
  if (rejections.empty() || database.is_admin()) return;
  rejections = UserEntries::fitting(rejections);
  const std::lock_guard lock(mutex_for(database.user()));
  DocumentReader reader = database.store().read();
  const std::vector<bool> held = find_held(
      reader, rejections, [](const Rejection& rejection) { return std::string_view(rejection.document.id); },
      [](const Rejection& rejection) { return rejection.document.rev(); });
  UserEntries entries(database, std::move(reader));
  for (size_t index = 0; index < rejections.size(); ++index) {
    if (!held[index]) entries.add(rejections[index]);
  }
  entries.save();
}

void copy_rejected(const DocumentReader& from, DocumentStore& to) {
  scan_entries(from, {}, [&](const Entry& entry) {
    const NoteChange notes[] = {{concat(body_prefix, entry.key), from.note(concat(body_prefix, entry.key))},
                                {concat(heading_prefix, entry.key), entry.heading.text()}};
    if (notes[0].value) to.write_notes(notes);
    return true;
  });
}

Json list_rejected(const Database& database, const RejectedQuery& query, const RejectedPage& options) {
  database.require_admin();
  std::optional<DocumentReader> reader = database.store().read();
  Page page = read_page(*reader, query, options);
  while (drop_held(database, reader, page.entries)) page = read_page(*reader, query, options);
  uint64_t total = 0;
  scan_entries(*reader, {query.user, query.id, query.keys},
               [&](const Entry& /*entry*/) { return ++total > 0; });

  std::string text;
  JsonWriter writer(text);
  writer.begin_object().field("total_rows", total).key("rows").begin_array();
  for (const Entry& entry : page.entries) {
    write_row(
        writer, entry,
        options.include_docs ? document_json(load_document(*reader, entry), {.revisions = true}) : Json());
  }
  writer.end_array().field("next", page.next().view()).end_object();
  return Json::trusted(std::move(text));
}

Json read_rejected(const Database& database, std::string_view key, AttachmentForm attachments) {
  database.require_admin();
  const DocumentReader reader = database.store().read();
  const Page page = read_page(reader, {.keys = std::vector{std::string(key)}}, {});
  if (page.entries.empty()) throw not_found("missing");
  std::string text;
  JsonWriter writer(text);
  write_row(writer, page.entries.front(),
            document_json(load_document(reader, page.entries.front()),
                          {.revisions = true, .attachments = attachments}));
  return Json::trusted(std::move(text));
}

Json replay_rejected(const Database& database, JsonView request) {
  database.require_admin();
  const Options given(Json(request), {"user", "id", "keys", "after", "as", "validate"});
  const bool as_sender = given.choice("as", {"admin", "user"}) == 1;
  User admin = database.user();
  if (!given.flag("validate", true)) {
    if (as_sender) throw bad_request("Only a replay as the admin can skip validation.");
    admin.require_server_admin();
    admin = restoring(std::move(admin));
  }
  const Page page = read_page(database.store().read(), query_of(given), {.limit = max_page_rows});

  std::string text;
  JsonWriter writer(text);
  std::vector<NoteChange> taken;
  uint64_t replayed = 0;
  writer.begin_object().field("ok", true).key("results").begin_array();
  for (const Entry& entry : page.entries) {
    writer.begin_object().field("key", entry.key).field("id", entry.id).field("rev", entry.rev);
    try {
      Document document = load_if_still_kept(database.store().read(), entry);
      database.folder()
          .open(database.name(), as_sender ? sender_of(entry) : admin)
          .put(std::move(document), WriteMode::replicate);
      erase_entry(entry.key, taken);
      ++replayed;
      writer.field("ok", true);
    } catch (const Error& error) {
      writer.field("error", error.name()).field("reason", error.reason());
    }
    writer.end_object();
  }
  database.store().write_notes(taken);
  writer.end_array().field("replayed", replayed).field("next", page.next().view()).end_object();
  return Json::trusted(std::move(text));
}

uint64_t discard_rejected(const Database& database, const RejectedQuery& query) {
  database.require_admin();
  uint64_t discarded = 0;
  for (RejectedQuery rest = query;;) {
    const Page page = read_page(database.store().read(), rest, {.limit = max_page_rows});
    std::vector<NoteChange> changes;
    for (const Entry& entry : page.entries) erase_entry(entry.key, changes);
    database.store().write_notes(changes);
    discarded += page.entries.size();
    if (!page.has_more) return discarded;
    rest.after = page.entries.back().key;
  }
}

}  // namespace coppice
