// Flipped bits in every kind of file, and salvage.
#include <catch2/catch.hpp>
#include <set>

#include "database/salvage.hpp"
#include "engine/blob_store.hpp"
#include "engine/leveldb_store.hpp"
#include "support/file.hpp"
#include "tests/disk/faulty_disk.hpp"
#include "tests/disk/workload.hpp"
#include "tests/helpers/errors.hpp"
#include "tests/helpers/seeds.hpp"
#include "tests/helpers/temp_folder.hpp"

namespace coppice {
namespace {

/// A closed folder with tables, a log, attachment files and an index.
struct Sample {
  explicit Sample(uint64_t seed) {
    const Workload workload(seed);
    const TempFolder temp;
    Workload::Site site{temp.path()};
    for (const Workload::Step& step : workload.steps) step.perform(site);
    site.folder.reset();
    image = read_image(temp.path());
    contents = workload.steps.back().after;
  }

  FolderImage image;
  Contents contents;
};

/// The sample on disk, with one bit flipped.
struct Damaged : TempFolder {
  Damaged(FolderImage image, const std::string& file, size_t bit) {
    char& byte = image.at(file).at(bit / 8);
    byte = static_cast<char>(byte ^ 1 << bit % 8);
    write_image(image, path());
  }
};

/// `count` bits from anywhere in each file below `folder`, and as many from near each end, where the lengths
/// and offsets are that no checksum covers.
void for_some_bits(const FolderImage& image, std::string_view folder, size_t count, std::mt19937_64& random,
                   FunctionRef<void(const std::string& file, size_t bit)> visit) {
  for (const auto& [file, bytes] : image) {
    if (!file.starts_with(folder) || bytes.empty()) continue;
    const size_t bits = 8 * bytes.size();
    for (size_t round = 0; round < count; ++round) {
      for (const size_t bit : {random() % bits, random() % 56 % bits, bits - 1 - random() % 400 % bits}) {
        INFO("bit " << bit << " of " << file);
        visit(file, bit);
      }
    }
  }
}

}  // namespace

TEST_CASE("a flipped bit is reported or harmless, and never served", "[damage]") {
  const Seeds seeds(1);
  size_t flipped = 0;
  size_t reported = 0;
  for (uint64_t seed = seeds.first; seed < seeds.end(); ++seed) {
    CAPTURE(seed);
    const Sample sample(seed);
    std::mt19937_64 random(seed);
    const auto read_all = [&](const std::string& file, size_t bit) {
      const Damaged damaged(sample.image, file, bit);
      Contents found;
      const std::string error = error_of([&] {
        Folder folder(damaged.path());
        found = read_contents(folder);
      });
      ++flipped;
      reported += error == "corruption" ? 1 : 0;
      if (error == "corruption") return;
      REQUIRE(error == "no error");
      REQUIRE(first_difference(found, sample.contents) == "");
    };
    for_some_bits(sample.image, "documents/", 20, random, read_all);
    for_some_bits(sample.image, "attachments/", 3, random, read_all);
  }
  WARN(flipped << " flipped bits, " << reported << " of them reported");
  CHECK(reported >= flipped / 2);
}

TEST_CASE("lost writes are not taken for a torn one where the logs show that they were synced", "[damage]") {
  const TempFolder temp;
  const std::string log = temp.path() + "/000003.log";
  {
    const auto store = open_leveldb_store(temp.path(), {});
    for (const char* const key : {"a", "b", "c"}) {
      WriteBatch batch;
      batch.put(key, std::string(1000, 'x'));
      store->write(batch);
    }
  }
  const std::string bytes = read_file(log);
  const size_t record_bytes = bytes.size() / 3;
  const auto zeroed_from = [&](size_t at) {
    return bytes.substr(0, at) + std::string(bytes.size() - at, '\0');
  };
  const auto reopen = [&] { return error_of([&] { open_leveldb_store(temp.path(), {}); }); };

  SECTION("zeros in the last record alone") {
    replace_file_durably(log, zeroed_from(2560));
    CHECK(reopen() == "no error");
  }
  SECTION("zeros from an earlier record on") {
    replace_file_durably(log, zeroed_from(1536));
    CHECK(reopen() == "corruption");
  }
  SECTION("a log that another follows") {
    const bool is_cut = GENERATE(false, true);
    replace_file_durably(log, bytes.substr(0, 2 * record_bytes - (is_cut ? 10 : 0)));
    replace_file_durably(temp.path() + "/000004.log", bytes.substr(2 * record_bytes));
    CHECK(reopen() == (is_cut ? "corruption" : "no error"));
  }
}

TEST_CASE("a damaged index is rebuilt without an error", "[damage]") {
  const Sample sample(1);
  std::mt19937_64 random(1);
  for_some_bits(sample.image, "indexes/", 4, random, [&](const std::string& file, size_t bit) {
    const Damaged damaged(sample.image, file, bit);
    Folder folder(damaged.path());
    REQUIRE(check_views(folder) == "");
  });
}

TEST_CASE("a salvage saves only what was written, and a sound folder whole", "[salvage]") {
  const uint64_t seed = GENERATE(1, 2);
  const Sample sample(seed);
  std::set<std::pair<std::string, std::string>> ever_written;
  for (const Workload::Step& step : Workload(seed).steps)
    ever_written.insert(step.after.begin(), step.after.end());

  std::mt19937_64 random(seed);
  const auto salvage_all = [&](const std::string& file, size_t bit) {
    const Damaged damaged(sample.image, file, bit);
    const std::string before = read_file(concat(damaged.path(), '/', file));
    const TempFolder copy;
    const SalvageReport report =
        salvage(damaged.path(), copy.path(), [](const SalvagedDatabase& /*so_far*/) {});
    CHECK(read_file(concat(damaged.path(), '/', file)) == before);
    Folder folder(copy.path());
    const Contents found = read_contents(folder);
    REQUIRE(check_folder(folder) == "");
    if (file.find("MANIFEST") != std::string::npos) REQUIRE(report.is_whole());
    if (report.is_whole()) REQUIRE(first_difference(found, sample.contents) == "");
    for (const auto& [key, value] : found) {
      CAPTURE(key);
      if (!key.starts_with("salvaged-")) REQUIRE(ever_written.contains({key, value}));
    }
  };
  for_some_bits(sample.image, "documents/", 2, random, salvage_all);
  for_some_bits(sample.image, "attachments/", 1, random, salvage_all);
}

TEST_CASE("any range of an attachment is read right, and refused if it touches the damage", "[damage]") {
  constexpr size_t size = 100'001;
  constexpr size_t damaged_at = 50'000;
  const TempFolder temp;
  std::mt19937_64 random(1);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  const auto blobs = open_file_blob_store(temp.path(), temp.path());
  const auto staged = blobs->stage(*memory_content(bytes));
  const BlobStore::Publication publication{"\x01", staged.get()};
  blobs->publish(1, {&publication, 1});
  std::string file = read_file(temp.path() + "/1/01");
  file[damaged_at] ^= 1;
  replace_file_durably(temp.path() + "/1/01", file);

  const ContentPtr content = blobs->open(1, "\x01", size);
  for (int round = 0; round < 300; ++round) {
    const size_t offset = random() % size;
    const size_t length = round % 10 == 0 ? size - offset : random() % (size - offset);
    CAPTURE(offset, length);
    std::string out = "kept";
    const bool is_refused = error_of([&] { content->read(offset, length, out); }) == "corruption";
    if (offset <= damaged_at && damaged_at < offset + length) REQUIRE(is_refused);
    if (offset > damaged_at + 4096 || offset + length < damaged_at - 4096) REQUIRE_FALSE(is_refused);
    REQUIRE((out == "kept" + (is_refused ? "" : bytes.substr(offset, length))));
  }
}

}  // namespace coppice
