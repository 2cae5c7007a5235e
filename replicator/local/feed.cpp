#include "replicator/local/feed.hpp"

#include <algorithm>

#include "database/read_filter.hpp"
#include "replicator/local/claims.hpp"

namespace coppice::replication {
namespace {

// A page is read in steps, so that it stops near its size in bytes however large the documents turn out.
constexpr size_t most_rows_per_read = 500;
constexpr uint64_t first_guess_of_row_bytes = uint64_t{32} << 10;
// Under a filter that refuses nearly everything, a page still ends soon, to show progress.
constexpr size_t most_reads_per_page = 32;
// In batches of bodies. Further leaves of the rows in one read are listed, to be fetched a few at a time.
constexpr size_t most_batches_carried = 3;
// About what an id and a revision take.
constexpr uint64_t listed_bytes = 64;

void add_listed(ChangesPage& page, std::string_view id, const RevId& rev) {
  if (page.listed.empty() || page.listed.back().id != id) page.listed.push_back({.id = std::string(id)});
  page.listed.back().revs.push_back(rev);
}

}  // namespace

ChangesFilter changes_filter(const Database& database, const Selection& selection) {
  if (selection.doc_ids.exists()) {
    IdsFilter filter;
    for (const JsonView id : selection.doc_ids.view().elements()) filter.ids.push_back(id.string());
    return filter;
  }
  if (selection.selector.exists()) return Selector(selection.selector);
  if (selection.filter.empty()) return {};
  if (selection.filter == "_design") return DesignFilter{};
  if (selection.filter == "_view") return ViewFilter{selection.query_params["view"].string()};

  // The function sees strings, as it would from a URL.
  std::string query;
  JsonWriter writer(query);
  writer.begin_object();
  for (const JsonMember& parameter : selection.query_params.view().members()) {
    writer.field(parameter.key.string(), parameter_text(parameter.value));
  }
  writer.end_object();
  return FunctionFilter{selection.filter, filter_request(database, JsonView::trusted(query))};
}

ChangesOptions feed_options(const Database& database, const Selection& selection, std::string since) {
  ChangesOptions options{
      .since = std::move(since),
      .style = selection.winning_revs_only ? ChangesStyle::main_only : ChangesStyle::all_docs,
      .filter = changes_filter(database, selection)};
  options.withdrawals = true;
  return options;
}

Feed::Feed(const Database& database, const Selection& selection, const ReadChanges& start,
           const Tuning& tuning)
    : database_(database),
      cursor_(database, feed_options(database, selection, parameter_text(start.since))),
      page_documents_(tuning.batch_documents),
      page_bytes_(tuning.batch_bytes),
      bytes_per_row_(start.carry ? first_guess_of_row_bytes : 1) {
  if (!start.carry) return;
  arrivals_ = Arrivals::open(database, start.target_epoch);
  settled_ = cursor_.position();
  // A feed that starts over may be giving back what its reader was told to purge.
  const bool starts_over =
      start.since.exists() && settled_ == 0 && !start.since.view().string().starts_with("0-");
  if (start.echoes.instance == database.store().identity().instance && !starts_over)
    echoes_ = start.echoes.sequences;
  target_has_history_ = settled_ > 0 || !echoes_.empty();
}

ChangesPage Feed::next(uint64_t most_bytes) {
  ChangesPage page;
  const Sequence page_start = cursor_.position();
  size_t rows = 0;
  // Aiming a little low keeps a page within one request to the target.
  uint64_t room = std::min(most_bytes, page_bytes_ - page_bytes_ / 10);
  const size_t most_rows =
      arrivals_ ? std::min(most_rows_per_read, database_.store().read().batch_size()) : most_rows_per_read;
  for (size_t reads = 0; reads < most_reads_per_page && rows < page_documents_; ++reads) {
    const size_t fitting = std::clamp<uint64_t>(room / bytes_per_row_, 1, most_rows);
    ChangesBatch batch = cursor_.next(std::min(fitting, page_documents_ - rows));
    rows += batch.rows.size();
    if (!arrivals_) {
      list(batch, page);
    } else if (!batch.rows.empty()) {
      const size_t first = page.carried.size();
      const size_t listed_before = page.listed.size();
      carry(batch, page);
      uint64_t bytes = (page.listed.size() - listed_before) * listed_bytes;
      for (const Parcel& parcel : std::span(page.carried).subspan(first)) bytes += parcel.weight();
      bytes_per_row_ = bytes / batch.rows.size() + 1;
      room -= std::min(room, bytes);
    }
    // The page ends here, since a later row may cancel one of these.
    page.withdrawn = std::move(batch.withdrawn);
    if (cursor_.is_caught_up() || room < bytes_per_row_ || !page.withdrawn.empty()) break;
  }
  page.last_seq = to_json(cursor_.last_seq());
  page.caught_up = cursor_.is_caught_up();
  page.pending = page.caught_up ? 0 : cursor_.pending();
  idle_ =
      caught_up_ && page.caught_up && cursor_.position() == page_start && rows == 0 && page.withdrawn.empty();
  caught_up_ = page.caught_up;
  if (caught_up_) {
    settled_ = cursor_.position();
    target_has_history_ = true;
  }
  return page;
}

void Feed::list(const ChangesBatch& batch, ChangesPage& page) const {
  for (const Change& row : batch.rows) {
    for (const Revision& leaf : row.revisions) add_listed(page, row.id, leaf.id);
  }
}

void Feed::carry(const ChangesBatch& batch, ChangesPage& page) {
  const size_t first = page.carried.size();
  const coppice::ReadFilter filter(database_);
  for (Document& document : batch.reader->load(choose_leaves(batch, page))) {
    if (!filter.reveal(document)) continue;
    open_or_claim_all(*batch.reader, document);
    page.carried.push_back({std::move(document)});
  }
  const bool may_guess =
      target_has_history_ && cursor_.is_caught_up() && page.carried.size() <= limits::few_changes;
  add_histories(*batch.reader, std::span(page.carried).subspan(first), may_guess);
}

std::vector<RevisionRef> Feed::choose_leaves(const ChangesBatch& batch, ChangesPage& page) {
  std::vector<RevisionRef> leaves;
  leaves.reserve(batch.rows.size());
  const size_t most_leaves = most_batches_carried * batch.reader->batch_size();
  const bool is_restricted = database_.is_restricted();
  std::vector<bool> echoed;
  for (const Change& row : batch.rows) {
    echoed.clear();
    // The reader may since have evicted what it sent, or been told to purge it. So only a row that it made
    // just now is left out.
    bool is_left_out = !is_restricted;
    for (const Revision& leaf : row.revisions) {
      echoed.push_back(arrivals_->take(row.id, leaf.id) || echoes_.contains(leaf.body));
      is_left_out = is_left_out && echoed.back() && leaf.body > settled_;
    }
    for (size_t index = 0; index < echoed.size(); ++index) {
      const Revision& leaf = row.revisions[index];
      if (is_left_out) {
        ++page.echoes;
      } else if (echoed[index] || seems_held(leaf) || leaves.size() >= most_leaves) {
        // One that seems held may not be: the document may have changed again before an earlier page reached
        // it.
        add_listed(page, row.id, leaf.id);
      } else {
        leaves.push_back({row.id, leaf});
      }
    }
  }
  return leaves;
}

void Feed::add_histories(const DocumentReader& reader, std::span<Parcel> parcels, bool may_guess) const {
  std::vector<std::string_view> ids;
  for (const Parcel& parcel : parcels) {
    const Document& document = parcel.document;
    if (document.rev().generation() > 1 && (ids.empty() || ids.back() != document.id))
      ids.emplace_back(document.id);
  }
  const auto records = reader.records(ids);
  size_t index = 0;
  for (Parcel& parcel : parcels) {
    Document& document = parcel.document;
    if (document.rev().generation() <= 1) continue;
    if (ids[index] != document.id) ++index;
    const std::vector<const Revision*> history = records[index]->tree.history(document.rev());
    const size_t sent = history_to_send(history, may_guess);
    document.revs.reserve(sent);
    for (size_t age = 1; age < sent; ++age) document.revs.push_back(history[age]->id);
    parcel.omitted_ancestors = history.size() - sent;
  }
}

// Any cut is safe, as the target checks it and asks again if need be. This only tries to be right first time.
size_t Feed::history_to_send(std::span<const Revision* const> history, bool may_guess) const {
  if (!target_has_history_) return history.size();
  const auto held = std::find_if(history.begin() + 1, history.end(),
                                 [&](const Revision* ancestor) { return seems_held(*ancestor); });
  size_t sent = std::min<size_t>(held - history.begin() + 1, history.size());
  if (held == history.end() && may_guess) sent = std::min(sent, limits::guessed_history);
  return history.size() - sent < limits::shortest_cut ? history.size() : sent;
}

bool Feed::seems_held(const Revision& revision) const {
  return revision.body != 0 && (revision.body <= settled_ || echoes_.contains(revision.body));
}

}  // namespace coppice::replication
