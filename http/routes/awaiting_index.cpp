#include "http/routes/awaiting_index.hpp"

#include "database/folder.hpp"
#include "views/index/index_set.hpp"

namespace coppice::http {

Handler as_of_request(QueryHandler handler) {
  return [handler](Context& context) { return handler(context, context.database().store().state()); };
}

Response after_update(Context& context, const IndexDefinitionPtr& index, QueryHandler handler,
                      const DatabaseState& asked_at) {
  const auto done = [complete = context.defer(), handler, asked_at,
                     on_loop = context.on_loop()](const std::optional<Error>& failure) {
    complete([=](Context& resumed) {
      if (failure) throw Error(*failure);
      return on_loop ? handler(resumed, asked_at) : on_pool(handler, asked_at);
    });
  };
  context.folder().indexes().update_async(context.database().store(), index, done);
  return Response::deferred();
}

Response on_pool(QueryHandler handler, const DatabaseState& asked_at) {
  return Response::on_pool([handler, asked_at](Context& context) { return handler(context, asked_at); });
}

}  // namespace coppice::http
