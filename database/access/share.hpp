#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "database/read_filter.hpp"

namespace coppice {

/// The documents that one member may read, at one moment, by id. Listings, counts and queries are answered
/// from it, so that they cost what the member can see and tell of nothing else.
struct Share {
  struct Entry {
    std::string id;
    Sequence sequence = 0;
    /// Every winner from this change on has named the member.
    Sequence since = 0;
    /// Whether it has had no other revision.
    bool is_new = false;
    bool in_conflict = false;
  };

  /// Of the database, when this was true of it.
  DatabaseState state;
  /// In order of id.
  std::vector<Entry> live;
  std::vector<Entry> deleted;

  /// Null unless it is live.
  const Entry* find(std::string_view id) const;
  /// In ascending order, whatever the range's direction.
  static std::span<const Entry> within(const std::vector<Entry>& entries, const IdRange& range);
};

/// A database at one moment, as one restricted member sees it. It pins old data.
class MemberView {
 public:
  /// Nothing unless the database's user is restricted. It waits for the index of access to be complete.
  static std::optional<MemberView> open(const Database& database);

  const DocumentReader& reader() const { return reader_; }
  const std::shared_ptr<const Share>& share() const { return share_; }
  /// As DocumentReader::list, and DocumentStore::start_listing.
  std::vector<DocumentHead> list(const IdRange& range, size_t limit) const;
  ListingStart start_listing(IdRange range, uint64_t skip) const;

 private:
  MemberView(DocumentReader reader, std::shared_ptr<const Share> share)
      : reader_(std::move(reader)), share_(std::move(share)) {}

  DocumentReader reader_;
  std::shared_ptr<const Share> share_;
};

/// The shares that were used last, in all of a folder's databases, so that the next page or query need only
/// read what has changed. Any thread may call any method.
class ShareCache {
 public:
  /// Null if there is none.
  std::shared_ptr<const Share> find(const std::string& key);
  void keep(const std::string& key, std::shared_ptr<const Share> share);

 private:
  struct Kept {
    std::string key;
    std::shared_ptr<const Share> share;
    size_t bytes = 0;
  };

  std::mutex mutex_;
  /// The most recently used first.
  std::list<Kept> kept_;
  std::map<std::string_view, std::list<Kept>::iterator> by_key_;
  size_t bytes_ = 0;
};

}  // namespace coppice
