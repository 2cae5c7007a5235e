#pragma once

namespace leveldb {
class Env;
}

namespace coppice {

/// For LevelDbOptions::file_system. LevelDB maps its tables into memory, where all that was ever read counts
/// against the process. This one reads them instead, and holds a descriptor for each that is open.
leveldb::Env* unmapped_file_system();

}  // namespace coppice
