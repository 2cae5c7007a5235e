#include <catch2/catch.hpp>
#include <map>
#include <random>
#include <set>

#include "database/changes.hpp"
#include "database/folder.hpp"
#include "support/encoding.hpp"

using namespace coppice;

namespace {

using Ids = std::set<std::string>;

constexpr std::string_view by_clinic =
    "function (doc) { read('role:' + doc.clinic); read('user:' + doc.owner); }";
constexpr std::string_view by_owner =
    "function (doc) { read('user:' + doc.owner); read('role:' + doc.next); }";

struct Clinic {
  Folder folder{"", {.engine = {.in_memory = true}}};
  Database admin = folder.create("clinic");

  void set_function(std::string_view source) const {
    admin.set_security(source.empty() ? json_object({}) : json_object({{"document_access", source}}));
  }
  void put(const std::string& id, const Json& fields) const {
    Document document{.id = id, .body = fields.text()};
    if (const auto old = admin.store().winner(id); old && !old->deleted) document.revs = old->revs;
    admin.put(std::move(document));
  }
  Database as(std::vector<std::string> roles) { return folder.open("clinic", {"nurse", std::move(roles)}); }
};

/// Holds what a feed has given it, less what it has withdrawn.
struct Replica {
  /// Reads one page, and says whether that was the last.
  bool step(const Database& member, size_t rows) {
    ChangesCursor cursor(member, {.since = since, .withdrawals = true});
    const ChangesBatch batch = cursor.next(rows);
    for (const std::string& id : batch.withdrawn) held.erase(*withdrawn.insert(id).first);
    for (const Change& row : batch.rows) held.insert(row.id);
    since = cursor.last_seq();
    return cursor.is_caught_up();
  }
  void pull(const Database& member) {
    while (!step(member, 3)) {
    }
  }

  std::string since;
  Ids held;
  Ids withdrawn;
};

Ids readable(const Database& member, const Ids& ids) {
  Ids found;
  for (const std::string& id : ids) {
    const RevisionRequest request{.id = id};
    member.read({&request, 1}, {}, [&](size_t /*index*/, std::span<ReadResult> results) {
      if (!results.front().missing) found.insert(id);
      return true;
    });
  }
  return found;
}

}  // namespace

TEST_CASE("a replica ends with what its member may read, and hears of nothing else", "[access]") {
  const unsigned seed = GENERATE(range(0U, 12U));
  CAPTURE(seed);
  std::mt19937 random(seed);
  const auto pick = [&](std::initializer_list<const char*> choices) {
    return std::string(choices.begin()[random() % choices.size()]);
  };
  const auto clinic_name = [&] { return pick({"north", "south", "east", "west"}); };
  Clinic clinic;
  clinic.set_function(seed % 4 == 0 ? "" : by_clinic);
  std::vector<std::string> roles{"north"};
  Replica replica;
  Ids all;
  Ids ever_readable;

  for (int turn = 0; turn < 120; ++turn) {
    const unsigned action = random() % 20;
    const std::string id = *all.insert(concat('d', random() % 25)).first;
    const Json fields = json_object(
        {{"clinic", clinic_name()}, {"next", clinic_name()}, {"owner", pick({"nurse", "a", "b", "c", "d"})}});
    if (action == 0) {
      clinic.set_function(random() % 2 == 0 ? by_clinic : by_owner);
    } else if (action < 3) {
      // One role at a time, so that no conflict's sides name the member by two different ones.
      roles = {clinic_name()};
    } else if (action < 4) {
      const Json other = json_object({{"clinic", "elsewhere"}});
      clinic.admin.put({.id = id, .revs = {RevId(1, concat(turn))}, .body = other.text()},
                       WriteMode::replicate);
    } else if (action < 8) {
      replica.step(clinic.as(roles), 1 + random() % 4);
    } else if (action < 9) {
      replica.pull(clinic.as(roles));
      REQUIRE(replica.held == readable(clinic.as(roles), all));
    } else {
      clinic.put(id, fields);
    }
    ever_readable.merge(readable(clinic.as(roles), all));
  }
  replica.pull(clinic.as(roles));
  CHECK(replica.held == readable(clinic.as(roles), all));
  CHECK(std::includes(ever_readable.begin(), ever_readable.end(), replica.withdrawn.begin(),
                      replica.withdrawn.end()));
}

TEST_CASE("a role's documents from before and after a member's time are not withdrawn", "[access]") {
  Clinic clinic;
  clinic.set_function(by_clinic);
  const Json north = json_object({{"clinic", "north"}});
  clinic.put("before", north);
  clinic.put("before", json_object({{"clinic", "south"}}));
  clinic.put("during", north);
  Replica replica;
  replica.pull(clinic.as({"north"}));
  clinic.put("after", north);

  SECTION("when the role is lost") {
    replica.pull(clinic.as({}));
    CHECK(replica.withdrawn == Ids{"during"});
  }
  SECTION("nor is anything, by a sequence that was made up to claim another role") {
    const size_t suffix = replica.since.find('-', replica.since.find('-') + 1) + 1;
    std::string claim = from_base64url(replica.since.substr(suffix)).value();
    clinic.put("other", json_object({{"clinic", "south"}}));
    replica.since.replace(suffix, std::string::npos,
                          to_base64url(claim.replace(claim.find("north"), 5, "south")));
    replica.pull(clinic.as({}));
    CHECK(replica.withdrawn.empty());
  }
}

TEST_CASE("a write wakes only the feeds of those who may read it", "[access]") {
  Clinic clinic;
  clinic.set_function(by_clinic);
  std::map<std::string, int> wakes;
  std::vector<ChangesCursor> cursors;
  std::vector<Subscription> subscriptions;
  for (const std::string role : {"north", "south", "west"}) {
    subscriptions.push_back(
        cursors.emplace_back(clinic.as({role}), ChangesOptions()).watch([&wakes, role] { ++wakes[role]; }));
  }
  clinic.put("a", json_object({{"clinic", "north"}}));
  clinic.put("a", json_object({{"clinic", "south"}}));
  clinic.put("a", json_object({{"clinic", "south"}, {"seen", true}}));
  CHECK(wakes == std::map<std::string, int>{{"north", 2}, {"south", 2}});
}
