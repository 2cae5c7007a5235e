#include <algorithm>
#include <filesystem>

#include "cli/commands.hpp"
#include "cli/data/databases.hpp"
#include "cli/formats/json_splitter.hpp"
#include "cli/formats/listing.hpp"
#include "cli/interruption.hpp"
#include "cli/terminal.hpp"
#include "support/json_writer.hpp"
#include "views/mango/projection.hpp"
#include "views/mango/selector.hpp"

namespace coppice::cli {
namespace {

struct ExportArguments : CommonArguments {
  std::string file = "-";
  std::optional<std::string> format;
  std::optional<std::string> selector;
  std::vector<std::string> fields;
  bool history = false;
  bool stubs = false;
  std::optional<std::string> separator;
  bool byte_order_mark = false;
};

/// A file that takes the place of the old one only once it is whole and on disk.
class OutputFile {
 public:
  explicit OutputFile(const std::string& path)
      : path_(std::filesystem::weakly_canonical(std::filesystem::absolute(path))),
        draft_(checked_folder(path)),
        file_(File::create(draft_.str())) {}

  void append(std::string_view text) { file_.append(text); }
  void commit() {
    file_.sync();
    draft_.move_to(path_);
    File::open(path_.parent_path()).sync();
  }

 private:
  std::string checked_folder(const std::string& path) const {
    if (std::filesystem::exists(path) && !std::filesystem::is_regular_file(path))
      throw bad_request(path + " is not a regular file. Redirect standard output instead.");
    if (!std::filesystem::is_directory(path_.parent_path()))
      throw not_found(concat("There is no folder for ", path, '.'));
    return path_.parent_path();
  }

  std::filesystem::path path_;
  TemporaryPath draft_;
  File file_;
};

ListingOptions listing_options(const ExportArguments& arguments) {
  if (is_bundle_path(arguments.file))
    throw usage_error(concat(arguments.file, " is the name of a bundle, which `coppice replicate` writes."));
  const std::string name = to_lower(arguments.file);
  const std::string extension = name.substr(name.rfind('.') + 1);
  const std::string evident = extension == "csv" || extension == "tsv" ? "csv"
                              : extension == "json"                    ? "json"
                                                                       : "jsonl";
  const ListingFormat format = listing_format(arguments.format.value_or(evident));
  if (format != ListingFormat::csv && (arguments.separator || arguments.byte_order_mark))
    throw usage_error("--separator and --bom are for CSV.");
  if (arguments.history && (format == ListingFormat::csv || !arguments.fields.empty()))
    throw usage_error("--history needs whole documents, as JSON.");
  return {.format = format,
          .separator = parse_separator(arguments.separator.value_or(extension == "tsv" ? "tab" : ",")),
          .byte_order_mark = arguments.byte_order_mark};
}

class Exporter {
 public:
  Exporter(AnyDatabase& database, const ExportArguments& arguments, ListingOptions options)
      : database_(database),
        arguments_(arguments),
        is_csv_(options.format == ListingFormat::csv),
        listing_(std::move(options)) {
    if (arguments.selector) selector_.emplace(json_argument(*arguments.selector, "--selector"));
    if (!arguments.fields.empty()) projection_ = mango::Projection(to_json(arguments.fields));
  }

  void run() {
    const Json info = database_.info();
    total_ = parse_integer(info["doc_count"].text()).value_or(0);
    if (arguments_.history) {
      total_ += parse_integer(info["doc_del_count"].text()).value_or(0);
      database_.read_leaves([&](Document& leaf) { add(leaf); });
    } else {
      database_.read_winners([&](Document& winner, bool has_conflict) {
        if (add(winner) && has_conflict) ++conflicts_;
      });
    }
    listing_.finish();
  }

  void warn() const {
    if (std::find(arguments_.fields.begin(), arguments_.fields.end(), "_rev") != arguments_.fields.end())
      complain(
          "These records have their _rev, so importing them would remove the fields that were left out.");
    if (conflicts_ > 0)
      complain(concat("Only the winners of ", counted(conflicts_, "conflict"),
                      " were exported. --history has every side."));
    if (designs_left_out_ > 0)
      complain(concat("CSV leaves out ", counted(designs_left_out_, "design document"), '.'));
  }

  uint64_t exported() const { return listing_.size(); }
  uint64_t conflicts() const { return conflicts_; }

