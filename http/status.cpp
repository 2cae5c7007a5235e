#include "http/status.hpp"

#include <utility>

namespace coppice::http {
namespace {

constexpr std::pair<std::string_view, Status> error_statuses[] = {
    {"bad_request", Status::bad_request},
    {"compilation_error", Status::bad_request},
    {"content_md5_mismatch", Status::bad_request},
    {"content_mismatch", Status::bad_request},
    {"database_name_too_long", Status::bad_request},
    {"doc_validation", Status::bad_request},
    {"illegal_database_name", Status::bad_request},
    {"illegal_docid", Status::bad_request},
    {"illegal_partition", Status::bad_request},
    {"invalid_design_doc", Status::bad_request},
    {"modification_not_allowed", Status::bad_request},
    {"no_usable_index", Status::bad_request},
    {"query_parse_error", Status::bad_request},

    {"unauthorized", Status::unauthorized},
    {"forbidden", Status::forbidden},
    {"not_found", Status::not_found},
    {"db_not_found", Status::not_found},
    {"method_not_allowed", Status::method_not_allowed},
    {"not_acceptable", Status::not_acceptable},
    {"request_timeout", Status::request_timeout},
    {"conflict", Status::conflict},
    {"gone", Status::gone},
    {"attachment_gone", Status::gone},

    {"file_exists", Status::precondition_failed},
    {"diverged", Status::precondition_failed},
    {"nodedown", Status::precondition_failed},
    {"missing_stub", Status::precondition_failed},

    {"attachment_too_large", Status::content_too_large},
    {"document_too_large", Status::content_too_large},
    {"too_large", Status::content_too_large},

    {"request_uri_too_long", Status::uri_too_long},
    {"bad_content_type", Status::unsupported_media_type},
    {"requested_range_not_satisfiable", Status::range_not_satisfiable},
    {"expectation_failed", Status::expectation_failed},
    {"too_many_requests", Status::too_many_requests},
    {"headers_too_large", Status::headers_too_large},
    {"not_implemented", Status::not_implemented},
    {"bad_gateway", Status::bad_gateway},
    {"connection_failed", Status::bad_gateway},
    {"service_unavailable", Status::service_unavailable},
    {"attachment_elsewhere", Status::service_unavailable},
    {"out_of_memory", Status::service_unavailable},
    {"insufficient_storage", Status::insufficient_storage},

    // Mango has a name for each mistake.
    {"bad_arg", Status::bad_request},
    {"invalid_bookmark", Status::bad_request},
    {"invalid_boolean", Status::bad_request},
    {"invalid_bulk_docs", Status::bad_request},
    {"invalid_ddoc_lang", Status::bad_request},
    {"invalid_empty_string", Status::bad_request},
    {"invalid_field", Status::bad_request},
    {"invalid_field_name", Status::bad_request},
    {"invalid_fields", Status::bad_request},
    {"invalid_index", Status::bad_request},
    {"invalid_index_name", Status::bad_request},
    {"invalid_key", Status::bad_request},
    {"invalid_non_neg_integer", Status::bad_request},
    {"invalid_ok_or_false_value", Status::bad_request},
    {"invalid_operator", Status::bad_request},
    {"invalid_partitioned_option", Status::bad_request},
    {"invalid_pos_integer", Status::bad_request},
    {"invalid_selector", Status::bad_request},
    {"invalid_selector_json", Status::bad_request},
    {"invalid_sort_field", Status::bad_request},
    {"invalid_sort_json", Status::bad_request},
    {"invalid_string", Status::bad_request},
    {"missing_required_key", Status::bad_request},
    {"not_supported", Status::bad_request},
    {"regex_too_costly", Status::bad_request},
    {"unsupported_mixed_sort", Status::bad_request},
    {"required index service unavailable", Status::service_unavailable},
};

constexpr std::pair<int, std::string_view> phrases[] = {
    {200, "OK"},
    {201, "Created"},
    {202, "Accepted"},
    {204, "No Content"},
    {206, "Partial Content"},
    {301, "Moved Permanently"},
    {302, "Found"},
    {303, "See Other"},
    {304, "Not Modified"},
    {400, "Bad Request"},
    {401, "Unauthorized"},
    {403, "Forbidden"},
    {404, "Object Not Found"},
    {405, "Method Not Allowed"},
    {406, "Not Acceptable"},
    {408, "Request Timeout"},
    {409, "Conflict"},
    {410, "Gone"},
    {412, "Precondition Failed"},
    {413, "Request Entity Too Large"},
    {414, "Request-URI Too Long"},
    {415, "Unsupported Media Type"},
    {416, "Requested Range Not Satisfiable"},
    {417, "Expectation Failed"},
    {429, "Too Many Requests"},
    {431, "Request Header Fields Too Large"},
    {500, "Internal Server Error"},
    {501, "Not Implemented"},
    {502, "Bad Gateway"},
    {503, "Service Unavailable"},
    {507, "Insufficient Storage"},
};

}  // namespace

Status status_for(const Error& error) {
  for (const auto& [name, status] : error_statuses) {
    if (name == error.name()) return status;
  }
  return Status::internal_server_error;
}

std::string_view status_phrase(Status status) {
  for (const auto& [code, phrase] : phrases) {
    if (code == static_cast<int>(status)) return phrase;
  }
  return "Status";
}

}  // namespace coppice::http
