// `get` and `put`.
#include <algorithm>

#include "cli/commands.hpp"
#include "cli/data/databases.hpp"
#include "cli/formats/input.hpp"
#include "cli/interruption.hpp"
#include "cli/terminal.hpp"
#include "support/json_writer.hpp"
#include "support/random.hpp"

namespace coppice::cli {
namespace {

struct GetArguments : CommonArguments {
  std::string id;
  std::optional<std::string> rev;
  bool conflicts = false;
  bool history = false;
  std::optional<std::string> attachment;
};

struct PutArguments : CommonArguments {
  std::optional<std::string> id;
  std::optional<std::string> document;
  std::optional<std::string> rev;
  bool replace = false;
  bool remove = false;
  bool create = false;
};

void print_attachment(AnyDatabase& database, const Document& document, const std::string& name) {
  const auto stub = std::find_if(document.attachments.begin(), document.attachments.end(),
                                 [&](const Attachment& attachment) { return attachment.name == name; });
  if (stub == document.attachments.end())
    throw not_found(concat(to_json(document.id).text(), " has no attachment ", to_json(name).text(), '.'));
  if (output_is_terminal())
    throw usage_error("An attachment may hold any bytes: send it to a file or a pipe.");
  catch_interruption();
  database.attachment(document, *stub)->for_each_chunk([](std::string_view chunk) {
    throw_if_interrupted();
    print(chunk);
  });
}

Exit get(const GetArguments& arguments) {
  Databases databases(arguments, Databases::Use::reading);
  const std::unique_ptr<AnyDatabase> database = databases.open();
  const RevId rev = arguments.rev ? RevId::parse(*arguments.rev) : RevId();
  const Json document = about_document(arguments.id, [&] {
    return database->get(arguments.id, rev, {.revs = arguments.history, .conflicts = arguments.conflicts});
  });
  if (arguments.attachment) {
    print_attachment(*database, parse_document(document), *arguments.attachment);
  } else {
    arguments.json ? print_json(document) : print_for_reading(document);
  }
  return Exit::success;
}

Document document_to_put(const PutArguments& arguments) {
  std::optional<std::string> id = arguments.id;
  std::optional<std::string> source = arguments.document;
  if (id && !source && !arguments.remove && (trim(*id).starts_with('{') || id == "-"))
    source = std::exchange(id, {});
  if (arguments.remove && !id) throw usage_error("--delete needs an ID.");

  Document document;
  if (source || !arguments.remove)
    document = parse_document(Json::parse(read_object_argument(source.value_or("-"))));
  if (id && !document.id.empty() && document.id != *id)
    throw bad_request(concat("The document's _id is not ", to_json(*id).text(), '.'));
  document.id = id.value_or(document.id.empty() ? random_uuid() : document.id);
  check_document_id(document.id);
  if (arguments.rev) document.revs = {RevId::parse(*arguments.rev)};
  document.deleted = document.deleted || arguments.remove;
  return document;
}

void follow_winner(AnyDatabase& database, Document& document, const PutArguments& arguments) {
  const std::optional<Document> winner = database.winners({&document.id, 1}).front();
  const bool exists = winner && !winner->deleted;
  if (!exists && arguments.remove) throw not_found(winner ? "deleted" : "missing");
  if (arguments.replace) document.revs = exists ? winner->revs : std::vector<RevId>();
}

Exit put(const PutArguments& arguments) {
  Databases databases(arguments);
  Document document = document_to_put(arguments);
  const std::unique_ptr<AnyDatabase> database =
      arguments.create ? databases.open_or_create() : databases.open();
  const std::string id = document.id;
  const Json result = about_document(id, [&] {
    if ((arguments.replace || arguments.remove) && !is_local_id(id))
      follow_winner(*database, document, arguments);
    try {
      return json_object({{"ok", true}, {"id", id}, {"rev", database->put(std::move(document)).rev}});
    } catch (const Error& error) {
      if (error.name() != "conflict") throw;
      throw Error("conflict",
                  error.reason() + " Name the current revision in _rev or --rev, or give --replace.");
    }
  });
  arguments.json ? print_json(result) : print_line(concat(id, ' ', result["rev"].string()));
  return Exit::success;
}

}  // namespace

Command get_command() {
  const auto arguments = std::make_shared<GetArguments>();
  return {.name = "get",
          .summary = "Print a document or an attachment",
          .description = "The document is JSON: indented on a terminal, and otherwise on one line.",
          .options = arguments->around({
              {"ID", &arguments->id, "The document's id"},
              {"--rev REV", &arguments->rev, "This revision, and not the winner"},
              {"--conflicts", &arguments->conflicts, "List the other live leaves in _conflicts"},
              {"--history", &arguments->history, "List the ancestors in _revisions"},
              {"--attachment NAME", &arguments->attachment, "Write this attachment's bytes instead"},
          }),
          .examples = {{"Read a document", "coppice get data#hotel room-12"},
                       {"Save a photo",
                        "coppice get https://example.com/hotel room-12 --attachment view.jpg > view.jpg"}},
          .run = with_arguments(arguments, get)};
}

Command put_command() {
  const auto arguments = std::make_shared<PutArguments>();
  return {
      .name = "put",
      .summary = "Create, update or delete a document",
      .description = "An update names the revision that it replaces, and fails if another edit came first.",
      .options = arguments->around({
          {"[ID]", &arguments->id, "The document's id (default: its _id, or else a random one)"},
          {"[DOCUMENT]", &arguments->document,
           "A JSON object, or a file that holds one (default: standard input)"},
          {"--rev REV", &arguments->rev, "The revision to replace (default: the document's _rev)"},
          {"--replace", &arguments->replace, "Replace whichever revision is the winner"},
          {"--delete", &arguments->remove, "Delete the document"},
          {"--create", &arguments->create, "Create the database, if it is missing"},
      }),
      .examples = {{"Create a document", R"(coppice put data#hotel room-12 '{"beds": 2}' --create)"},
                   {"Change a field",
                    "coppice get data#hotel room-12 | jq '.beds = 3' | coppice put data#hotel"},
                   {"Delete it", "coppice put data#hotel room-12 --delete --replace"}},
      .run = with_arguments(arguments, put)};
}

}  // namespace coppice::cli
