#include "replicator/bundle/bundle.hpp"

#include "support/dates.hpp"
#include "support/json_writer.hpp"
#include "support/random.hpp"

namespace coppice::replication {
namespace {

constexpr int64_t bundle_version = 1;
constexpr size_t read_bytes = size_t{256} << 10;

Json unless_null(JsonView value) { return value.is_null() ? Json() : Json(value); }

}  // namespace

BundleSummary verify_bundle(const std::string& path) {
  BundleReader reader(path, {.skims = true});
  reader.next();
  return reader.summary();
}

std::string bundled_database_name(const std::string& path) {
  return BundleReader(path, {.skims = true}).summary().database;
}

BundleReader::BundleReader(std::string path, StreamReader::Options options)
    : path_(std::move(path)), file_(File::open(path_)), reader_(std::move(options)) {
  const std::optional<Record> first = next_record();
  const Json* const heading = first ? std::get_if<Json>(&*first) : nullptr;
  const int64_t version = heading ? (*heading)["bundle"].integer().value_or(0) : 0;
  if (version < 1) throw damaged("It has no heading.");
  if (version > bundle_version) {
    throw Error("unsupported_format",
                concat("The bundle ", path_, " has format ", version, ". Use a newer Coppice."));
  }
  id_ = (*heading)["id"].string();
  summary_.database = (*heading)["database"].string();
  summary_.since = unless_null((*heading)["since"]);
}

std::optional<Parcel> BundleReader::next() {
  if (closed_) return std::nullopt;
  std::optional<Record> record = next_record();
  if (!record || std::holds_alternative<Revisions>(*record)) throw damaged("It has no closing message.");
  if (const auto* closing = std::get_if<Json>(&*record)) {
    close(*closing);
    return std::nullopt;
  }
  auto& parcel = std::get<Parcel>(*record);
  if (parcel.omitted_ancestors > 0 || parcel.has_stubs()) throw damaged("A revision is not whole.");
  return std::move(parcel);
}

void BundleReader::close(JsonView closing) {
  summary_.revisions = reader_.parcel_count();
  summary_.last_seq = unless_null(closing["last_seq"]);
  if (closing["id"].string() != id_ || closing["revisions"].text() != concat(summary_.revisions))
    throw damaged("Its end does not belong to its beginning.");
  if (next_record()) throw damaged("It goes on past its closing message.");
  closed_ = true;
}

// Nothing once both the stream and the file have ended.
std::optional<Record> BundleReader::next_record() {
  for (std::string bytes;; bytes.clear()) {
    try {
      if (std::optional<Record> record = reader_.next()) return record;
    } catch (const Error& error) {
      if (error.name() == "io_error" || error.name() == "insufficient_storage") throw;
      throw damaged(error.what());
    }
    offset_ += file_.read_some(offset_, read_bytes, bytes);
    if (bytes.empty()) break;
    reader_.feed(bytes);
  }
  if (!reader_.is_finished()) throw damaged(concat("It is cut off after ", offset_, " bytes."));
  return std::nullopt;
}

Error BundleReader::damaged(std::string_view why) const {
  return {"damaged_bundle", concat("The bundle ", path_, " is damaged. ", why)};
}

BundleDraft::BundleDraft(std::string path, std::string database, Json since)
    : path_(std::move(path)), database_(std::move(database)), since_(std::move(since)) {
  restart();
}

void BundleDraft::restart() {
  const std::lock_guard lock(mutex_);
  is_sound_ = false;
  file_.emplace(File::create(draft_.emplace(folder()).str()));
  writer_.emplace([this](std::string_view bytes) { file_->append(bytes); });
  id_ = random_uuid();
  revisions_ = 0;
  writer_->write(json_object({{"bundle", bundle_version},
                              {"id", id_},
                              {"database", database_},
                              {"since", since_.view()},
                              {"created", iso_date(current_time())}}));
  writer_->flush();
  is_sound_ = true;
}

void BundleDraft::add(std::span<const Parcel> parcels) {
  const std::lock_guard lock(mutex_);
  require_sound();
  is_sound_ = false;
  for (const Parcel& parcel : parcels) writer_->write(parcel);
  revisions_ += parcels.size();
  is_sound_ = true;
}

bool BundleDraft::commit(const Status& replication) {
  if (replication.activity != Activity::completed || replication.counters.doc_write_failures > 0)
    return false;
  const std::lock_guard lock(mutex_);
  require_sound();
  is_sound_ = false;
  writer_->write(
      json_object({{"id", id_}, {"revisions", revisions_}, {"last_seq", replication.through_seq.view()}}));
  writer_->finish();
  file_->sync();
  draft_->move_to(path_);
  File::open(folder()).sync();
  return true;
}

std::string BundleDraft::folder() const {
  const size_t slash = path_.rfind('/');
  return slash == std::string::npos ? "." : path_.substr(0, std::max<size_t>(slash, 1));
}

void BundleDraft::require_sound() const {
  if (!is_sound_) throw Error("io_error", concat("An earlier write to ", path_, " failed."));
}

}  // namespace coppice::replication
