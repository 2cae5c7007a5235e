// These need MONGODB_URL to name a replica set that may be littered, as scripts/test does.
#include <cstdlib>
#include <future>

#include "cluster/mongodb_cluster.hpp"
#include "engine/engine.hpp"
#include "support/random.hpp"
#include "tests/engine/store_contract.hpp"
#include "tests/helpers/eventually.hpp"
#include "views/index/index_storage.hpp"

namespace coppice {
namespace {

/// Empty, and reported as skipped, if there is no MongoDB.
std::string new_store() {
  const char* const given = std::getenv("MONGODB_URL");
  if (given == nullptr) {
    WARN("Skipped: MONGODB_URL is not set");
    return {};
  }
  std::string url = given;
  return url.insert(url.rfind('/') + 1, "coppice_" + random_uuid());
}

}  // namespace

TEST_CASE("MongoDB keeps the contract of a store", "[store]") {
  const std::string url = new_store();
  if (url.empty()) return;
  const std::shared_ptr<Cluster> cluster = mongodb::join_cluster(url);
  store_contract::check(*cluster->open_documents(), *open_shared_blob_store(cluster->open_documents()));
}

TEST_CASE("between two nodes", "[cluster]") {
  const std::string url = new_store();
  if (url.empty()) return;
  const std::shared_ptr<Cluster> one = mongodb::join_cluster(url);
  const std::shared_ptr<Cluster> other = mongodb::join_cluster(url);

  SECTION("no increment is lost, even of a key that neither found") {
    const std::string key = make_key(1, KeyKind::state);
    const auto count = [&](Cluster* node) {
      const std::unique_ptr<Store> store = node->open_documents();
      Committer committer(*store);
      for (int step = 0; step < 40; ++step) {
        committer.run([&](Transaction& transaction) {
          std::string value = "0";
          transaction.get_and_lock(key, value);
          transaction.put(key, concat(parse_integer(value).value() + 1));
        });
      }
    };
    auto rival = std::async(std::launch::async, count, other.get());
    count(one.get());
    rival.get();

    std::string total;
    one->read_latest({&key, 1}, [&](size_t /*index*/, std::string_view value) { total = value; });
    CHECK(total == "80");
  }

  SECTION("a claim is one node's until it lets go") {
    std::unique_ptr<Claim> claim = one->claim("job/a", "first");
    REQUIRE(claim);
    CHECK_FALSE(other->claim("job/a", {}));
    claim->describe("second");
    CHECK(other->claims("job/").at("job/a").note == "second");
    claim.reset();
    CHECK(eventually([&] { return other->claim("job/a", {}) != nullptr; }));
  }

  SECTION("of two updates of an index from one state, only the later to write pages goes on") {
    IndexStorage here(one->open_indexes());
    IndexStorage there(other->open_indexes());
    const IndexName name{1, "00"};
    const IndexState base{.number = 7};
    here.replace(name, nullptr, base);
    CHECK_THROWS_WITH(there.replace(name, nullptr, {.number = 8}), index_overtaken().reason());

    const auto write = [&](IndexStorage& storage, IndexStorage::Update& update, IndexStorage::Step step) {
      WriteBatch batch;
      batch.put(IndexStorage::page_key({7, 1}), "page");
      if (step == IndexStorage::Step::commit)
        IndexStorage::put_state(batch, name, {.number = 7, .next_page = 2});
      storage.write_step(update, step, batch);
    };
    IndexStorage::Update slow{name, base.encode()};
    IndexStorage::Update successor = slow;
    IndexStorage::Update late = slow;
    write(here, slow, IndexStorage::Step::pages);
    write(there, successor, IndexStorage::Step::pages);
    CHECK_THROWS_WITH(write(here, slow, IndexStorage::Step::commit), index_overtaken().reason());
    write(there, successor, IndexStorage::Step::commit);
    CHECK_THROWS_WITH(write(here, late, IndexStorage::Step::pages), index_overtaken().reason());
  }
}

}  // namespace coppice