 private:
  /// False if it is left out.
  bool add(Document& document) {
    throw_if_interrupted();
    // On one terminal, the line would be drawn among the documents.
    if (arguments_.file != "-" || !output_is_terminal())
      progress_.show(listing_.size(), fraction_of(seen_++, total_));
    text_.clear();
    append_document(text_, document, {.revisions = arguments_.history});
    const JsonView json = JsonView::trusted(text_);
    if (selector_ && !selector_->matches(json)) return false;
    if (is_design_id(document.id) && (is_csv_ || !projection_.is_whole())) {
      if (is_csv_) ++designs_left_out_;
      return false;
    }

    if (!projection_.is_whole()) {
      std::string chosen;
      projection_.append(chosen, json);
      listing_.add(JsonView::trusted(chosen));
    } else if (document.attachments.empty() || arguments_.stubs) {
      listing_.add(json);
    } else {
      add_with_attachments(document);
    }
    return true;
  }

  void add_with_attachments(Document& document) {
    database_.open_attachments(document);
    Payload json;
    append_document(json, document, {.revisions = arguments_.history, .attachments = AttachmentForm::base64});
    if (json.size() > max_record_bytes) {
      const std::string problem =
          concat("The attachments of ", to_json(document.id).text(), " are too large ");
      if (is_csv_) throw Error("too_large", problem + "for CSV. Give --stubs to leave out their data.");
      complain(problem + "to be imported again. A bundle has no limit.");
    }
    listing_.add(std::move(json));
  }

  AnyDatabase& database_;
  const ExportArguments& arguments_;
  const bool is_csv_;
  Listing listing_;
  std::optional<Selector> selector_;
  mango::Projection projection_;

  ProgressLine progress_{"exported"};
  uint64_t total_ = 0;
  uint64_t seen_ = 0;
  uint64_t conflicts_ = 0;
  uint64_t designs_left_out_ = 0;
  std::string text_;
};

Exit run(const ExportArguments& arguments) {
  ListingOptions options = listing_options(arguments);
  catch_interruption();
  Databases databases(arguments, Databases::Use::reading);
  const std::unique_ptr<AnyDatabase> database = databases.open();
  std::optional<OutputFile> file;
  if (arguments.file != "-") {
    file.emplace(arguments.file);
    options.output = [&](std::string_view text) { file->append(text); };
  }
  Exporter exporter(*database, arguments, std::move(options));
  exporter.run();
  exporter.warn();
  if (!file) return Exit::success;

  file->commit();
  if (arguments.json) {
    print_json(
        json_object({{"ok", true}, {"exported", exporter.exported()}, {"conflicts", exporter.conflicts()}}));
  } else {
    print_line(concat(arguments.file, ": ", counted(exporter.exported(), "document"), " exported"));
  }
  return Exit::success;
}

}  // namespace

Command export_command() {
  const auto arguments = std::make_shared<ExportArguments>();
  return {
      .name = "export",
      .summary = "Write a database's documents as JSON Lines, JSON or CSV",
      .description =
          "Documents come in the order of their ids, with their attachments, and importing them gives the "
          "same "
          "documents. In CSV, text that a spreadsheet would run as a formula gets an apostrophe, which "
          "import "
          "removes.",
      .options = arguments->around({
          {"[FILE]", &arguments->file,
           "The file to write; a failed export leaves an old one as it is (default: standard output)"},
          {"--format jsonl|json|csv", &arguments->format,
           "By default the file's extension tells, and otherwise it is jsonl"},
          {"--selector JSON", &arguments->selector, "Only documents that match this Mango selector"},
          {"--fields A,B", &arguments->fields, "Only these fields"},
          {"--history", &arguments->history, "Every leaf with its history: conflicts and deletions too"},
          {"--stubs", &arguments->stubs, "Describe attachments, without their data"},
          {"--separator CHARACTER", &arguments->separator, "CSV: a character or `tab` (default: a comma)"},
          {"--bom", &arguments->byte_order_mark,
           "CSV: start with a byte-order mark, which Excel needs to read UTF-8"},
      }),
      .examples =
          {{"Look through the documents", "coppice export data#movies | jq .Title"},
           {"Make a spreadsheet of the orders",
            R"(coppice export https://example.com/shop orders.csv --bom --selector '{"type":"order"}')"}},
      .run = with_arguments(arguments, run)};
}

}  // namespace coppice::cli
