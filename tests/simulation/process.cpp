#include "tests/simulation/process.hpp"

#include <algorithm>

#include "tests/simulation/server.hpp"

namespace coppice::simulation {

Process::Process(size_t host_number, Disk its_disk, Network& its_network, OnCrash on_crash)
    : host(host_number), network(its_network), disk(std::move(its_disk)), on_crash_(std::move(on_crash)) {
  World::current().within(this, [this] {
    folder_.emplace("", FolderOptions{.engine = {.in_memory = true, .winner_cache_bytes = size_t{1} << 20}});
    database_ = folder_->open_or_create(database_name);
  });
}

Process::~Process() {
  World::current().within(this, [this] {
    World::current().forget(this);
    replications_.clear();
    replicator_.reset();
    server_.reset();
    database_.reset();
    folder_.reset();
  });
}

void Process::use(const std::function<void(const Database&)>& action) {
  World::current().within(this, [&] { action(*database_); });
}

std::shared_ptr<replication::Replication> Process::replicate(replication::Specification specification) {
  World::current().within(this,
                          [&] { replications_.push_back(replicator_->start(std::move(specification))); });
  return replications_.back();
}

Server& Process::server() {
  if (!server_) server_ = std::make_unique<Server>(*folder_);
  return *server_;
}

void Process::pass_crash_point() {
  if (points_until_crash_ > 0 && --points_until_crash_ == 0) crash();
}

void Process::crash() {
  if (std::exchange(has_crashed_, true)) return;
  World& world = World::current();
  world.log("r", host, " is down");
  Disk left = disk;
  if (world.one_in(2)) left.indexes = left.older_indexes;
  on_crash_(std::move(left));
  world.within(this, [&] {
    world.after(0, this, [this] {
      if (server_) server_->drop_connections();
      for (const auto& replication : replications_) replication->stop();
    });
  });
}

bool Process::has_wound_down() const {
  return has_crashed_ && (!server_ || server_->is_idle()) &&
         std::all_of(replications_.begin(), replications_.end(),
                     [](const auto& replication) { return replication->progress().finished; });
}

}  // namespace coppice::simulation
