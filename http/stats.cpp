#include "http/stats.hpp"

#include <uv.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>

#include "support/json_writer.hpp"

namespace coppice::http {
namespace {

/// Reported even while they are zero, as in CouchDB.
constexpr size_t usual_statuses[] = {200, 201, 202, 204, 206, 301, 302, 304, 400, 401, 403, 404,
                                     405, 406, 409, 412, 413, 414, 415, 416, 417, 500, 501, 503};

struct Figure {
  std::string name;
  uint64_t value;
  std::string description;
  bool is_counter = true;
};

struct Quantile {
  int label;
  double fraction;
  std::string_view text;
};
constexpr Quantile quantiles[] = {{50, 0.5, "0.5"},   {75, 0.75, "0.75"}, {90, 0.9, "0.9"},
                                  {95, 0.95, "0.95"}, {99, 0.99, "0.99"}, {999, 0.999, "0.999"}};

void write_figure(JsonWriter& writer, std::string_view name, JsonView value, std::string_view type,
                  std::string_view description, Stats::Detail detail) {
  writer.key(name);
  if (detail == Stats::Detail::flat) {
    writer.value(value);
  } else {
    writer.value(json_object({{"value", value}, {"type", type}, {"desc", description}}));
  }
}

void write_group(JsonWriter& writer, std::string_view name, const std::vector<Figure>& figures,
                 Stats::Detail detail) {
  writer.key(name).begin_object();
  for (const Figure& figure : figures) {
    write_figure(writer, figure.name, to_json(figure.value), figure.is_counter ? "counter" : "gauge",
                 figure.description, detail);
  }
  writer.end_object();
}

std::vector<Figure> job_figures(JobCounts jobs) {
  return {{"running", jobs.running, "number of replications that are running", false},
          {"crashed", jobs.crashed, "number of replications that wait to try again", false},
          {"total", jobs.running + jobs.crashed, "number of replications", false}};
}

void append_labelled(std::string& out, std::string_view metric, std::string_view label,
                     const std::vector<Figure>& figures) {
  out += concat("# TYPE ", metric, " counter\n");
  for (const Figure& figure : figures)
    out += concat(metric, '{', label, "=\"", figure.name, "\"} ", figure.value, '\n');
}

void append_metric(std::string& out, std::string_view metric, std::string_view type, uint64_t value) {
  out += concat("# TYPE ", metric, ' ', type, '\n', metric, ' ', value, '\n');
}

}  // namespace

void RequestCounters::record(const Request& request, Status status, std::chrono::microseconds elapsed) {
  requests.add();
  methods[static_cast<size_t>(request.method())].add();
  if (static_cast<size_t>(status) < statuses.size()) statuses[static_cast<size_t>(status)].add();
  const auto microseconds = static_cast<uint64_t>(elapsed.count());
  total_microseconds.add(microseconds);
  durations[std::bit_width(microseconds)].add();

  const auto path = request.path();
  if (path.size() == 2 && path[1] == "_bulk_docs") bulk_requests.add();
  if (path.size() == 2 && path[1] == "_changes") changes_requests.add();
  if (path.size() >= 5 && path[path.size() - 2] == "_view") view_reads.add();
}

struct Stats::Totals {
  std::vector<Figure> httpd;
  std::vector<Figure> methods;
  std::vector<Figure> statuses;
  uint64_t requests = 0;
  uint64_t total_microseconds = 0;
  std::vector<uint64_t> durations;

  /// In milliseconds, interpolated between powers of two.
  double duration_at(double fraction) const {
    double rank = fraction * static_cast<double>(requests);
    for (size_t digits = 0; digits < durations.size(); ++digits) {
      const auto count = static_cast<double>(durations[digits]);
      if (count > 0 && rank <= count)
        return std::ldexp(1 + rank / count, static_cast<int>(digits) - 1) / 1000;
      rank -= count;
    }
    return 0;
  }

