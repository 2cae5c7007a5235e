#include "cli/commands.hpp"
#include "cli/data/databases.hpp"
#include "cli/data/importer.hpp"
#include "cli/formats/csv_records.hpp"
#include "cli/formats/json_records.hpp"
#include "cli/interruption.hpp"
#include "cli/terminal.hpp"
#include "support/encoding.hpp"
#include "support/json_writer.hpp"

namespace coppice::cli {
namespace {

/// Refusals past this many are counted and, with `--json`, appear only on standard error.
constexpr size_t max_listed_refusals = 1000;
/// With the record's number, an id has 32 hex digits.
constexpr size_t id_prefix_bytes = 11;

struct ImportArguments : CommonArguments {
  std::string file = "-";
  std::optional<std::string> format;
  std::optional<std::string> id_field;
  std::string existing = "refuse";
  bool new_revs = false;
  bool drop_stubs = false;
  std::string encoding;
  std::optional<std::string> separator;
  std::optional<uint64_t> skip;
  std::vector<std::string> types;
  bool text = false;
};

bool is_csv(const ImportArguments& arguments, std::string_view head) {
  if (arguments.format) return arguments.format == "csv";
  const std::string name = to_lower(arguments.file);
  if (name.ends_with(".csv") || name.ends_with(".tsv")) return true;
  if (name.ends_with(".json") || name.ends_with(".jsonl") || name.ends_with(".ndjson")) return false;
  // The first line may be a bad record. A brace in CSV comes after a quote.
  const std::string_view start = trim(head);
  return !start.empty() && !start.starts_with('{') && !start.starts_with('[') &&
         head.substr(0, 4096).find("\n{\"") == std::string_view::npos;
}

CsvOptions csv_options(const ImportArguments& arguments) {
  CsvOptions options{.skipped_lines = arguments.skip.value_or(0), .plain_text = arguments.text};
  if (arguments.separator) options.separator = parse_separator(*arguments.separator);
  for (const std::string& item : arguments.types) {
    const Heading heading = Heading::parse(item);
    if (!heading.type)
      throw usage_error("--types takes COLUMN:TYPE, where TYPE is text, number, boolean or json.");
    options.types[heading.name] = *heading.type;
  }
  return options;
}

/// "exports/Movies.2024.json" gives "movies".
std::string name_from_file(const std::string& path) {
  const std::string name = to_lower(path.substr(path.rfind('/') + 1));
  return name.substr(0, name.find('.'));
}

ImportOptions import_options(const ImportArguments& arguments, const Input& input, bool from_csv) {
  const IfDifferent if_different = arguments.existing == "replace" ? IfDifferent::replace
                                   : arguments.existing == "skip"  ? IfDifferent::skip
                                                                   : IfDifferent::refuse;
  return {.id_field = arguments.id_field,
          .id_prefix = [&input] { return to_hex(input.fingerprint().substr(0, id_prefix_bytes)); },
          // A spreadsheet may have changed what it was not asked to, so its rows are new revisions.
          .rules = {.if_different = if_different,
                    .keeps_revs = !arguments.new_revs && !from_csv,
                    .drops_stubs = arguments.drop_stubs}};
}

/// What `import` prints.
class ImportReport {
 public:
  ImportReport(const Input& input, const AnyDatabase& database, const CsvRecords* csv)
      : input_(input), database_(database), csv_(csv) {}

  void add(const RefusedRecord& refusal) {
    const std::string id = refusal.id.empty() ? "" : concat(to_json(refusal.id).text(), ": ");
    complain(concat(input_.name(), ", line ", refusal.line, ": ", id, refusal.error.what()));
    if (refusals_.size() < max_listed_refusals) refusals_.push_back(refusal);
  }

  void print_summary(const ImportCounts& counts) const {
    std::string line = concat(database_.name(), ": ", counted(counts.written, "document"), " imported");
    if (counts.unchanged > 0) line += concat(", ", grouped(counts.unchanged), " already there");
    if (counts.skipped > 0) line += concat(", ", grouped(counts.skipped), " skipped");
    if (counts.refused > 0) line += concat(", ", grouped(counts.refused), " refused");
    print_line(line);
    std::string guesses;
    for (const CsvRecords::Column& column : columns()) {
      if (column.is_guessed && column.type != ColumnType::text)
        guesses += concat(guesses.empty() ? "" : ", ", column.name, ':', type_name(column.type));
    }
    if (!guesses.empty()) print_line(concat("Columns are text, apart from ", guesses));
    for (const std::string& note : notes()) print_line(note);
  }

  Json json(const ImportCounts& counts, const std::optional<Error>& failure) const {
    std::string text;
    JsonWriter writer(text);
    writer.begin_object().field("ok", !failure && counts.refused == 0).field("database", database_.name());
    writer.field("imported", counts.written)
        .field("unchanged", counts.unchanged)
        .field("skipped", counts.skipped);
    writer.field("refused", counts.refused).field("refusals", refusals_);
    if (csv_) {
      writer.key("columns").begin_object();
      for (const CsvRecords::Column& column : columns()) writer.field(column.name, type_name(column.type));
      writer.end_object().field("notes", notes());
    }
    if (failure) writer.field("error", failure->name()).field("reason", failure->what());
    writer.end_object();
    return Json::trusted(std::move(text));
  }

