// One request to a real server, as its admin. Whatever it says, the server does not fail.
#include "database/folder.hpp"
#include "http/status.hpp"
#include "http/transport/request_parser.hpp"
#include "support/text.hpp"
#include "tests/fuzz/served_database.hpp"
#include "tests/fuzz/target.hpp"

namespace coppice::fuzz {
namespace {

/// An input is a request whose lines end in "\n", with no version, credentials or length.
std::string as_http(std::string_view input) {
  const std::string_view head = input.substr(0, input.find("\n\n"));
  const std::string_view body = input.substr(std::min(input.size(), head.size() + 2));
  std::string request;
  for (const std::string_view line : split(head, '\n')) {
    request += request.empty() ? concat(line, " HTTP/1.1\r\nConnection: close\r\n") : concat(line, "\r\n");
  }
  if (head.find("Transfer-Encoding") == std::string_view::npos)
    request += concat("Content-Length: ", body.size(), "\r\n");
  return concat(request, "Authorization: ", ServedDatabase::authorization,
                "\r\nContent-Type: application/json\r\n\r\n", body);
}

/// No input may make the server connect to anything, or change how it treats later ones.
bool is_off_limits(const http::Request& request) {
  for (const std::string_view segment : request.path()) {
    if (segment.find("_replicat") != std::string_view::npos || segment == "_config" || segment == "_users")
      return true;
  }
  return false;
}

void run(std::string_view input) {
  const std::string bytes = as_http(input);
  std::string_view unread = bytes;
  http::RequestParser parser;
  http::Request request;
  try {
    if (!parser.read_head(unread, request)) return;
    parser.read_body(unread, [](std::string_view /*body*/) {});
  } catch (const Error& error) {
    return require(http::status_for(error) < http::Status::internal_server_error, "malformed HTTP is a 4xx");
  }
  if (!parser.is_done() || is_off_limits(request)) return;

  static ServedDatabase served;
  // A feed would wait, and so would a connection that is kept alive.
  const bool ends = !request.query("feed") && !parser.keeps_alive();
  const std::string reply = served.exchange(std::string_view(bytes).substr(0, bytes.size() - unread.size()),
                                            ends ? ServedDatabase::Read::whole : ServedDatabase::Read::start);
  const bool is_left_out =
      reply.starts_with("HTTP/1.1 501") || reply.find("Full-text indexes") != std::string::npos;
  require(reply.starts_with("HTTP/1.1 ") && (!reply.starts_with("HTTP/1.1 5") || is_left_out),
          "a request gets a reply below 500: " + reply);
  const std::string errors = served.take_logged_errors();
  require(errors.empty(), "no reply fails half way: " + errors);
  served.restore();
}

// NOLINTBEGIN(bugprone-suspicious-missing-comma): a long request takes several lines.
std::vector<std::string> seeds() {
  return {
      "GET /",
      "GET /_all_dbs?startkey=%22a%22&descending=false&skip=0&limit=5",
      "POST /_dbs_info\n\n{\"keys\":[\"db\"]}",
      "GET /_uuids?count=2",
      "GET /_db_updates?since=0&limit=1",
      "GET /_node/_local/_stats/couchdb?flat=true",
      "GET /_scheduler/jobs?limit=1",
      "GET /_session\nCookie: AuthSession=YWRtaW46MTI6eA\nOrigin: http://a",
      "PUT /other?partitioned=true&q=1",
      "PUT /db/_security\n\n{\"members\":{\"names\":[\"nurse\"],\"roles\":[]}}",
      "GET /db/a?revs=true&conflicts=true&revs_info=true&attachments=true&atts_since=[%221-a%22]",
      "GET /db/a?open_revs=[%222-b%22,%221-a%22]&latest=true\nAccept: multipart/mixed",
      "GET /db/a/f?rev=2-c\nRange: bytes=0-1,-2\nIf-None-Match: \"x\"",
      "PUT /db/a?rev=2-c&batch=ok\n\n{\"_attachments\":{\"f\":{\"stub\":true},\"g\":{\"data\":\"aGk=\"}}}",
      "PUT /db/a/g\nIf-Match: 2-c\nContent-MD5: x\nTransfer-Encoding: chunked\n\n2;x\r\nhi\r\n0\r\n\r\n",
      "PUT /db/m?new_edits=false\nContent-Type: multipart/related;boundary=b\n\n--b\r\n\r\n"
      "{\"_rev\":\"1-a\",\"_attachments\":{\"f\":{\"follows\":true}}}\r\n--b\r\n\r\nhi\r\n--b--",
      "POST /db/a\nHost: h\nReferer: http://h/\nContent-Type: multipart/form-data;boundary=b\n\n--b\r\n"
      "Content-Disposition: form-data; name=_rev\r\n\r\n2-c\r\n--b--",
      "COPY /db/a\nDestination: b?rev=1-a",
      "DELETE /db/b?rev=1-a",
      "PUT /db/_local/c\n\n{\"_rev\":\"0-1\"}",
      "PUT /db/_design/e\n\n{\"views\":{\"v\":{\"map\":\"d=>emit(1)\",\"reduce\":\"_top_2\"}},"
      "\"merge\":[{\"selector\":{},\"fields\":{\"n\":\"counter\",\"l\":{\"by\":\"k\"}},\"otherwise\":"
      "\"winner\"}]}",
      "POST "
      "/db/"
      "_bulk_docs\n\n{\"new_edits\":false,\"docs\":[{\"_id\":\"b\",\"_revisions\":{\"start\":2,\"ids\":["
      "\"b\",\"a\"]}}]}",
      "POST "
      "/db/_bulk_get?revs=true&latest=true\n\n{\"docs\":[{\"id\":\"a\",\"rev\":\"1-a\",\"atts_since\":[]}]}",
      "POST /db/_revs_diff\n\n{\"a\":[\"3-z\"]}",
      "POST /db/_purge\n\n{\"a\":[\"2-b\"]}",
      "GET /db/_changes?since=1&limit=2&style=all_docs&include_docs=true&filter=d/f&descending=true",
      "POST /db/_changes?feed=longpoll&heartbeat=10&filter=_selector\n\n{\"selector\":{\"n\":1}}",
      "POST /db/_all_docs?include_docs=true\nAccept-Encoding: gzip\n\n{\"keys\":[\"a\",1],\"skip\":1}",
      "GET /db/_design/d/_view/v?group_level=1&startkey=[0]&endkey=[9,{}]&inclusive_end=false",
      "POST "
      "/db/_design/d/_view/v/queries\n\n{\"queries\":[{\"reduce\":false,\"key\":[1],\"include_docs\":true}]}",
      "GET /db/_design/d/_list/l/v?reduce=false",
      "GET /db/_design/d/_show/s/a?format=json",
      "POST /db/_design/d/_update/u/a\n\nx",
      "POST /db/_find\n\n{\"selector\":{\"n\":{\"$gt\":0}},\"fields\":[\"n\"],\"bookmark\":\"YjE6YQ\"}",
      "GET /db/_find?feed=eventsource&selector={}",
      "POST "
      "/db/_index\n\n{\"index\":{\"fields\":[\"n\"],\"partial_filter_selector\":{\"n\":1}},\"ddoc\":\"i\"}",
      "GET /db/_conflicts?limit=1",
      "POST /db/_conflicts/a\n\n{\"revs\":[\"2-c\",\"2-b\"],\"doc\":{\"n\":3}}",
      "POST /db/_digests\n\n{\"salt\":\"s\",\"bits\":1,\"ranges\":[0,1],\"split\":2}",
      "PUT /db/_positions\n\n{\"logs\":[\"l\"],\"marks\":[{\"rows\":1,\"seq\":\"1\",\"needs\":[1]}]}",
      "POST /db/_check",
      "GET /db/_tree/a",
      "POST /db/_conflicts/a/_draft\n\n{\"take\":{\"n\":\"2-b\"}}",
      "POST /db/_try_map\n\n{\"map\":\"d=>emit(d.n)\",\"limit\":2,\"start_id\":\"a\"}",
      "POST /db/_rejected?user=a\n\n{\"keys\":[\"k\"],\"as\":\"user\",\"after\":\"a\"}",
      "GET /_clients?skip=1",
      "GET /_utils/",
      "POST /db/_stream?transfer=t&length=4&offset=0\nContent-Type: application/vnd.coppice.upload\n\nhalf",
  };
}
// NOLINTEND(bugprone-suspicious-missing-comma)

}  // namespace

Target routing_target() {
  std::vector<std::string> words = json_words_and(
      "GET PUT POST HEAD DELETE OPTIONS %2F %00 %FF %22 &keys= &key= &since= &skip= &limit= "
      "&rev= &user= &after= &partition= &update=lazy &feed=continuous =true");
  for (std::string& segment : ServedDatabase::path_segments()) words.push_back(std::move(segment));
  return {"routing", run, seeds, std::move(words)};
}

}  // namespace coppice::fuzz
