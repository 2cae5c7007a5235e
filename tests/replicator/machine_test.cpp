#include "replicator/protocol/machine.hpp"

#include <catch2/catch.hpp>

#include "support/json_writer.hpp"

namespace coppice::replication {
namespace {

const RevId rev = RevId::parse("1-a");

template <class Items, class Name>
std::string joined(const Items& items, Name name) {
  std::string text;
  for (const auto& item : items) text += name(item);
  return text;
}

std::string ids_of(const std::vector<Revisions>& changes) {
  return joined(changes, [](const Revisions& change) { return change.id; });
}

std::string describe(const Request& request) {
  const std::string side = side_of(request) == Side::source ? "source" : "target";
  if (const auto* open = std::get_if<Open>(&request)) return (open->create ? "create " : "open ") + side;
  if (const auto* read = std::get_if<ReadChanges>(&request)) return "read " + to_json(read->since).text();
  if (const auto* diff = std::get_if<Diff>(&request)) return "diff " + ids_of(diff->changes);
  if (const auto* fetch = std::get_if<Fetch>(&request))
    return (fetch->alone ? "alone " : "fetch ") + ids_of(fetch->changes);
  if (const auto* save = std::get_if<SaveCheckpoint>(&request))
    return concat("save ", side, ' ', save->checkpoint["source_last_seq"].text());
  if (const auto* store = std::get_if<StoreParcels>(&request)) {
    return "store " + joined(store->parcels, [](const Parcel& parcel) { return parcel.document.id; });
  }
  return "filter";
}

// Each letter is a document.
std::vector<Revisions> changes(std::string_view ids) {
  std::vector<Revisions> all;
  for (const char id : ids) all.push_back({{id}, {rev}});
  return all;
}

std::vector<Parcel> parcels(std::string_view ids) {
  std::vector<Parcel> all;
  for (const char id : ids) all.push_back({{.id = {id}, .revs = {rev}}});
  return all;
}

ChangesPage carrying(std::string_view ids, int last_seq) {
  return {.carried = parcels(ids), .last_seq = to_json(last_seq)};
}
ChangesPage last_page(ChangesPage page) {
  page.caught_up = true;
  return page;
}
Failure failure(FailureKind kind, Milliseconds retry_after = 0) {
  return {kind, {"some", "trouble"}, retry_after};
}

/// Each method says what happened, and returns the requests that the machine then made.
class Transcript {
 public:
  explicit Transcript(Plan plan = {}) : machine(with_id(std::move(plan)), "seed") {}

  std::string wait(Milliseconds time = 0) {
    now += time;
    const Actions actions = machine.poll(now);
    wake_at = actions.wake_at;
    refused += joined(actions.refusals, [](const Refusal& refusal) { return refusal.id; });
    std::string made;
    for (const Actions::Work& work : actions.work) {
      open_[describe(*work.request)] = work.ticket;
      made += (made.empty() ? "" : ", ") + describe(*work.request);
      if (const auto* save = std::get_if<SaveCheckpoint>(work.request.get())) checkpoint = save->checkpoint;
    }
    return made;
  }

  std::string answer(const std::string& request, Outcome outcome) {
    REQUIRE(open_.contains(request));
    machine.complete(open_.extract(request).mapped(), std::move(outcome), now);
    return wait();
  }

  std::string open(Json source_copy = {}, Json target_copy = {}) {
    wait();
    answer("open target", Opened{.checkpoint = std::move(target_copy)});
    return answer("open source", Opened{.checkpoint = std::move(source_copy)});
  }

  std::string open_stream() {
    wait();
    answer("open target", Opened{.streams = true});
    return answer("open source", Opened{.streams = true});
  }

  Activity activity() const { return machine.status().activity; }

  Machine machine;
  Milliseconds now = 1'000'000;
  std::optional<Milliseconds> wake_at;
  std::string refused;
  Json checkpoint;

 private:
  static Plan with_id(Plan plan) {
    plan.id = "id";
    return plan;
  }

