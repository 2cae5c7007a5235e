#include "database/map_reduce.hpp"

#include <deque>

#include "database/annotations.hpp"
#include "support/text.hpp"
#include "views/reduce/reducers.hpp"
#include "views/script/functions.hpp"

namespace coppice {
namespace {

class ScriptRowSource final : public RowSource {
 public:
  ScriptRowSource(ScriptPool& scripts, std::shared_ptr<const DesignDocument> design)
      : design_(std::move(design)) {
    for (const ViewDefinition& view : design_->views) functions_.emplace_back(scripts, *design_, view);
  }

  void map(const DocumentHead& head, const Document& document, Emit emit) override {
    const std::string members = mapped_members(head, *design_);
    size_t view = 0;
    for (MapFunction& function : functions_) {
      for (const EmittedRow& row : function.map(document, members)) emit(view, row.key, row.value);
      ++view;
    }
  }

 private:
  std::shared_ptr<const DesignDocument> design_;
  std::deque<MapFunction> functions_;
};

}  // namespace

std::string mapped_members(const DocumentHead& head, const DesignDocument& design) {
  std::string members = conflict_annotation(head.leaves);
  if (design.local_seq) members += concat(members.empty() ? "" : ",", R"("_local_seq":)", head.sequence);
  return members;
}

IndexDefinitionPtr map_reduce_definition(ScriptPool& scripts, std::shared_ptr<const DesignDocument> design,
                                         bool partitioned) {
  const auto definition = std::make_shared<IndexDefinition>();
  definition->signature = design->views_signature;
  definition->design_id = design->id;
  definition->partitioned = partitioned && design->partitioned.value_or(true);
  definition->include_design = design->include_design;
  definition->auto_update = design->auto_update;
  definition->reducers.clear();
  for (const ViewDefinition& view : design->views) {
    auto& make = definition->reducers.emplace_back();
    if (!view.reduce.empty())
      make = [&scripts, design, &view] { return make_reducer(scripts, *design, view); };
    definition->collations.push_back(view.collation);
  }
  definition->row_source = [&scripts, design = std::move(design)] {
    return std::make_unique<ScriptRowSource>(scripts, design);
  };
  return definition;
}

}  // namespace coppice
