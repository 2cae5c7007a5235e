#include "http/saved_config.hpp"

#include "engine/engine.hpp"

namespace coppice::http {
namespace {

constexpr std::string_view config_setting = "server.config";

}  // namespace

Config saved_config(Engine& engine, ConfigValues initial) {
  return {std::move(initial), engine.setting(config_setting).value_or(""),
          [&engine](std::string_view changes) { engine.set_setting(config_setting, changes); }};
}

}  // namespace coppice::http
