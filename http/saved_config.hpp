#pragma once

#include "http/config.hpp"

namespace coppice {
class Engine;
class OtherNodes;
}  // namespace coppice

namespace coppice::http {

/// The configuration whose changes are kept in a data folder, which must outlive it.
Config saved_config(Engine& engine, ConfigValues initial = {});
/// Takes up the changes that a cluster's other nodes had made by the last Engine::catch_up.
void refresh_saved_config(OtherNodes& other_nodes, Config& config);

}  // namespace coppice::http