  Json request_time() const {
    std::vector<Json> percentiles;
    for (const Quantile& quantile : quantiles) {
      percentiles.push_back(
          to_json(std::vector{to_json(quantile.label), to_json(duration_at(quantile.fraction))}));
    }
    const double mean =
        static_cast<double>(total_microseconds) / 1000 / static_cast<double>(std::max<uint64_t>(requests, 1));
    return json_object({{"min", duration_at(0)},
                        {"max", duration_at(1)},
                        {"arithmetic_mean", mean},
                        {"median", duration_at(0.5)},
                        {"percentile", percentiles},
                        {"n", requests}});
  }
};

Stats::Totals Stats::totals() const {
  using Counters = RequestCounters;
  const auto sum = [this](const auto& pick) {
    uint64_t total = 0;
    for (const Counters& counters : loops_) total += std::invoke(pick, counters).get();
    return total;
  };
  Totals totals{.requests = sum(&Counters::requests),
                .total_microseconds = sum(&Counters::total_microseconds)};
  const uint64_t closed = sum(&Counters::connections_closed);
  totals.httpd = {
      {"requests", totals.requests, "number of HTTP requests"},
      {"bulk_requests", sum(&Counters::bulk_requests), "number of bulk requests"},
      {"view_reads", sum(&Counters::view_reads), "number of view reads"},
      {"changes_requests", sum(&Counters::changes_requests), "number of requests for changes"},
      {"open_connections", sum(&Counters::connections_opened) - closed, "number of open connections", false}};
  for (size_t method = 0; method < static_cast<size_t>(Method::other); ++method) {
    const std::string name(method_name(static_cast<Method>(method)));
    const uint64_t count = sum([&](const Counters& counters) -> auto& { return counters.methods[method]; });
    totals.methods.push_back({name, count, concat("number of HTTP ", name, " requests")});
  }
  for (size_t code = 0; code < std::tuple_size_v<decltype(Counters::statuses)>; ++code) {
    const uint64_t count = sum([&](const Counters& counters) -> auto& { return counters.statuses[code]; });
    if (count == 0 && !std::binary_search(std::begin(usual_statuses), std::end(usual_statuses), code))
      continue;
    totals.statuses.push_back({concat(code), count, concat("number of HTTP ", code, " responses")});
  }
  for (size_t digits = 0; digits < std::tuple_size_v<decltype(Counters::durations)>; ++digits) {
    totals.durations.push_back(
        sum([&](const Counters& counters) -> auto& { return counters.durations[digits]; }));
  }
  return totals;
}

uint64_t Stats::uptime_seconds() const {
  return static_cast<uint64_t>((std::chrono::steady_clock::now() - started_at_) / std::chrono::seconds(1));
}

Json Stats::json(Detail detail, JobCounts jobs) const {
  const Totals all = totals();
  std::string text;
  JsonWriter writer(text);
  writer.begin_object().key("couchdb").begin_object();
  write_group(writer, "httpd", all.httpd, detail);
  write_group(writer, "httpd_request_methods", all.methods, detail);
  write_group(writer, "httpd_status_codes", all.statuses, detail);
  write_figure(writer, "request_time", all.request_time(), "histogram", "milliseconds until a reply begins",
               detail);
  write_figure(writer, "database_writes", to_json(writes_.load()), "counter",
               "number of times a database was changed", detail);
  writer.end_object().key("couch_replicator").begin_object();
  write_group(writer, "jobs", job_figures(jobs), detail);
  writer.end_object().end_object();
  return Json::trusted(std::move(text));
}

std::string Stats::prometheus(JobCounts jobs) const {
  const Totals all = totals();
  std::string out;
  append_metric(out, "couchdb_uptime_seconds", "counter", uptime_seconds());
  append_metric(out, "process_resident_memory_bytes", "gauge", resident_bytes());
  for (const Figure& figure : all.httpd) {
    append_metric(out, concat("couchdb_httpd_", figure.name, figure.is_counter ? "_total" : ""),
                  figure.is_counter ? "counter" : "gauge", figure.value);
  }
  append_metric(out, "couchdb_database_writes_total", "counter", writes_.load());
  for (const Figure& figure : job_figures(jobs))
    append_metric(out, "couchdb_couch_replicator_jobs_" + figure.name, "gauge", figure.value);
  append_labelled(out, "couchdb_httpd_request_methods", "method", all.methods);
  append_labelled(out, "couchdb_httpd_status_codes", "code", all.statuses);

  constexpr std::string_view time = "couchdb_request_time_seconds";
  out += concat("# TYPE ", time, " summary\n");
  for (const Quantile& quantile : quantiles) {
    out += concat(time, "{quantile=\"", quantile.text, "\"} ",
                  to_json(all.duration_at(quantile.fraction) / 1000).text(), '\n');
  }
  out += concat(time, "_sum ", to_json(static_cast<double>(all.total_microseconds) / 1e6).text(), '\n');
  out += concat(time, "_count ", all.requests, '\n');
  return out;
}

uint64_t resident_bytes() {
  size_t bytes = 0;
  uv_resident_set_memory(&bytes);
  return bytes;
}

}  // namespace coppice::http