 private:
  std::vector<std::string> notes() const {
    std::vector<std::string> texts;
    for (const CsvRecords::Column& column : columns()) {
      if (!column.doubt.empty()) texts.push_back(column.doubt);
    }
    return texts;
  }

  std::span<const CsvRecords::Column> columns() const {
    return csv_ ? std::span(csv_->columns()) : std::span<const CsvRecords::Column>();
  }

  const Input& input_;
  const AnyDatabase& database_;
  const CsvRecords* csv_;
  std::vector<RefusedRecord> refusals_;
};

/// Returns what stopped it, if anything did.
std::optional<Error> feed(Importer& importer, Input& input, FunctionRef<void(RecordVisitor)> read) {
  // Reading the clock for each record would cost as much as parsing a small one.
  constexpr uint64_t records_between_looks = 256;
  ProgressLine progress("read");
  uint64_t count = 0;
  try {
    read([&](Record record) {
      importer.add(std::move(record));
      if (++count % records_between_looks != 0) return;
      throw_if_interrupted();
      progress.show(count, input.fraction_read());
    });
    importer.finish();
    return std::nullopt;
  } catch (const Error& error) {
    importer.abandon();
    return error;
  }
}

Exit run(const ImportArguments& arguments) {
  catch_interruption();
  Databases databases(arguments);
  const CsvOptions wanted = csv_options(arguments);
  // Before the database, so that a file that cannot be read creates nothing.
  Input input(arguments.file, arguments.encoding);
  std::optional<CsvRecords> csv;
  if (is_csv(arguments, input.head())) {
    csv.emplace(input, wanted);
    if (arguments.id_field) csv->require_column(*arguments.id_field);
  } else if (arguments.separator || arguments.skip || arguments.text || !arguments.types.empty()) {
    throw usage_error("--separator, --skip, --types and --text are for CSV, and this is JSON.");
  }

  const std::unique_ptr<AnyDatabase> database = databases.open_or_create(name_from_file(arguments.file));
  ImportReport report(input, *database, csv ? &*csv : nullptr);
  Importer importer(*database, import_options(arguments, input, csv.has_value()),
                    [&](const RefusedRecord& refusal) { report.add(refusal); });
  const std::optional<Error> failure = feed(importer, input, [&](RecordVisitor visit) {
    if (csv) return csv->read(visit);
    read_json_records(input, arguments.format == "jsonl" ? JsonLayout::lines : layout_of(input.head()),
                      visit);
  });
  arguments.json ? print_json(report.json(importer.counts(), failure))
                 : report.print_summary(importer.counts());
  if (failure) throw Error(*failure);
  return importer.counts().refused == 0 ? Exit::success : Exit::partial;
}

}  // namespace

Command import_command() {
  const auto arguments = std::make_shared<ImportArguments>();
  return {
      .name = "import",
      .summary = "Load JSON, JSON Lines, a CouchDB dump or CSV into a database",
      .description =
          "The database is created if need be. A bad record is reported with its line and passed over, and "
          "the "
          "exit status is then 3.\n"
          "Importing a file again changes nothing, so an interrupted import can simply be repeated. A record "
          "that "
          "differs from its document updates it if it has the current _rev; otherwise --existing decides.\n"
          "A CSV column is text unless all its cells are plain numbers, or all are true or false. So 00501 "
          "stays "
          "as it is written. An empty cell leaves the field out.",
      .options = arguments->around({
          {"[FILE]", &arguments->file, "The file to read (default: standard input)"},
          {"--format json|jsonl|csv", &arguments->format, "The file's format, where it is not evident"},
          {"--id FIELD", &arguments->id_field, "The field or column to take each id from (default: _id)"},
          {"--existing refuse|replace|skip", &arguments->existing,
           "For a record that differs from its document (default: refuse)"},
          {"--new-revs", &arguments->new_revs,
           "Do not keep _rev in new documents: for a dump that was edited"},
          {"--drop-stubs", &arguments->drop_stubs, "Leave out attachments that come without their data"},
          {"--encoding NAME", &arguments->encoding,
           "Such as windows-1252 (default: UTF-8, or UTF-16 with a mark)"},
          {"--separator CHARACTER", &arguments->separator,
           "CSV: a character or `tab`, where it is not evident"},
          {"--skip N", &arguments->skip, "CSV: lines to pass over before the header"},
          {"--types COLUMN:TYPE,...", &arguments->types,
           "CSV: text, number, boolean or json for these columns"},
          {"--text", &arguments->text, "CSV: columns are text unless their type is given"},
      }),
      .examples = {{"Load a JSON array", "coppice import data#movies movies.json"},
                   {"Load a spreadsheet, with ids from a column",
                    "coppice import data#places zipcodes.csv --id zip_code --types latitude:number"},
                   {"Load a compressed dump into a server",
                    "zcat dump.json.gz | coppice import https://example.com/shop"}},
      .run = with_arguments(arguments, run)};
}

}  // namespace coppice::cli
