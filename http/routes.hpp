#pragma once

#include "http/router.hpp"

// Each file in routes/ adds its own routes.
namespace coppice::http {

/// This server in the routes that CouchDB has for clusters.
inline constexpr std::string_view node_name = "coppice@127.0.0.1";

void add_server_routes(Router& router);
void add_session_routes(Router& router);
void add_node_routes(Router& router);
void add_view_routes(Router& router);
void add_config_routes(Router& router);
void add_database_list_routes(Router& router);
void add_database_routes(Router& router);
void add_document_routes(Router& router);
void add_document_form_routes(Router& router);
void add_attachment_routes(Router& router);
void add_bulk_docs_routes(Router& router);
void add_changes_routes(Router& router);
void add_database_update_routes(Router& router);
void add_find_routes(Router& router);
void add_conflict_routes(Router& router);
void add_inspection_routes(Router& router);
void add_client_routes(Router& router);
void add_dashboard_routes(Router& router);
void add_rejected_routes(Router& router);
void add_check_routes(Router& router);
void add_bulk_get_routes(Router& router);
void add_design_function_routes(Router& router);
void add_replicate_routes(Router& router);
void add_scheduler_routes(Router& router);
void add_stream_routes(Router& router);
void add_mirroring_routes(Router& router);

inline void add_all_routes(Router& router) {
  add_server_routes(router);
  add_session_routes(router);
  add_node_routes(router);
  add_view_routes(router);
  add_config_routes(router);
  add_database_list_routes(router);
  add_database_routes(router);
  add_document_routes(router);
  add_document_form_routes(router);
  add_attachment_routes(router);
  add_bulk_docs_routes(router);
  add_changes_routes(router);
  add_database_update_routes(router);
  add_find_routes(router);
  add_conflict_routes(router);
  add_inspection_routes(router);
  add_client_routes(router);
  add_dashboard_routes(router);
  add_rejected_routes(router);
  add_check_routes(router);
  add_bulk_get_routes(router);
  add_design_function_routes(router);
  add_replicate_routes(router);
  add_scheduler_routes(router);
  add_stream_routes(router);
  add_mirroring_routes(router);
}

}  // namespace coppice::http
