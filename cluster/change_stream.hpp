#pragma once

#include <thread>

#include "cluster/membership.hpp"
#include "cluster/table.hpp"

namespace coppice::mongodb {

/// Cluster::follow, by MongoDB's change stream of the documents' table.
class ChangeStream : public Cluster::Following {
 public:
  /// It starts at the node's present time.
  ChangeStream(const Table& table, Connections& connections, Membership& membership,
               Cluster::Listener& listener)
      : table_(table), connections_(connections), membership_(membership), listener_(listener) {}
  ~ChangeStream() override;
  ChangeStream(const ChangeStream&) = delete;
  ChangeStream& operator=(const ChangeStream&) = delete;

 private:
  void run();
  /// Until it fails or is stopped. Throws Failure.
  void follow();
  void pass_on(const BsonView& event);
  void report_gap_or_silence();

  const Table& table_;
  Connections& connections_;
  Membership& membership_;
  Cluster::Listener& listener_;
  std::chrono::steady_clock::time_point next_silence_;
  /// Where a new stream would have to start.
  ClusterTime position_ = connections_.now();
  std::atomic<bool> stopping_ = false;
  std::thread thread_{[this] { run(); }};
};

}  // namespace coppice::mongodb
