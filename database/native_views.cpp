#include "database/native_views.hpp"

#include "database/annotations.hpp"
#include "database/views.hpp"
#include "support/digest.hpp"
#include "support/encoding.hpp"
#include "support/json_writer.hpp"
#include "views/design_document.hpp"
#include "views/reduce/reducers.hpp"

namespace coppice {
namespace {

/// An object of each view's signature, by name.
constexpr std::string_view signatures_setting = "native_views";

class NativeRowSource final : public RowSource {
 public:
  explicit NativeRowSource(std::shared_ptr<const NativeView> view) : view_(std::move(view)) {}

  void map(const DocumentHead& head, const Document& document, Emit emit) override {
    json_.clear();
    append_document(json_, document, {.extra_members = conflict_annotation(head.leaves)});
    view_->map(json_, emit);
  }

 private:
  std::shared_ptr<const NativeView> view_;
  std::string json_;
};

IndexDefinitionPtr make_definition(const std::shared_ptr<const NativeView>& view) {
  const Json identity = to_json(std::vector{view->name, view->version, view->reduce});
  IndexDefinition definition{.signature = to_hex(digest(DigestKind::sha256, identity.text()).substr(0, 16)),
                             .design_id = concat(native_design_id, '/', view->name),
                             .row_source = [view] { return std::make_unique<NativeRowSource>(view); }};
  if (!view->reduce.empty())
    definition.reducers.front() = [name = view->reduce] { return make_builtin_reducer(name); };
  return std::make_shared<const IndexDefinition>(std::move(definition));
}

Json stored_signatures(const Database& database) {
  return Json::trusted(database.store().read().setting(signatures_setting).value_or("{}"));
}

/// An empty signature removes the name. Returns whether anything changed.
bool store_signature(const Database& database, std::string_view name, std::string_view signature) {
  const Json stored = stored_signatures(database);
  if (stored[name].string() == signature) return false;
  std::string text;
  JsonWriter writer(text);
  writer.begin_object();
  for (const JsonMember& member : stored.view().members()) {
    if (member.key.string() != name) writer.field(member);
  }
  if (!signature.empty()) writer.field(name, signature);
  writer.end_object();
  database.store().set_setting(signatures_setting, text);
  return true;
}

}  // namespace

IndexDefinitionPtr NativeViews::define(const Database& database, NativeView view) {
  if (view.name.empty() || view.name.find('/') != std::string::npos || !is_utf8(view.name))
    throw bad_request("A native view's name must be UTF-8 text with no slash.");
  if (!view.reduce.empty() && !is_builtin_reduce(view.reduce))
    throw bad_request(concat('`', view.reduce, "` is not a built-in reduce function."));
  const auto shared = std::make_shared<const NativeView>(std::move(view));
  IndexDefinitionPtr definition = make_definition(shared);
  const std::lock_guard saving(saving_mutex_);
  store_signature(database, shared->name, definition->signature);
  const std::lock_guard lock(mutex_);
  entries_.push_back({database.store().identity().space, shared->name, definition});
  return definition;
}

void NativeViews::withdraw(const IndexDefinitionPtr& definition) {
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [&](const Entry& entry) { return entry.definition == definition; });
}

void NativeViews::remove(const Database& database, std::string_view name) {
  {
    const std::lock_guard saving(saving_mutex_);
    if (!store_signature(database, name, {})) throw not_found("missing_named_view");
    const std::lock_guard lock(mutex_);
    std::erase_if(entries_, [&](const Entry& entry) { return entry.is(database, name); });
  }
  clean_up_views(database);
}

IndexDefinitionPtr NativeViews::find(const Database& database, std::string_view name) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::find_if(entries_.rbegin(), entries_.rend(),
                                  [&](const Entry& entry) { return entry.is(database, name); });
  return found == entries_.rend() ? nullptr : found->definition;
}

std::vector<IndexDefinitionPtr> NativeViews::all(const Database& database) const {
  std::vector<IndexDefinitionPtr> definitions;
  const Json stored = stored_signatures(database);
  for (const JsonMember& member : stored.view().members()) {
    definitions.push_back(std::make_shared<const IndexDefinition>(
        IndexDefinition{.signature = member.value.string(), .auto_update = false}));
    if (IndexDefinitionPtr defined = find(database, member.key.string()))
      definitions.push_back(std::move(defined));
  }
  return definitions;
}

}  // namespace coppice