  std::map<std::string, Ticket> open_;
};

}  // namespace

TEST_CASE("changes are compared, fetched and stored, and then both sides get a checkpoint", "[machine]") {
  Transcript run;
  CHECK(run.open() == "read null");
  CHECK(run.answer("read null", last_page({.listed = changes("abc"), .last_seq = to_json(3)})) == "diff abc");
  CHECK(run.answer("diff abc", Missing{changes("bc")}) == "fetch bc");
  CHECK(run.answer("fetch bc", Fetched{.parcels = parcels("b"), .separate = changes("c")}) ==
        "store b, alone c");
  CHECK(run.answer("alone c", Fetched{.parcels = parcels("c")}) == "store c");
  CHECK(run.answer("store c", Stored{}).empty());
  CHECK(run.answer("store b", Stored{}) == "save source 3");
  CHECK(run.answer("save source 3", Saved{}) == "save target 3");
  CHECK(run.answer("save target 3", Saved{}).empty());
  CHECK(run.activity() == Activity::completed);
  const Counters& counters = run.machine.status().counters;
  CHECK(std::tuple(counters.missing_checked, counters.missing_found, counters.docs_written) ==
        std::tuple(3, 2, 2));
}

TEST_CASE("with batches 1 and 3 stored and 2 in flight, the checkpoint is the end of 1", "[machine]") {
  Transcript run;
  run.open();
  CHECK(run.answer("read null", carrying("a", 1)) == "read 1, store a");
  CHECK(run.answer("read 1", carrying("b", 2)) == "read 2, store b");
  CHECK(run.answer("read 2", carrying("c", 3)) == "read 3, store c");
  run.answer("store c", Stored{});
  CHECK(run.wait(60'000).empty());
  CHECK(run.answer("store a", Stored{}) == "save source 1");
}

TEST_CASE("where the copies of a checkpoint differ, the earlier one counts", "[machine]") {
  // The sequences are in the opposite order, so only the counter can tell.
  Transcript first({.persistence = Persistence::live});
  first.open();
  first.answer("read null", ChangesPage{.listed = changes("a"), .last_seq = to_json(9)});
  first.answer("diff a", Missing{});
  REQUIRE(first.wait(5'000) == "save source 9");
  const Json earlier = first.checkpoint;
  first.answer("save source 9", Saved{});
  first.answer("save target 9", Saved{});
  first.answer("read 9", ChangesPage{.last_seq = to_json(2)});
  REQUIRE(first.wait(5'000) == "save source 2");
  const Json later = first.checkpoint;

  CHECK(Transcript().open(later, later) == "read 2");
  CHECK(Transcript().open(later, earlier) == "read 9");
  CHECK(Transcript().open(earlier, later) == "read 9");
  CHECK(Transcript().open({}, later) == "read null");
  CHECK(Transcript().open(later, Json::parse(R"({"history":[7,{"counter":"x"}]})")) == "read null");
}

TEST_CASE("a sequence of any shape is echoed as it came", "[machine]") {
  const std::string sequence = GENERATE(R"("4-g1A")", R"([4,"x"])", "4");
  Transcript run;
  run.open();
  CHECK(run.answer("read null", ChangesPage{.last_seq = Json::parse(sequence)}) == "read " + sequence);
}

TEST_CASE("a batch that is too large is halved until the culprit is alone", "[machine]") {
  Transcript run;
  run.open();
  run.answer("read null", last_page(carrying("abcd", 4)));
  CHECK(run.answer("store abcd", failure(FailureKind::too_large)) == "store ab, store cd");
  run.answer("store ab", Stored{});
  CHECK(run.answer("store cd", failure(FailureKind::too_large)) == "store c, store d");
  run.answer("store d", Stored{});
  CHECK(run.answer("store c", failure(FailureKind::too_large)) == "save source 4");
  CHECK(run.refused == "c");
}

TEST_CASE("a revision whose stub the target lacks is fetched again in full, but only once", "[machine]") {
  Transcript run;
  run.open();
  ChangesPage page = last_page(carrying("ab", 2));
  page.carried[1].document.attachments.push_back({.name = "photo"});
  run.answer("read null", page);
  CHECK(run.answer("store ab", failure(FailureKind::missing_stub)) == "store a, alone b");
  CHECK(run.answer("alone b", Fetched{.parcels = {page.carried[1]}}).empty());
  CHECK(run.refused == "b");
}

TEST_CASE("batches are bounded by bytes, and reading waits for a slow target", "[machine]") {
  Transcript run({.tuning = {.batch_bytes = 2500, .window_bytes = 3000}});
  run.open();
  ChangesPage page = carrying("abc", 3);
  for (Parcel& parcel : page.carried) parcel.document.body.resize(1000);
  CHECK(run.answer("read null", page) == "store ab, store c");
  CHECK(run.answer("store c", Stored{}) == "read 3");
}

TEST_CASE("retries back off to a low ceiling and honour Retry-After", "[machine]") {
  Transcript run({.persistence = Persistence::live});
  run.open_stream();
  for (int failures = 0; failures < 40; ++failures) {
    CHECK(run.answer("read null", failure(FailureKind::transient)).empty());
    const Milliseconds delay = *run.wake_at - run.now;
    const Milliseconds longest = std::min<Milliseconds>(10'000, 100 << std::min(failures, 10));
    CHECK((delay >= longest / 2 && delay <= longest));
    REQUIRE(run.wait(delay) == "read null");
  }
  run.answer("read null", failure(FailureKind::transient, 90'000));
  CHECK(run.wait(89'999).empty());
  CHECK(run.activity() == Activity::retrying);
  run.machine.resume();
  CHECK(run.wait() == "read null");
}

TEST_CASE("in CouchDB's protocol, a request that has failed for five seconds makes the run compare again",
          "[machine]") {
  Transcript run({.persistence = Persistence::live});
  run.open();
  run.answer("read null", carrying("a", 1));
  run.wait(4'999);
  run.answer("store a", failure(FailureKind::transient));
  REQUIRE(run.wait(100) == "store a");
  run.answer("read 1", failure(FailureKind::transient, 90'000));
  run.answer("store a", Stored{});
  CHECK(run.wait(89'999).empty());
  CHECK(run.activity() == Activity::retrying);
  CHECK(run.wait(1) == "open target");
  CHECK(run.open() == "read null");
}

TEST_CASE("a tombstone waits until its document's leaf with large attachments is stored or refused",
          "[machine]") {
  Parcel live = parcels("a")[0];
  live.document.attachments.push_back({.name = "photo", .length = 1'000'000});
  Parcel loaded = live;
  loaded.cargo = Cargo{{0}};
  const auto tombstones = [](std::string_view ids) {
    std::vector<Parcel> all;
    for (const char id : ids) all.push_back({{.id = {id}, .revs = {RevId::parse("2-b")}, .deleted = true}});
    return all;
  };
  const bool is_refused = GENERATE(false, true);
  Transcript run;

  SECTION("offered by hash") {
    live.document.attachments[0].claim = AttachmentClaim::unchecked;
    run.open_stream();
    ChangesPage page = last_page({.carried = tombstones("ab"), .last_seq = to_json(2)});
    page.carried.push_back(live);
    REQUIRE(run.answer("read null", page) == "store ba");
    REQUIRE(run.answer("store ba", Stored{.lacking = {{"a", rev, *loaded.cargo}}}) == "alone a");
  }
  SECTION("fetched in CouchDB's protocol") {
    run.open();
    run.answer("read null", last_page({.listed = changes("ab"), .last_seq = to_json(2)}));
    run.answer("diff ab", Missing{changes("ab")});
    REQUIRE(run.answer("fetch ab", Fetched{.parcels = tombstones("ab"), .incomplete = {loaded}}) ==
            "store b, alone a");
    CHECK(run.answer("store b", Stored{}).empty());
  }
  SECTION("on its way since an earlier page") {
    run.open();
    run.answer("read null", ChangesPage{.listed = changes("a"), .last_seq = to_json(1)});
    run.answer("diff a", Missing{changes("a")});
    REQUIRE(run.answer("fetch a", Fetched{.incomplete = {loaded}}) == "alone a");
    CHECK(run.answer("read 1", last_page({.carried = tombstones("a"), .last_seq = to_json(2)})).empty());
  }

  REQUIRE(run.answer("alone a", Fetched{.parcels = {loaded}}) == "store a");
  REQUIRE(run.answer("store a", is_refused ? Outcome(failure(FailureKind::rejected)) : Stored{}) ==
          "store a");
  CHECK(run.answer("store a", Stored{}) == "save source 2");
  CHECK(run.refused == (is_refused ? "a" : ""));
}

TEST_CASE("light leaves that were fetched alone are stored together", "[machine]") {
  Transcript run;
  run.open();
  run.answer("read null", last_page({.listed = changes("a"), .last_seq = to_json(1)}));
  run.answer("diff a", Missing{changes("a")});
  run.answer("fetch a", Fetched{.separate = changes("a")});
  Fetched leaves{.parcels = parcels("aa")};
  leaves.parcels[1].document.deleted = true;
  CHECK(run.answer("alone a", leaves) == "store aa");
}

TEST_CASE("a one-shot run that gives up keeps what it had finished", "[machine]") {
  Transcript run({.tuning = {.retries = 0}});
  run.open();
  run.answer("read null", carrying("a", 1));
  run.answer("store a", Stored{});
  CHECK(run.answer("read 1", failure(FailureKind::transient)) == "save source 1");
  run.answer("save source 1", Saved{});
  run.answer("save target 1", Saved{});
  CHECK(run.activity() == Activity::failed);
  CHECK(run.machine.status().error->reason() == "trouble");
}

TEST_CASE("stopping during a back-off saves its checkpoint at once", "[machine]") {
  Transcript run;
  run.open();
  run.answer("read null", carrying("a", 1));
  run.answer("store a", Stored{});
  run.answer("read 1", failure(FailureKind::transient, 60'000));
  run.machine.stop(run.now);
  CHECK(run.wait() == "save source 1");
}

TEST_CASE("suspending saves a checkpoint and waits for abandoned work, and resuming opens anew",
          "[machine]") {
  Transcript run({.persistence = Persistence::live});
  run.open();
  run.answer("read null", last_page(carrying("a", 1)));
  run.answer("store a", Stored{});
  CHECK(run.activity() == Activity::idle);
  run.machine.suspend(run.now);
  CHECK(run.wait() == "save source 1");
  run.answer("save source 1", failure(FailureKind::denied));
  run.answer("save target 1", Saved{});
  CHECK(run.activity() != Activity::suspended);
  run.answer("read 1", failure(FailureKind::fatal));
  CHECK(run.activity() == Activity::suspended);
  CHECK(!run.wake_at);
  run.machine.resume();
  CHECK(run.open({}, run.checkpoint) == "read 1");
}

TEST_CASE("work that no checkpoint covers is done again after a peer has been away", "[machine]") {
  Transcript run({.persistence = Persistence::live});
  run.open();
  run.answer("read null", last_page(carrying("a", 1)));
  run.answer("store a", Stored{});
  const Failure away{FailureKind::transient, {"connection_failed", "refused"}};
  for (int failures = 0; failures < 2; ++failures) {
    run.answer("read 1", away);
    REQUIRE(run.wait(1000) == "read 1");
  }
  run.answer("read 1", away);
  CHECK(run.wait(10'000) == "open target");
  CHECK(run.open() == "read null");
}

TEST_CASE("an idle live run looks now and then whether its target has been restored", "[machine]") {
  Transcript run({.persistence = Persistence::live});
  run.open();
  run.answer("read null", last_page(carrying("a", 1)));
  run.answer("store a", Stored{});
  run.wait(5000);
  run.answer("save source 1", Saved{});
  run.answer("save target 1", Saved{});
  for (const Outcome& harmless :
       {Outcome(failure(FailureKind::transient)), Outcome(Opened{.checkpoint = run.checkpoint})}) {
    REQUIRE(run.wait(run.wake_at.value() - run.now) == "open target");
    CHECK(run.answer("open target", harmless).empty());
    CHECK(run.activity() == Activity::idle);
  }
  REQUIRE(run.wait(run.wake_at.value() - run.now) == "open target");
  run.answer("open target", Opened{});
  run.answer("read 1", failure(FailureKind::fatal));
  CHECK(run.open(run.checkpoint, {}) == "read null");
}

namespace {

Stored refusing(std::string_view ids) {
  Stored stored;
  for (const char id : ids) stored.refusals.push_back({{id}, rev, forbidden("no")});
  return stored;
}

std::string listed_refusals(JsonView checkpoint) {
  return joined(RefusedList::of(checkpoint).rows(), [](const Refusal& refusal) { return refusal.id; });
}

/// The checkpoint of a run that was refused `a` and `b`.
Json checkpoint_with_refusals() {
  Transcript run;
  run.open();
  run.answer("read null", last_page(carrying("abc", 3)));
  REQUIRE(run.answer("store abc", refusing("ab")) == "save source 3");
  return run.checkpoint;
}

}  // namespace

TEST_CASE("refusals outlast a run, and are sent again on request or under other rights", "[machine]") {
  const Json saved = checkpoint_with_refusals();
  CHECK(listed_refusals(saved) == "ab");
  CHECK(Transcript().open(saved, saved) == "read 3");

  const bool is_requested = GENERATE(true, false);
  Transcript run({.retry_refused = is_requested});
  run.wait();
  run.answer("open target", Opened{.checkpoint = saved, .rights = is_requested ? "" : "promoted"});
  CHECK(run.answer("open source", Opened{.checkpoint = saved}) == "read 3, diff ab");
  run.answer("read 3", last_page({.last_seq = to_json(3)}));
  run.answer("diff ab", Missing{changes("ab")});
  run.answer("fetch ab", Fetched{.parcels = parcels("ab")});
  CHECK(run.answer("store ab", refusing("b")) == "save source 3");
  CHECK(listed_refusals(run.checkpoint) == "b");
}

TEST_CASE("a retry does not send a later revision, which the filter has yet to judge", "[machine]") {
  const Json saved = checkpoint_with_refusals();
  Transcript run({.retry_refused = true});
  run.open(saved, saved);
  run.answer("diff ab", Missing{changes("ab")});
  Fetched fetched{.parcels = parcels("ab")};
  fetched.parcels[0].document.revs = {RevId::parse("2-b"), rev};
  CHECK(run.answer("fetch ab", fetched) == "store b");
}

TEST_CASE("refusals past the list's limit are found again from the feed", "[machine]") {
  Transcript first;
  first.open();
  first.answer("read null", carrying("a", 1));
  first.answer("store a", Stored{});
  first.answer("read 1", last_page(carrying("b", 2)));
  Stored stored;
  for (size_t number = 0; number < limits::listed_refusals + 5; ++number)
    stored.refusals.push_back({concat(number), rev, forbidden("no")});
  REQUIRE(first.answer("store b", stored) == "save source 2");
  CHECK(first.machine.status().refused->unlisted() == 5);

  CHECK(Transcript().open(first.checkpoint, first.checkpoint) == "read 2");
  CHECK(Transcript({.retry_refused = true})
            .open(first.checkpoint, first.checkpoint)
            .starts_with("read 1, diff"));
}

TEST_CASE("an unmatched tombstone waits for earlier pages, and goes only where its document is",
          "[machine]") {
  Transcript run({.selects_tombstone = [](const Document& tombstone) { return tombstone.id == "m"; }});
  run.open();
  run.answer("read null", carrying("a", 1));
  ChangesPage deletions = last_page(carrying("amz", 2));
  for (Parcel& parcel : deletions.carried) parcel.document.deleted = true;
  CHECK(run.answer("read 1", deletions) == "store m");
  CHECK(run.answer("store m", Stored{}).empty());
  CHECK(run.answer("store a", Stored{}) == "diff az");
  CHECK(run.answer("diff az", Missing{{{"a", {rev}, {rev}}, {"z", {rev}}}}) == "store a");
  CHECK(run.answer("store a", Stored{}) == "save source 2");
}

TEST_CASE("withdrawals go into a checkpoint after the stores before them, and hold back the next page",
          "[machine]") {
  Transcript run({.persistence = Persistence::live, .purges_withdrawn = true});
  run.open();
  ChangesPage page = carrying("a", 1);
  page.withdrawn = {"a", "b"};
  CHECK(run.answer("read null", page) == "store a");
  CHECK(run.answer("store a", Stored{}) == "save source 1");
  CHECK(withdrawn_in(run.checkpoint) == page.withdrawn);
  CHECK(run.answer("save source 1", Saved{}) == "save target 1");
  CHECK(run.answer("save target 1", Saved{.purged = 2}) == "read 1");
  CHECK(run.machine.status().counters.docs_purged == 2);
}

TEST_CASE("a missing target is created only once the source is known to exist", "[machine]") {
  Transcript run({.create_target = true});
  run.wait();
  CHECK(run.answer("open target", failure(FailureKind::missing_database)) == "open source");
  SECTION("it exists") { CHECK(run.answer("open source", Opened{}) == "create target"); }
  SECTION("it does not") {
    CHECK(run.answer("open source", failure(FailureKind::missing_database)).empty());
    CHECK(run.activity() == Activity::failed);
  }
}

}  // namespace coppice::replication
