#include "http/routes/row_stream.hpp"

#include <optional>
#include <utility>

#include "http/snapshot_stream.hpp"

namespace coppice::http {
namespace {

constexpr uint64_t chunk_bytes = 128 << 10;

/// Writes one result as a JSON object, a chunk at a time.
class RowWriter {
 public:
  RowWriter(RowCursorPtr cursor, Payload& out) : cursor_(std::move(cursor)) {
    JsonWriter writer(out.text());
    cursor_->head().write_members(writer.begin_object());
    writer.key("rows").begin_array();
  }

  /// True once the result is complete.
  bool write(Payload& out) {
    while (cursor_->has_next()) {
      if (out.size() >= chunk_bytes) return false;
      out.text() += std::exchange(separator_, ",\r\n");
      cursor_->append_next(out);
    }
    out.text() += "\r\n]}";
    return true;
  }

 private:
  RowCursorPtr cursor_;
  std::string_view separator_ = "\r\n";
};

class RowStream final : public SnapshotStream {
 public:
  RowStream(RowWriter writer, Payload start) : writer_(std::move(writer)), start_(std::move(start)) {}

  Next pull(Payload& out) override {
    if (start_) out = *std::exchange(start_, std::nullopt);
    if (!writer_.write(out)) return Next::more();
    out.text() += '\n';
    return Next::done();
  }

 private:
  RowWriter writer_;
  std::optional<Payload> start_;
};

class ResultsStream final : public SnapshotStream {
 public:
  ResultsStream(size_t count, std::function<RowCursorPtr(size_t)> open)
      : count_(count), open_(std::move(open)) {}

  Next pull(Payload& out) override {
    if (opened_ == 0) out.text() += R"({"results":[)";
    while (writer_ || opened_ < count_) {
      if (!writer_) {
        out.text() += opened_ == 0 ? "\r\n" : ",\r\n";
        writer_.emplace(open_(opened_++), out);
      }
      if (!writer_->write(out)) return Next::more();
      writer_.reset();
      if (out.size() >= chunk_bytes) return Next::more();
    }
    out.text() += "\r\n]}\n";
    return Next::done();
  }

 private:
  size_t count_;
  std::function<RowCursorPtr(size_t)> open_;
  size_t opened_ = 0;
  std::optional<RowWriter> writer_;
};

}  // namespace

Response rows_response(RowCursorPtr cursor) {
  Payload start;
  RowWriter writer(std::move(cursor), start);
  if (writer.write(start)) return Response::json(Status::ok, std::move(start));
  return Response::json_stream(Status::ok, std::make_unique<RowStream>(std::move(writer), std::move(start)));
}

Response results_response(size_t count, std::function<RowCursorPtr(size_t index)> open) {
  return Response::json_stream(Status::ok, std::make_unique<ResultsStream>(count, std::move(open)));
}

}  // namespace coppice::http
