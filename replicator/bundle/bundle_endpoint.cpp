#include "replicator/bundle/bundle_endpoint.hpp"

#include <set>

#include "replicator/bundle/bundle.hpp"
#include "support/json_writer.hpp"
#include "support/random.hpp"
#include "views/mango/selector.hpp"

namespace coppice::replication {
namespace {

/// A verified bundle's revisions as pages of changes. Design documents come last, once the rest is stored:
/// what the source held before it had a validation function must not be judged by that function on its way
/// back.
class BundlePages {
 public:
  BundlePages(const std::string& path, const Specification& specification)
      : tuning_(specification.tuning),
        unread_(verify_bundle(path).revisions),
        reader_(path, {.spool_folder = specification.spool_folder}) {
    const Selection& selection = specification.selection;
    if (selection.selector.exists()) selector_.emplace(selection.selector);
    if (selection.doc_ids.exists()) ids_.emplace();
    for (const JsonView id : selection.doc_ids.view().elements()) ids_->insert(id.string());
  }

  ChangesPage next() {
    ChangesPage page{.last_seq = to_json(++pages_)};
    if (at_end_ || design_bytes_ > tuning_.window_bytes) {
      page.carried = std::exchange(designs_, {});
      design_bytes_ = 0;
    } else {
      fill(page.carried);
      page.holds_back_next = at_end_ && !designs_.empty();
    }
    page.pending = unread_;
    page.caught_up = at_end_ && designs_.empty();
    return page;
  }

 private:
  void fill(std::vector<Parcel>& parcels) {
    // Aiming a little low keeps a page within one request to the target.
    const uint64_t room = tuning_.batch_bytes - tuning_.batch_bytes / 10;
    uint64_t bytes = 0;
    for (size_t read = 0; read < tuning_.batch_documents && bytes < room; ++read) {
      std::optional<Parcel> parcel = reader_.next();
      at_end_ = !parcel;
      if (at_end_) return;
      unread_ -= std::min<uint64_t>(unread_, 1);
      if (!is_selected(parcel->document)) continue;
      const bool is_design = is_design_id(parcel->document.id);
      bytes += parcel->weight();
      design_bytes_ += is_design ? parcel->document.body.size() + sizeof(Parcel) : 0;
      (is_design ? designs_ : parcels).push_back(std::move(*parcel));
    }
  }

  bool is_selected(const Document& document) const {
    return (!ids_ || ids_->contains(document.id)) && (!selector_ || selector_->matches(document));
  }

  const Tuning& tuning_;
  uint64_t unread_;
  BundleReader reader_;
  std::optional<Selector> selector_;
  std::optional<std::set<std::string>> ids_;
  std::vector<Parcel> designs_;
  uint64_t design_bytes_ = 0;
  uint64_t pages_ = 0;
  bool at_end_ = false;
};

/// A bundle holds every revision's own bytes, so all claims are lacking.
Cargo claims_of(const Document& document) {
  Cargo cargo;
  for (size_t index = 0; index < document.attachments.size(); ++index) {
    const Attachment& attachment = document.attachments[index];
    if (attachment.content) continue;
    if (attachment.claim == AttachmentClaim::none)
      throw Error("missing_stub", "The source left out an attachment.");
    cargo.attachments.push_back(index);
  }
  return cargo;
}

/// Writes the parcels that can stand alone. The others are gaps or lack content, which the replication
/// fetches.
Stored add_whole(BundleDraft& draft, std::span<const Parcel> parcels) {
  Stored stored;
  size_t first = 0;
  for (size_t index = 0; index < parcels.size(); ++index) {
    const Document& document = parcels[index].document;
    Cargo cargo = claims_of(document);
    if (parcels[index].omitted_ancestors > 0) {
      stored.gaps.push_back({.id = document.id, .revs = {document.rev()}});
    } else if (!cargo.attachments.empty()) {
      stored.lacking.push_back({document.id, document.rev(), std::move(cargo)});
    } else {
      continue;
    }
    draft.add(parcels.subspan(first, index - first));
    first = index + 1;
  }
  draft.add(parcels.subspan(first));
  return stored;
}

template <class Result>
Task<Result> at_once(Result result) {
  co_return std::move(result);
}

class BundleEndpoint final : public Endpoint {
 public:
  BundleEndpoint(EventLoop& loop, const BundleAddress& address, const Specification& specification)
      : loop_(loop), address_(address), specification_(specification) {}

  Task<Opened> answer(const Open& open) override {
    return on_pool([this, &open] {
      check_specification(open.side);
      if (open.side == Side::source) {
        pages_.emplace(address_.path, specification_);
      } else {
        address_.draft->restart();
      }
      return Opened{.streams = true, .instance = random_uuid(), .epoch = random_uuid()};
    });
  }

  Task<Saved> answer(const SaveCheckpoint& /*save*/) override { return at_once(Saved{}); }
  Task<FilterCode> answer(const ReadFilter& /*read*/) override { return at_once(FilterCode{}); }
  Task<ChangesPage> answer(const ReadChanges& /*read*/) override {
    return on_pool([this] { return pages_->next(); });
  }
  // Its pages carry all that it has, so it is asked only for the bases of merges.
  Task<Fetched> answer(const Fetch& /*fetch*/) override { return at_once(Fetched{}); }

  Task<Missing> answer(const Diff& diff) override { return at_once(Missing{diff.changes}); }
  Task<Stored> answer(const StoreParcels& store) override {
    return on_pool([this, &store] { return add_whole(*address_.draft, store.parcels); });
  }
  void cancel() override {}

 private:
  // Neither reading nor writing can be repeated from the middle, so only a new session is worth trying.
  template <class Function>
  Task<std::invoke_result_t<Function>> on_pool(Function function) {
    return loop_.offload([function] {
      try {
        return function();
      } catch (const Error& error) {
        if (current_failure().kind == FailureKind::diverged) throw;
        throw Failure{FailureKind::fatal, error};
      }
    });
  }

  void check_specification(Side side) const {
    if (specification_.persistence != Persistence::once || specification_.both_ways ||
        (side == Side::target && !address_.draft)) {
      throw bad_request("A bundle is written once or read once. It cannot be synced, or followed live.");
    }
    const Selection& selection = specification_.selection;
    if (side == Side::source &&
        (specification_.since_seq.exists() || !selection.filter.empty() || selection.winning_revs_only)) {
      throw bad_request("A bundle is read whole, or narrowed by ids or a selector.");
    }
  }

  EventLoop& loop_;
  const BundleAddress& address_;
  const Specification& specification_;
  std::optional<BundlePages> pages_;
};

}  // namespace

std::shared_ptr<Endpoint> make_bundle_endpoint(EventLoop& loop, const BundleAddress& address,
                                               const Specification& specification) {
  return std::make_shared<BundleEndpoint>(loop, address, specification);
}

}  // namespace coppice::replication
