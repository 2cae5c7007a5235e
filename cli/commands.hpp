#pragma once

#include <cstdint>
#include <optional>
#include <string>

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

}  // namespace coppice::cli
