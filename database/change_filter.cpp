#include "database/change_filter.hpp"

#include "database/annotations.hpp"
#include "database/folder.hpp"

namespace coppice {
namespace {

// A slow script must leave time for heartbeats.
constexpr std::chrono::milliseconds script_time_per_page{50};

struct NamedFunction {
  std::shared_ptr<const DesignDocument> design;
  std::string_view name;
};

NamedFunction find_function(const Database& database, std::string_view path, const char* complaint) {
  const std::vector<std::string_view> parts = split(path, '/');
  if (parts.size() != 2) throw bad_request(complaint);
  return {database.design(concat(design_prefix, parts[0])), parts[1]};
}

NamedFunction find_function(const Database& database, const FunctionFilter& filter) {
  return find_function(database, filter.name, "`filter` must be of the form `designname/filtername`");
}

NamedFunction find_function(const Database& database, const ViewFilter& filter) {
  NamedFunction view =
      find_function(database, filter.name, "`view` must be of the form `designname/viewname`");
  if (view.design->find_view(view.name) == nullptr) {
    throw not_found(concat("missing json key: ", view.design->views.empty() ? "views" : view.name));
  }
  if (view.design->is_mango())
    throw bad_request("`view` names a Mango index. Use `filter=_selector` instead.");
  return view;
}

}  // namespace

void ChangeFilter::check(const Database& database, const ChangesFilter& filter) {
  if (const auto* view = std::get_if<ViewFilter>(&filter)) find_function(database, *view);
  if (const auto* function = std::get_if<FunctionFilter>(&filter)) {
    const NamedFunction found = find_function(database, *function);
    found.design->function(FunctionGroup::filters, found.name);
  }
}

bool ChangeFilter::reads_documents(const ChangesFilter& filter) {
  return std::holds_alternative<Selector>(filter) || std::holds_alternative<ViewFilter>(filter) ||
         std::holds_alternative<FunctionFilter>(filter);
}

ChangeFilter::ChangeFilter(const Database& database, const DocumentReader& reader,
                           const ChangesOptions& options, std::span<const DocumentHead> heads)
    : access_(database),
      reader_(reader),
      options_(options),
      deadline_(std::chrono::steady_clock::now() + script_time_per_page) {
  if (heads.empty() || !reads_documents(options.filter)) return;
  if (const auto* view = std::get_if<ViewFilter>(&options.filter)) {
    const NamedFunction found = find_function(database, *view);
    map_.emplace(database.folder().scripts(), *found.design, *found.design->find_view(found.name));
  } else if (const auto* function = std::get_if<FunctionFilter>(&options.filter)) {
    const NamedFunction found = find_function(database, *function);
    function_.emplace(database.folder().scripts(), *found.design, found.name);
  }
  for (const DocumentHead& head : heads) {
    for (const Revision& leaf : leaves_of(head)) leaves_.push_back({head.id, leaf});
  }
}

std::span<const Revision> ChangeFilter::leaves_of(const DocumentHead& head) const {
  return std::span(head.leaves).first(options_.style == ChangesStyle::all_docs ? head.leaves.size() : 1);
}

std::vector<Revision> ChangeFilter::select(const DocumentHead& head) {
  if (std::holds_alternative<DesignFilter>(options_.filter) && !is_design_id(head.id)) return {};
  const std::span<const Revision> leaves = leaves_of(head);
  if (leaves_.empty()) return {leaves.begin(), leaves.end()};

  const std::string conflicts = conflict_annotation(head.leaves);
  std::vector<Revision> selected;
  for (const Revision& leaf : leaves) {
    Document& document = next_document();
    if (access_.reveal(document) && passes(document, conflicts)) selected.push_back(leaf);
  }
  return selected;
}

bool ChangeFilter::is_spent() const {
  if (leaves_.empty()) return false;
  if (leaves_loaded_ > reader_.batch_size()) return true;
  return (function_ || map_) && std::chrono::steady_clock::now() >= deadline_;
}

Document& ChangeFilter::next_document() {
  if (loaded_used_ == loaded_.size()) {
    const size_t count = std::min(reader_.batch_size(), leaves_.size() - leaves_loaded_);
    loaded_ = reader_.load(std::span(leaves_).subspan(leaves_loaded_, count));
    leaves_loaded_ += count;
    loaded_used_ = 0;
  }
  return loaded_[loaded_used_++];
}

bool ChangeFilter::passes(const Document& document, std::string_view conflicts) {
  if (map_) return !map_->map(document, conflicts).empty();
  if (function_) {
    return function_->passes(document, std::get<FunctionFilter>(options_.filter).request,
                             {.extra_members = conflicts});
  }
  return std::get<Selector>(options_.filter).matches(document, conflicts);
}

}  // namespace coppice
