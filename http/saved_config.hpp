#pragma once

#include "http/config.hpp"

namespace coppice {
class Engine;
}

namespace coppice::http {

/// The configuration whose changes are kept in a data folder, which must outlive it.
Config saved_config(Engine& engine, ConfigValues initial = {});

}  // namespace coppice::http
