#include "database/users.hpp"

#include <array>

#include "database/folder.hpp"
#include "support/json_writer.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

constexpr std::array<std::string_view, 7> password_fields = {
    "password", "password_scheme", "password_sha", "pbkdf2_prf", "iterations", "derived_key", "salt"};

bool is_own_document(const User& user, std::string_view id) {
  return user.name && id.starts_with(user_id_prefix) && id.substr(user_id_prefix.size()) == *user.name;
}

std::vector<std::string> sorted_roles(JsonView body) {
  std::vector<std::string> roles;
  for (const JsonView role : body["roles"].elements()) roles.push_back(role.string());
  std::sort(roles.begin(), roles.end());
  return roles;
}

void check_identity(std::string_view id, JsonView body) {
  if (body["type"].string() != "user") throw forbidden("doc.type must be user");
  const std::string name = body["name"].string();
  if (name.empty()) throw forbidden("doc.name is required");
  const JsonView roles = body["roles"];
  if (!roles.exists() || roles.is_null()) throw forbidden("doc.roles must exist");
  if (!roles.is_array()) throw forbidden("doc.roles must be an array");
  for (const JsonView role : roles.elements()) {
    if (!role.is_string()) throw forbidden("doc.roles can only contain strings");
  }
  if (id != concat(user_id_prefix, name)) throw forbidden("Doc ID must be of the form org.couchdb.user:name");
}

void check_stored_hash(JsonView body) {
  if (!body["password_sha"].string().empty() && body["salt"].string().empty()) {
    throw forbidden("Users with password_sha must have a salt.");
  }
  const std::string scheme = body["password_scheme"].string();
  if (scheme.empty() || scheme == "simple") return;
  if (scheme != "pbkdf2") throw forbidden(concat("Password scheme `", scheme, "` not supported."));
  if (!body["iterations"].is_number()) throw forbidden("iterations must be a number.");
  if (!body["derived_key"].is_string()) throw forbidden("derived_key must be a string.");
}

void check_member_edit(const User& user, const Document& document, const Document* previous) {
  const std::vector<std::string> roles = sorted_roles(JsonView::trusted(document.body));
  if (!previous) {
    if (!roles.empty()) throw forbidden("Only _admin may set roles");
    return;
  }
  if (!is_own_document(user, document.id)) throw forbidden("You may only update your own user document.");
  if (roles != sorted_roles(JsonView::trusted(previous->body))) throw forbidden("Only _admin may edit roles");
}

void check_reserved_names(JsonView body) {
  for (const JsonView role : body["roles"].elements()) {
    // The one system role that may be granted: it opens the server's statistics, and nothing else.
    if (role.string().starts_with('_') && role.string() != "_metrics") {
      throw forbidden("No system roles (starting with underscore) in users db.");
    }
  }
  const std::string name = body["name"].string();
  if (name.starts_with('_')) throw forbidden("Username may not start with underscore.");
  if (name.find(':') != std::string::npos) throw forbidden("Character `:` is not allowed in usernames.");
}

std::string with_hashed_password(JsonView body, uint32_t iterations) {
  std::string hashed;
  JsonWriter writer(hashed);
  writer.begin_object();
  for (const JsonMember& member : body.members()) {
    if (std::count(password_fields.begin(), password_fields.end(), member.raw_name()) == 0)
      writer.field(member);
  }
  PasswordHash::create(body["password"].string(), iterations).write_fields(writer);
  writer.end_object();
  return hashed;
}

class UserDocumentRules : public SystemRules {
 public:
  void before_write(const Database& database, Document& document, const Document* previous,
                    WriteMode /*mode*/) const override {
    const User& user = database.user();
    const bool is_admin = database.is_admin();
    const bool is_own = is_own_document(user, document.id);
    if (!is_admin && user.name && !is_own) throw not_found("missing");

    const JsonView body = JsonView::trusted(document.body);
    const JsonView password = body["password"];
    if (password.exists() && !password.is_null() && !password.is_string()) {
      throw forbidden(concat("Password value of '", password.text(), "' is invalid."));
    }
    if (document.deleted) {
      if (!is_admin && !is_own) throw forbidden("Only admins may delete other user docs.");
    } else {
      check_identity(document.id, body);
      if (!password.is_string()) check_stored_hash(body);
      if (!is_admin) check_member_edit(user, document, previous);
      check_reserved_names(body);
    }
    // Last, so that a refused document costs no hashing.
    if (password.is_string()) {
      document.body = with_hashed_password(body, database.folder().settings()->password_iterations);
    }
  }

  bool before_read(const Database& database, Document& document) const override {
    if (is_own_document(database.user(), document.id)) return true;
    const auto settings = database.folder().settings();
    const std::vector<std::string>& fields = settings->public_user_fields;
    std::string visible;
    JsonWriter writer(visible);
    writer.begin_object();
    for (const JsonMember& member : JsonView::trusted(document.body).members()) {
      if (std::count(fields.begin(), fields.end(), member.key.string()) > 0) writer.field(member);
    }
    writer.end_object();
    document.body = std::move(visible);
    document.attachments.clear();
    return document.body != "{}";
  }
};

}  // namespace

std::optional<Account> find_account(Folder& folder, std::string_view name) {
  const auto store = folder.engine().find(folder.settings()->users_database);
  if (!store) return std::nullopt;
  const DocumentReader reader = store->read();
  const std::string id = concat(user_id_prefix, name);
  const std::string_view ids[] = {id};
  const std::optional<DocumentHead> head = std::move(reader.heads(ids).front());
  if (!head || head->winner().deleted) return std::nullopt;
  if (head->leaves.size() > 1 && !head->leaves[1].deleted) {
    throw unauthorized(
        "User document conflicts must be resolved before the document is used for authentication purposes.");
  }

  const Document document = std::move(reader.load_winners({&*head, 1}).front());
  const JsonView body = JsonView::trusted(document.body);
  Account account{.user = {.name = std::string(name)}, .password = PasswordHash::from_fields(body)};
  for (const JsonView role : body["roles"].elements()) {
    // The document may date from before this database was named the users database, and so be unchecked.
    if (role.is_string() && role.string() != admin_role) account.user.roles.push_back(role.string());
  }
  return account;
}

const SystemRules& user_document_rules() {
  static const UserDocumentRules rules;
  return rules;
}

}  // namespace coppice
