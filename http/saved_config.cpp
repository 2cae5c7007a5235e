#include "http/saved_config.hpp"

#include "engine/other_nodes.hpp"

namespace coppice::http {
namespace {

constexpr std::string_view config_setting = "server.config";

}  // namespace

Config saved_config(Engine& engine, ConfigValues initial) {
  return Config(std::move(initial),
                {.read = [&engine] { return engine.setting(config_setting).value_or(""); },
                 .change = [&engine](auto change) { return engine.change_setting(config_setting, change); }});
}

void refresh_saved_config(OtherNodes& other_nodes, Config& config) {
  config.refresh(other_nodes.recent_setting(config_setting));
}

}  // namespace coppice::http
