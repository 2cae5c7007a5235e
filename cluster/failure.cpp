#include "cluster/failure.hpp"

#include <mongoc/mongoc.h>

#include <algorithm>

namespace coppice::mongodb {
namespace {

constexpr int64_t passing_codes[] = {
    // The network: HostUnreachable, HostNotFound, NetworkTimeout, NetworkInterfaceExceededTimeLimit,
    // SocketException.
    6, 7, 89, 202, 9001,
    // Elections: ShutdownInProgress, FailedToSatisfyReadPreference, ReadConcernMajorityNotAvailableYet,
    // LinearizableReadConcernError, PrimarySteppedDown, NotWritablePrimary, InterruptedAtShutdown,
    // InterruptedDueToReplStateChange, NotPrimaryNoSecondaryOk, NotPrimaryOrSecondary.
    91, 133, 134, 187, 189, 10107, 11600, 11602, 13435, 13436,
    // Waiting: LockTimeout, LockBusy, MaxTimeMSExpired, WriteConcernTimeout, ExceededTimeLimit,
    // TemporarilyUnavailable.
    24, 46, 50, 64, 262, 365,
    // Other work: CallbackCanceled, WriteConflict, ConflictingOperationInProgress, QueryPlanKilled,
    // SnapshotUnavailable, StaleDbVersion, NoSuchTransaction, Interrupted, StaleConfig.
    90, 112, 117, 175, 246, 249, 251, 11601, 13388};
/// SnapshotTooOld and StaleChunkHistory.
constexpr int64_t expired_codes[] = {239, 250};
/// TransactionTooLarge, TransactionTooLargeForCache and BSONObjectTooLarge.
constexpr int64_t too_large_codes[] = {257, 388, 10334};

template <size_t count>
bool is_among(int64_t code, const int64_t (&codes)[count]) {
  return std::find(std::begin(codes), std::end(codes), code) != std::end(codes);
}

bool has_label(const BsonView& reply, std::string_view label) {
  bool found = false;
  reply["errorLabels"].for_each([&](const BsonView& element) { found = found || element.text() == label; });
  return found;
}

}  // namespace

struct Failure::Facts {
  int64_t code = 0;
  std::string message;
  bool is_out_of_reach = false;
  BsonView reply;

  bool was_rolled_back() const { return has_label(reply, "TransientTransactionError"); }
  bool may_pass() const {
    return is_out_of_reach || is_among(code, passing_codes) || was_rolled_back() ||
           has_label(reply, "UnknownTransactionCommitResult");
  }

  Error error() const {
    if (is_among(code, expired_codes))
      return {"service_unavailable", "The request has outlasted the history that the store keeps.", message};
    if (is_among(code, too_large_codes))
      return {"too_large", "The write is too large for one transaction.", message};
    if (may_pass()) return {"service_unavailable", "The store is not available at the moment", message};
    return {"store_error", "MongoDB refused: " + message};
  }
};

Failure::Failure(const Facts& facts)
    : Error(facts.error()),
      code_(facts.code),
      may_pass_(facts.may_pass()),
      was_rolled_back_(facts.was_rolled_back()) {}

Failure::Failure(const bson_error_t& error, const bson_t* reply)
    : Failure(Facts{.code = error.domain == MONGOC_ERROR_SERVER || error.domain == MONGOC_ERROR_WRITE_CONCERN
                                ? error.code
                                : 0,
                    .message = error.message,
                    .is_out_of_reach =
                        error.domain == MONGOC_ERROR_STREAM || error.domain == MONGOC_ERROR_SERVER_SELECTION,
                    .reply = reply != nullptr ? BsonView(reply) : BsonView()}) {}

void Failure::check_writes(const Bson& reply) {
  for (const BsonView& error : {reply["writeErrors"]["0"], reply["writeConcernError"]}) {
    if (!error.exists()) continue;
    throw Failure(Facts{.code = error["code"].integer(),
                        .message = std::string(error["errmsg"].text()),
                        .reply = reply.view()});
  }
}

}  // namespace coppice::mongodb
