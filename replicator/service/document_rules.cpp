#include "replicator/service/document_rules.hpp"

#include "database/database.hpp"
#include "replicator/service/job_request.hpp"
#include "support/json_writer.hpp"

namespace coppice::replication {
namespace {

Json without_credentials(JsonView endpoint) {
  const std::optional<std::string> description = describe_endpoint(endpoint);
  return description ? to_json(*description) : Json();
}

class DocumentRules final : public SystemRules {
 public:
  void before_write(const Database& database, Document& document, const Document* /*previous*/,
                    WriteMode mode) const override {
    // A job reads any local database and makes requests from this server.
    if (!database.user().is_server_admin())
      throw forbidden("Only server admins may start or stop replications.");
    if (document.deleted || mode == WriteMode::replicate) return;
    const JsonView body = JsonView::trusted(document.body);
    try {
      if (!is_finished_document(body)) JobRequest::parse(body, database.folder());
    } catch (const Error& error) {
      throw forbidden(error.reason());
    }
    if (const auto& name = database.user().name; name && !body["owner"].exists()) {
      document.body = with_members(body, json_object({{"owner", *name}}));
    }
  }

  bool before_read(const Database& /*database*/, Document& document) const override {
    const JsonView body = JsonView::trusted(document.body);
    document.body = with_members(body, json_object({{"source", without_credentials(body["source"])},
                                                    {"target", without_credentials(body["target"])},
                                                    {"proxy", nullptr},
                                                    {"source_proxy", nullptr},
                                                    {"target_proxy", nullptr}}));
    return true;
  }
};

}  // namespace

std::shared_ptr<const SystemRules> make_document_rules() { return std::make_shared<DocumentRules>(); }

bool is_finished_document(JsonView body) {
  const std::string state = body["_replication_state"].string();
  return state == "completed" || state == "failed";
}

std::string with_members(JsonView body, JsonView changes) {
  std::string text;
  JsonWriter writer(text);
  writer.begin_object();
  for (const JsonMember& member : body.members()) {
    if (!changes[member.key.string()].exists()) writer.field(member);
  }
  for (const JsonMember& member : changes.members()) {
    if (!member.value.is_null()) writer.field(member);
  }
  writer.end_object();
  return text;
}

}  // namespace coppice::replication
