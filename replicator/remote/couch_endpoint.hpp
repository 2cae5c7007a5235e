#pragma once

#include <set>

#include "replicator/endpoint.hpp"
#include "replicator/protocol/link_share.hpp"
#include "replicator/remote/couch_messages.hpp"

namespace coppice::replication {

/// A database on any server that speaks CouchDB's replication protocol.
class CouchEndpoint final : public Endpoint {
 public:
  /// The arguments must outlive it.
  CouchEndpoint(Connection& connection, const Specification& specification)
      : connection_(connection),
        specification_(specification),
        page_limit_(specification.tuning.batch_documents) {}

  Task<Opened> answer(const Open& open) override;
  Task<Saved> answer(const SaveCheckpoint& save) override;
  Task<FilterCode> answer(const ReadFilter& read) override;
  Task<ChangesPage> answer(const ReadChanges& read) override;
  Task<Fetched> answer(const Fetch& fetch) override;
  Task<Missing> answer(const Diff& diff) override;
  Task<Stored> answer(const StoreParcels& store) override;
  void cancel() override { connection_.cancel(); }

  /// It is no failure if the database exists.
  Task<> create();
  /// See describe_call. Revisions that the server lacks are left out.
  Task<std::vector<Document>> describe(std::string id, std::vector<RevId> revs);

 private:
  template <class Reader>
  Task<std::invoke_result_t<Reader, JsonView>> read_json(const Reply& reply, Reader reader);
  /// Missing if there is none.
  Task<Json> get_document(std::string id);
  Task<std::string> read_rights();
  Task<> ensure_full_commit();
  void require_progress(const ChangesQuery& query, const ChangesPage& page, Milliseconds asked_at);
  Task<std::optional<BulkResult>> bulk_get(const std::vector<Revisions>& wanted, AttachmentForm form,
                                           Superseded superseded = Superseded::latest_leaves);
  Task<std::vector<Document>> read_revisions(Transfer& transfer);
  Task<Fetched> fetch_cargo(const Fetch& fetch);
  Task<Fetched> fetch_alone(const Revisions& wanted);
  Task<std::vector<Document>> read_multipart(Transfer& transfer);
  Task<Stored> send(const StoreParcels& store, const Call& call);

  Connection& connection_;
  const Specification& specification_;
  std::string instance_start_time_;
  /// Read at the first refusal.
  std::string rights_;
  size_t page_limit_;
  LinkShare page_share_;
  /// Revisions whose cargo the server has failed to give, and which are being asked for anew.
  std::set<std::pair<std::string, RevId>> asked_again_;
  bool was_cut_ = false;
  bool caught_up_ = false;
  /// Waiting feeds in a row that came back at once, with nothing new.
  unsigned hasty_feeds_ = 0;
  bool has_bulk_get_ = true;
};

}  // namespace coppice::replication
