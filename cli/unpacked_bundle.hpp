#pragma once

#include <memory>
#include <string>

#include "database/database.hpp"

namespace coppice::cli {

/// A bundle restored to a temporary data folder, for commands that only read. The folder goes with it, so
/// the database must be released first.
class UnpackedBundle {
 public:
  /// Throws what verify_bundle throws, or Error "interrupted".
  explicit UnpackedBundle(const std::string& path);
  ~UnpackedBundle();
  UnpackedBundle(const UnpackedBundle&) = delete;
  UnpackedBundle& operator=(const UnpackedBundle&) = delete;

  Database database() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace coppice::cli
