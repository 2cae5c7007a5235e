#include "database/mango_indexes.hpp"

#include <array>

#include "database/annotations.hpp"
#include "support/json_writer.hpp"
#include "views/reduce/reducers.hpp"

namespace coppice {
namespace {

// Each thread remembers the indexes of about this many databases.
constexpr size_t cache_slots = 31;
// Apps often create their indexes all at once, in one design document. Each round has a winner.
constexpr int max_save_attempts = 100;

enum class RowValue { revision, null };

bool serves_feeds(const mango::JsonIndex& index, RowValue kind) {
  return kind == RowValue::revision && !index.partitioned && !index.filter;
}

class MangoRows final : public RowSource {
 public:
  MangoRows(std::shared_ptr<const mango::JsonIndex> index, RowValue kind)
      : index_(std::move(index)), kind_(kind) {}

  void map(const DocumentHead& head, const Document& document, Emit emit) override {
    const bool is_ordinary = !document.deleted && !is_design_id(head.id);
    if (serves_feeds(*index_, kind_) &&
        (!is_ordinary || head.leaves.size() > 1 || head.winner().body != head.sequence))
      emit(irregular_view, to_json(head.sequence), JsonView::trusted("null"));
    if (!is_ordinary || !make_key(head, document)) return;
    value_.clear();
    if (kind_ == RowValue::revision) {
      JsonWriter(value_).begin_array().value(head.winner().body).value(head.winner().id).end_array();
    } else {
      value_ = "null";
    }
    emit(0, JsonView::trusted(key_), JsonView::trusted(value_));
  }

 private:
  bool make_key(const DocumentHead& head, const Document& document) try {
    return index_->make_key(document, conflict_annotation(head.leaves), key_);
  } catch (const Error&) {
    // The filter's `$regex` gave up on this document, as it always will. That must not stop the index.
    return false;
  }

