#include "cli/data/couch_check.hpp"

#include "cli/terminal.hpp"
#include "support/digest.hpp"
#include "support/encoding.hpp"
#include "support/json_writer.hpp"
#include "support/percent.hpp"

namespace coppice::cli {
namespace {

using replication::document_path;

class OutsideCheck {
 public:
  explicit OutsideCheck(RemoteDatabase& database) : database_(database) {}

  CheckReport run(ProgressLine& progress) {
    const Json before = database_.info();
    const uint64_t live = count_in(before, "doc_count");
    const uint64_t deleted = count_in(before, "doc_del_count");
    uint64_t found_deleted = 0;
    database_.read_changes([&](JsonView changes) {
      for (const JsonView row : changes.elements()) {
        ++report_.documents;
        if (row["deleted"].is_true()) ++found_deleted;
      }
      database_.fetch_leaves(changes, [&](JsonView answer) { check_leaf(answer); });
      progress.show_uncounted(fraction_of(report_.documents, live + deleted));
    });
    uint64_t listed = 0;
    database_.read_rows("/_all_docs", {}, [&](JsonView /*row*/) { ++listed; });

    // There is no snapshot, so counts mean something only if nobody wrote meanwhile.
    if (position_in(before) == position_in(database_.info())) {
      report_.expect_count("documents", live, report_.documents - found_deleted);
      report_.expect_count("deleted documents", deleted, found_deleted);
      report_.expect_count("listed documents", live, listed);
    }
    for (const Json& design : database_.design_documents()) check_views(design);
    return std::move(report_);
  }

 private:
  static uint64_t count_in(JsonView info, std::string_view name) {
    return parse_integer(info[name].text()).value_or(0);
  }

  /// One position has several spellings, which start with the same number.
  static std::string position_in(JsonView info) {
    const auto number = [&](std::string_view name) {
      const std::string sequence = replication::parameter_text(info[name]);
      return sequence.substr(0, sequence.find('-'));
    };
    return concat(number("update_seq"), ' ', number("purge_seq"));
  }

  /// Runs `action`, and takes the server's complaint for a fault.
  void attempt(Fault fault, FunctionRef<void()> action) {
    try {
      action();
    } catch (const Error& error) {
      if (error.name() == "interrupted" || error.name() == "unauthorized") throw;
      fault.problem += concat(' ', error.what());
      report_.add(std::move(fault));
    }
  }

  void check_leaf(JsonView answer) {
    const JsonView failure = answer["error"];
    if (!answer["ok"].is_object()) {
      return report_.add(
          {"body", failure["id"].string(),
           concat("The leaf ", failure["rev"].string(), " cannot be read: ", failure["reason"].string())});
    }
    ++report_.revisions;
    const Document leaf = parse_document(answer["ok"]);
    if (leaf.rev() != RevId::parse(answer["ok"]["_rev"].string()))
      report_.add({"tree", leaf.id,
                   concat("The history of ", answer["ok"]["_rev"].string(), " is another revision's.")});
    for (const Attachment& stub : leaf.attachments) {
      ++report_.attachments;
      const std::string subject = concat("In ", leaf.rev().str(), ": The attachment ", stub.name);
      attempt({"attachment", leaf.id, subject + " cannot be read."}, [&] {
        if (!is_intact(leaf, stub))
          report_.add({"attachment", leaf.id, subject + " has the wrong length or digest."});
      });
    }
  }

  bool is_intact(const Document& leaf, const Attachment& stub) {
    const ContentPtr content = database_.attachment(leaf, stub);
    Hasher md5(DigestKind::md5);
    content->for_each_chunk([&](std::string_view chunk) { md5.update(chunk); });
    if (stub.digest == "md5-" + to_base64(md5.finish())) return content->size() == stub.length;
    // The digest of a compressed attachment is not that of its content, but gzip has a checksum of its own.
    const Json described = database_.client().get(
        concat(document_path(leaf.id), "?att_encoding_info=true&rev=", percent_encode(leaf.rev().str())));
    return described["_attachments"][stub.name]["encoding"].exists();
  }

  void check_views(JsonView design) {
    const std::string id = design["_id"].string();
    const bool needs_partition =
        database_.info()["props"]["partitioned"].is_true() && !design["options"]["partitioned"].is_false();
    if (design["views"].members().empty() || needs_partition) return;
    ++report_.indexes;
    for (const JsonMember& view : design["views"].members()) {
      if (!view.value["map"].exists()) continue;
      attempt({"index", "", concat("The view ", view.key.string(), " of ", id, " cannot be read.")}, [&] {
        database_.query_view(id, view.key.string(), "", json_object({{"reduce", false}, {"update", "false"}}),
                             [](JsonView /*row*/) {});
      });
    }
  }

  RemoteDatabase& database_;
  CheckReport report_;
};

}  // namespace

Json check_from_outside(RemoteDatabase& database, ProgressLine& progress) {
  std::string text = to_json(OutsideCheck(database).run(progress)).text();
  text.insert(text.size() - 1, R"(,"from_outside":true)");
  return Json::trusted(std::move(text));
}

}  // namespace coppice::cli
