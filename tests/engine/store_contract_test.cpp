#include "tests/engine/store_contract.hpp"

#include "engine/leveldb_store.hpp"
#include "tests/helpers/temp_folder.hpp"

namespace coppice {

TEST_CASE("LevelDB and files keep the contract of a store", "[store]") {
  const TempFolder folder;
  store_contract::check(*open_leveldb_store(folder.path() + "/documents", {}),
                        *open_file_blob_store(folder.path() + "/attachments", folder.path()));
}

}  // namespace coppice
