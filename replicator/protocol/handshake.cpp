#include "replicator/protocol/handshake.hpp"

#include "replicator/protocol/checkpoint_id.hpp"

namespace coppice::replication {

Handshake::Handshake(const Plan& plan)
    : plan_(plan),
      checkpoint_id_(plan.id),
      reverse_checkpoint_id_(plan.reverse_id),
      needs_filter_code_(plan.has_filter_function) {}

std::optional<Request> Handshake::next_request() const {
  if (needs_filter_code_) return ReadFilter{};
  if (source_ && target_) return std::nullopt;
  Open open{.side = next_side()};
  open.create = open.side == Side::source ? source_missing_ : target_missing_;
  if (plan_.use_checkpoints) {
    open.checkpoint_id = checkpoint_id_;
    open.reverse_checkpoint_id = reverse_checkpoint_id_;
  }
  if (open.side == Side::source && target_ && target_->streams) open.expected_feed = expected_feed();
  return open;
}

bool Handshake::accept(const Outcome& outcome) {
  if (const auto* code = std::get_if<FilterCode>(&outcome)) {
    for (std::string* id : {&checkpoint_id_, &reverse_checkpoint_id_}) {
      *id = filtered_checkpoint_id(*id, code->text);
    }
    needs_filter_code_ = false;
    return true;
  }
  const bool is_source = next_side() == Side::source;
  if (const auto* opened = std::get_if<Opened>(&outcome)) {
    (is_source ? source_ : target_) = *opened;
    return true;
  }
  if (needs_filter_code_ || std::get<Failure>(outcome).kind != FailureKind::missing_database) return false;
  bool& missing = is_source ? source_missing_ : target_missing_;
  const bool may_create = is_source ? plan_.create_source && target_ : plan_.create_target;
  if (missing || !may_create) return false;
  missing = true;
  return true;
}

ReadChanges Handshake::first_feed(Json since) const {
  if (!source_->streams || !target_->streams) return {.since = std::move(since)};
  return {.since = std::move(since),
          .carry = true,
          .echoes = Deliveries::agreed(source_->reverse_checkpoint, target_->reverse_checkpoint),
          .target_epoch = reader()};
}

Side Handshake::next_side() const {
  return source_ || !(target_ || target_missing_) ? Side::target : Side::source;
}

// A run without checkpoints is asked to look at everything. It may be after a document that this side sent
// and has since evicted, so it must not pass for the reader whose echoes are left out.
std::string Handshake::reader() const {
  return plan_.use_checkpoints ? target_->epoch : target_->epoch + "-all";
}

// What first_feed will give if the source's copies turn out to equal the target's.
ReadChanges Handshake::expected_feed() const {
  const JsonView recorded = target_->checkpoint["source_last_seq"];
  return {.since = recorded.exists() ? Json(recorded) : plan_.since_seq,
          .carry = true,
          .echoes = Deliveries::of(target_->reverse_checkpoint),
          .target_epoch = reader()};
}

}  // namespace coppice::replication