  std::shared_ptr<const mango::JsonIndex> index_;
  RowValue kind_;
  std::string key_;
  std::string value_;
};

IndexDefinitionPtr define(const mango::JsonIndex& index, const DesignDocument& design, RowValue kind) {
  IndexDefinition definition{
      .signature = index.signature.substr(0, 31) + (kind == RowValue::revision ? '0' : '1'),
      .design_id = index.design_id,
      .partitioned = index.partitioned,
      .include_design = serves_feeds(index, kind),
      .include_deleted = serves_feeds(index, kind),
      .auto_update = design.auto_update && kind == RowValue::revision,
      .row_source = [shared = std::make_shared<const mango::JsonIndex>(index),
                     kind] { return std::make_unique<MangoRows>(shared, kind); },
  };
  if (kind == RowValue::null) definition.reducers.front() = [] { return make_builtin_reducer("_count"); };
  if (serves_feeds(index, kind)) definition.reducers.emplace_back();
  return std::make_shared<const IndexDefinition>(std::move(definition));
}

/// `object` with one member set, or removed if `value` is missing.
Json with_member(JsonView object, std::string_view name, JsonView value) {
  std::string text;
  JsonWriter writer(text);
  writer.begin_object();
  for (const JsonMember& member : object.members()) {
    if (member.key.string() != name) writer.field(member);
  }
  if (value.exists()) writer.field(name, value);
  writer.end_object();
  return Json::trusted(std::move(text));
}

/// A design document that does not exist has no revision.
Document load_design(const Database& database, std::string_view id) try {
  return database.get(id).document;
} catch (const Error& error) {
  if (error.name() != "not_found") throw;
  return {.id = std::string(id)};
}

/// Saves what `edit` makes of the design document, unless it returns false, and starts again after a
/// conflict.
bool edit_design(const Database& database, std::string_view id, FunctionRef<bool(Document&)> edit) {
  for (int attempt = 1;; ++attempt) {
    Document design = load_design(database, id);
    if (!edit(design)) return false;
    try {
      database.put(std::move(design));
      return true;
    } catch (const Error& error) {
      if (error.name() != "conflict" || attempt == max_save_attempts) throw;
    }
  }
}

bool is_mango(JsonView design) { return design["language"].string() == DesignDocument::mango; }

Json new_design(const mango::IndexRequest& request) {
  Json design = json_object({{"language", DesignDocument::mango}});
  if (!request.partitioned) return design;
  return with_member(design, "options", json_object({{"partitioned", *request.partitioned}}));
}

void check_fits(JsonView design, const mango::IndexRequest& request) {
  if (!is_mango(design)) {
    throw Error("invalid_ddoc_lang",
                concat("Existing design doc has an invalid language: ",
                       design["language"].exists() ? design["language"].string() : "javascript"));
  }
  const JsonView partitioned = design["options"]["partitioned"];
  if (request.partitioned != (partitioned.exists() ? std::optional(partitioned.is_true()) : std::nullopt)) {
    throw Error(
        "invalid_partitioned_option",
        "Requested partitioned option does not match existing value on design document " + request.design_id);
  }
}

/// The document goes with its last index, unless somebody has added to it.
void remove_views(Document& design) {
  const Json rest = with_member(JsonView::trusted(design.body), "views", {});
  if (rest.view().size() == 1 && design.attachments.empty()) {
    design = {.id = design.id, .revs = design.revs, .deleted = true};
  } else {
    design.body = rest.text();
  }
}

}  // namespace

std::shared_ptr<const MangoIndexes> mango_indexes(const Database& database) {
  struct Slot {
    std::weak_ptr<const DesignDocuments> designs;
    std::shared_ptr<const MangoIndexes> indexes;
  };
  thread_local std::array<Slot, cache_slots> cache;
  const std::shared_ptr<const DesignDocuments> designs = database.designs();
  Slot& slot = cache[database.store().identity().space % cache_slots];
  if (slot.designs.lock() == designs) return slot.indexes;

  auto found = std::make_shared<MangoIndexes>();
  for (const auto& design : *designs) {
    for (const ViewDefinition& view : design->views) {
      std::optional<mango::JsonIndex> index =
          mango::JsonIndex::parse(*design, view, database.is_partitioned());
      if (!index) continue;
      found->definitions.push_back(define(*index, *design, RowValue::revision));
      found->indexes.push_back(std::move(*index));
    }
  }
  slot = {designs, found};
  return found;
}

IndexDefinitionPtr mango_view_definition(const Database& database, const DesignDocument& design,
                                         const ViewDefinition& view) {
  const std::optional<mango::JsonIndex> index =
      mango::JsonIndex::parse(design, view, database.is_partitioned());
  return index ? define(*index, design, RowValue::null) : nullptr;
}

std::vector<IndexDefinitionPtr> mango_index_definitions(const Database& database,
                                                        const DesignDocument& design) {
  std::vector<IndexDefinitionPtr> definitions;
  for (const ViewDefinition& view : design.views) {
    const std::optional<mango::JsonIndex> index =
        mango::JsonIndex::parse(design, view, database.is_partitioned());
    if (!index) continue;
    definitions.push_back(define(*index, design, RowValue::revision));
    definitions.push_back(define(*index, design, RowValue::null));
  }
  return definitions;
}

bool create_mango_index(const Database& database, const mango::IndexRequest& request) {
  return edit_design(database, request.design_id, [&](Document& design) {
    const Json body = design.revs.empty() ? new_design(request) : Json::trusted(design.body);
    check_fits(body, request);
    if (body["views"][request.name].text() == request.view.text()) return false;
    design.body = with_member(body, "views", with_member(body["views"], request.name, request.view)).text();
    return true;
  });
}

void delete_mango_index(const Database& database, std::string_view design_id, std::string_view name) {
  edit_design(database, design_id, [&](Document& design) {
    const JsonView body = JsonView::trusted(design.body);
    if (!is_mango(body) || !body["views"][name].exists()) throw not_found("missing");
    const Json views = with_member(body["views"], name, {});
    if (views.view().members().empty()) {
      remove_views(design);
    } else {
      design.body = with_member(body, "views", views).text();
    }
    return true;
  });
}

void delete_mango_indexes(const Database& database, std::string_view design_id) {
  edit_design(database, design_id, [](Document& design) {
    const JsonView body = JsonView::trusted(design.body);
    if (!is_mango(body) || !body["views"].exists()) throw not_found("missing");
    remove_views(design);
    return true;
  });
}

}  // namespace coppice
