#include "cluster/bson.hpp"

namespace coppice::mongodb {

BsonView::BsonView(const bson_t* document) {
  if (bson_iter_init(&at_, document)) kind_ = Kind::document;
}

bool BsonView::is(bson_type_t type) const { return kind_ == Kind::value && bson_iter_type(&at_) == type; }

bool BsonView::enter(bson_iter_t& inside) const {
  if (kind_ != Kind::document) return kind_ == Kind::value && bson_iter_recurse(&at_, &inside);
  inside = at_;
  return true;
}

BsonView BsonView::operator[](const char* name) const {
  BsonView member;
  if (enter(member.at_) && bson_iter_find(&member.at_, name)) member.kind_ = Kind::value;
  return member;
}

void BsonView::for_each(FunctionRef<void(const BsonView&)> visit) const {
  BsonView element;
  element.kind_ = Kind::value;
  if (!enter(element.at_)) return;
  while (bson_iter_next(&element.at_)) visit(element);
}

std::string_view BsonView::text() const {
  if (!is(BSON_TYPE_UTF8)) return {};
  uint32_t size = 0;
  const char* const start = bson_iter_utf8(&at_, &size);
  return {start, size};
}

std::string_view BsonView::bytes() const {
  if (!is(BSON_TYPE_BINARY)) return {};
  uint32_t size = 0;
  const uint8_t* start = nullptr;
  bson_iter_binary(&at_, nullptr, &size, &start);
  return {reinterpret_cast<const char*>(start), size};
}

int64_t BsonView::integer() const { return kind_ == Kind::value ? bson_iter_as_int64(&at_) : 0; }

ClusterTime BsonView::time() const {
  uint32_t seconds = 0;
  uint32_t counter = 0;
  if (is(BSON_TYPE_TIMESTAMP)) bson_iter_timestamp(&at_, &seconds, &counter);
  return {uint64_t{seconds} << 32 | counter};
}

// The driver writes a reply over the bson_t that it is given, so that must not be one from bson_new.
Bson::Bson() : document_(new bson_t) { bson_init(get()); }

void Bson::Destroy::operator()(bson_t* document) const {
  bson_destroy(document);
  delete document;
}

// libbson takes a null pointer for "no value", even with a size of 0.
void Bson::append(const char* name, std::string_view text) {
  bson_append_utf8(get(), name, -1, text.empty() ? "" : text.data(), static_cast<int>(text.size()));
}

void Bson::append(const char* name, const Bytes& bytes) {
  const char* const start = bytes.bytes.empty() ? "" : bytes.bytes.data();
  bson_append_binary(get(), name, -1, bytes.kind, reinterpret_cast<const uint8_t*>(start),
                     static_cast<uint32_t>(bytes.bytes.size()));
}

void Bson::append(const char* name, int64_t number) { bson_append_int64(get(), name, -1, number); }

void Bson::append(const char* name, ClusterTime time) {
  bson_append_timestamp(get(), name, -1, static_cast<uint32_t>(time.ticks >> 32),
                        static_cast<uint32_t>(time.ticks));
}

void Bson::append(const char* name, const Bson& document) {
  bson_append_document(get(), name, -1, document.get());
}

void Bson::append(const char* name, const BsonArray& array) {
  bson_append_array(get(), name, -1, array.elements().get());
}

}  // namespace coppice::mongodb
