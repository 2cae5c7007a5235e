#include "database/access/feed_history.hpp"

#include <utility>

#include "database/access/access_rule.hpp"
#include "database/changes.hpp"
#include "support/bytes.hpp"
#include "support/digest.hpp"
#include "support/encoding.hpp"

namespace coppice {
namespace {

using Era = FeedHistory::Era;

// Eras pile up only while roles change faster than the reader catches up.
constexpr size_t max_earlier_eras = 8;
// A forger gets one guess for each request.
constexpr size_t signature_bytes = 10;

/// Where the suffix's hyphen is, if the sequence is one of ours and has one.
size_t find_suffix(std::string_view since) {
  const size_t origin = since.find('-');
  if (origin == std::string_view::npos) return origin;
  const size_t end = since.find_first_not_of("0123456789abcdef", origin + 1);
  return end != std::string_view::npos && end > origin + 1 && since[end] == '-' ? end
                                                                                : std::string_view::npos;
}

/// Empty if the database has no key.
std::string signature_of(const Database& database, std::string_view eras) {
  const std::shared_ptr<const Security> security = database.security();
  if (security->feed_key().empty()) return {};
  std::string message;
  put_sized(message, database.store().identity().instance);
  put_sized(message, database.user().name.value_or(""));
  return hmac(DigestKind::sha256, security->feed_key(), message.append(eras)).substr(0, signature_bytes);
}

void write_era(std::string& out, const Era& era) {
  for (const uint64_t number : {era.fingerprint, era.delivered, era.began, era.served})
    put_varint(out, number);
  put_varint(out, era.principals.size());
  for (const std::string& principal : era.principals) put_sized(out, principal);
}

Era read_era(ByteReader& reader) {
  Era era{.fingerprint = reader.varint(),
          .delivered = reader.varint(),
          .began = reader.varint(),
          .served = reader.varint()};
  era.principals.resize(reader.count());
  for (std::string& principal : era.principals) principal = reader.sized();
  std::sort(era.principals.begin(), era.principals.end());
  return era;
}

/// Whether `before` saw all that `after` does.
bool covers(const Era& before, const Era& after) {
  return before.fingerprint == 0 || (before.fingerprint == after.fingerprint &&
                                     std::includes(before.principals.begin(), before.principals.end(),
                                                   after.principals.begin(), after.principals.end()));
}

}  // namespace

FeedHistory::FeedHistory(const Database& database, std::string_view since, Withdrawals withdrawals)
    : withdrawals_(database.user().is_server_admin() ? Withdrawals::off : withdrawals) {
  if (since.size() > 2 && since.front() == '"' && since.back() == '"')
    since = since.substr(1, since.size() - 2);
  const size_t hyphen = find_suffix(since);
  const std::string_view plain = since.substr(0, hyphen);
  start_ = parse_since(database.store(), plain);
  if (hyphen == std::string_view::npos) {
    if (start_ > 0) current_ = Era();
    return;
  }
  decode(database, since.substr(hyphen + 1));
  // It is another server's, or from before a restore, so the positions in it mean nothing here.
  if (plain == sequence_text(database.store(), start_)) return;
  earlier_.clear();
  if (current_) current_->began = current_->served = 0;
}

std::string_view FeedHistory::position_in(std::string_view sequence) {
  return sequence.substr(0, find_suffix(sequence));
}

void FeedHistory::decode(const Database& database, std::string_view suffix) try {
  const std::string bytes = from_base64url(suffix).value_or("");
  ByteReader reader(bytes);
  const std::string_view signature = reader.sized();
  const bool is_believed = tells_of_withdrawals() && !signature.empty() &&
                           equals_secret(signature, signature_of(database, reader.rest()));
  current_ = read_era(reader);
  while (!reader.empty() && earlier_.size() < max_earlier_eras) earlier_.push_back(read_era(reader));
  if (is_believed) return;
  current_->began = current_->served = 0;
  for (Era& era : earlier_) era.began = era.served = 0;
} catch (const Error& error) {
  if (error.name() != "corruption") throw;
  start_ = 0;
  current_.reset();
  earlier_.clear();
}

Sequence FeedHistory::follow(const ReadFilter& filter, Sequence position, Sequence latest) {
  Era now{.fingerprint = filter.access_rule() ? filter.access_rule()->fingerprint : 0,
          .principals = filter.principals()};
  if (current_ && (current_->fingerprint != now.fingerprint || current_->principals != now.principals)) {
    Era ended = *std::exchange(current_, std::nullopt);
    if (!covers(ended, now) || ended.served != 0 || !earlier_.empty()) {
      // What the reader had of still earlier eras may have been withdrawn since.
      for (Era& era : earlier_) era.delivered = 0;
      const bool is_comparable = ended.fingerprint == 0 || ended.fingerprint == now.fingerprint;
      ended.delivered = is_comparable ? position : 0;
      earlier_.push_back(std::move(ended));
      std::erase_if(earlier_, [&](const Era& era) {
        return now.fingerprint == 0 || (era.delivered == 0 && era.served == 0);
      });
      if (earlier_.size() > max_earlier_eras) earlier_.erase(earlier_.begin());
      position = 0;
    }
  }
  if (!current_) current_ = std::move(now);
  if (!tells_of_withdrawals()) return position;
  if (current_->served == 0) current_->began = latest;
  current_->served = std::max(current_->served, latest);
  return position;
}

std::string FeedHistory::suffix(const Database& database) const {
  if (current_->fingerprint == 0 && !tells_of_withdrawals()) return {};
  std::string eras;
  write_era(eras, *current_);
  for (const Era& era : earlier_) write_era(eras, era);
  std::string bytes;
  put_sized(bytes, tells_of_withdrawals() ? signature_of(database, eras) : "");
  return '-' + to_base64url(bytes + eras);
}

}  // namespace coppice
