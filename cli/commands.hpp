#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// Each command is a struct of arguments, which main.cpp fills, and a function in a file of its own, which
// returns the exit status. An Error that it throws is printed, and the status is 1.
namespace coppice::cli {

struct ServeArguments {
  std::string data = "data";
  /// These two override the configuration.
  std::optional<std::string> host;
  std::optional<uint16_t> port;
  std::string config;
};
int serve(const ServeArguments& arguments);

struct ReplicateArguments {
  std::string source;
  std::string target;
  bool live = false;
  bool create = false;
  std::optional<std::string> selector;
  std::vector<std::string> ids;
  bool json = false;
  /// A PEM file.
  std::string trusted_roots;
  bool no_stream = false;
};
int replicate(const ReplicateArguments& arguments);
int sync(const ReplicateArguments& arguments);

}  // namespace coppice::cli
