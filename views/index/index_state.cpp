#include "views/index/index_state.hpp"

#include "support/bytes.hpp"
#include "views/index/page.hpp"

namespace coppice {

uint64_t IndexState::bytes() const {
  uint64_t total = Subtree::decode(keys_root).bytes;
  for (const std::string& root : view_roots) total += Subtree::decode(root).bytes;
  return total;
}

std::string IndexState::encode() const {
  std::string out;
  for (const uint64_t counter : {number, sequence, whole_at, purge_seq, next_page, lineage.sequence})
    put_varint(out, counter);
  for (const std::string* text : {&instance, &collator, &keys_root, &lineage.era}) put_sized(out, *text);
  for (const std::string& root : view_roots) put_sized(out, root);
  return out;
}

IndexState IndexState::decode(std::string_view encoded) {
  ByteReader reader(encoded);
  IndexState state;
  for (uint64_t* counter : {&state.number, &state.sequence, &state.whole_at, &state.purge_seq,
                            &state.next_page, &state.lineage.sequence}) {
    *counter = reader.varint();
  }
  for (std::string* text : {&state.instance, &state.collator, &state.keys_root, &state.lineage.era}) {
    *text = reader.sized();
  }
  while (!reader.empty()) state.view_roots.emplace_back(reader.sized());
  return state;
}

}  // namespace coppice
