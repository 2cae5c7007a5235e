#pragma once

#include "cluster/bson.hpp"
#include "support/error.hpp"

namespace coppice::mongodb {

/// MongoDB's codes, where we tell them apart.
enum class Code : int64_t {
  none = 0,
  unauthorized = 13,
  namespace_exists = 48,
  write_conflict = 112,
  duplicate_key = 11000,
};

/// A command that failed. What MongoDB said, which may name its hosts, is the Error's detail.
class Failure : public Error {
 public:
  /// From the driver's error and the server's reply.
  Failure(const bson_error_t& error, const bson_t* reply);
  /// Throws the first error that a reply lists for a write or its write concern, as the driver does not.
  static void check_writes(const Bson& reply);

  bool is(Code code) const { return code_ == static_cast<int64_t>(code); }
  /// Whether the same command may work a moment later: after an election, a migration or another's commit.
  bool may_pass() const { return may_pass_; }
  /// Of a commit: whether it is known not to have happened, so that the whole transaction can be made again.
  bool was_rolled_back() const { return was_rolled_back_; }

 private:
  struct Facts;
  explicit Failure(const Facts& facts);

  int64_t code_;
  bool may_pass_;
  bool was_rolled_back_;
};

}  // namespace coppice::mongodb
