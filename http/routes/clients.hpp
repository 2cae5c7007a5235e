#pragma once

#include "database/sync_clients.hpp"
#include "http/context.hpp"

// How the routes that replicators call tell SyncClients what they saw.
namespace coppice::http {

/// `id` is without "_local/".
void note_checkpoint(Context& context, SyncClients::Use use, std::string_view id, JsonView body);
/// The same if `document` is a local one.
inline void note_if_local(Context& context, SyncClients::Use use, const Document& document) {
  if (is_local_id(document.id))
    note_checkpoint(context, use, document.id.substr(local_prefix.size()), JsonView::trusted(document.body));
}
void note_feed(Context& context, std::string_view sequence);

}  // namespace coppice::http
