#pragma once

#include <bson/bson.h>

#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "support/function_ref.hpp"

namespace coppice::mongodb {

/// MongoDB's logical clock: seconds in the upper half, and a counter in the lower.
struct ClusterTime {
  uint64_t ticks = 0;
};

struct Bytes {
  std::string_view bytes;
  bson_subtype_t kind = BSON_SUBTYPE_BINARY;
};

/// A value within a document, which must outlive it. One that is absent, or of another type, reads as empty.
class BsonView {
 public:
  BsonView() = default;
  explicit BsonView(const bson_t* document);

  bool exists() const { return kind_ != Kind::absent; }
  BsonView operator[](const char* name) const;
  /// Visits an array's elements.
  void for_each(FunctionRef<void(const BsonView&)> visit) const;

  std::string_view text() const;
  std::string_view bytes() const;
  int64_t integer() const;
  ClusterTime time() const;

 private:
  enum class Kind { absent, document, value };

  bool is(bson_type_t type) const;
  bool enter(bson_iter_t& inside) const;

  bson_iter_t at_{};
  Kind kind_ = Kind::absent;
};

class BsonArray;

/// A document that is being built, or a reply.
class Bson {
 public:
  Bson();
  template <class Value>
  Bson(const char* name, const Value& value) : Bson() {
    add(name, value);
  }

  template <class Value>
  Bson& add(const char* name, const Value& value) & {
    append(name, value);
    return *this;
  }
  template <class Value>
  Bson&& add(const char* name, const Value& value) && {
    return std::move(add(name, value));
  }

  BsonView view() const { return BsonView(get()); }
  BsonView operator[](const char* name) const { return view()[name]; }
  size_t byte_size() const { return document_->len; }
  bson_t* get() const { return document_.get(); }

 private:
  struct Destroy {
    void operator()(bson_t* document) const;
  };

  void append(const char* name, std::string_view text);
  void append(const char* name, int64_t number);
  void append(const char* name, const Bytes& bytes);
  void append(const char* name, ClusterTime time);
  void append(const char* name, const Bson& document);
  void append(const char* name, const BsonArray& array);
  /// A template, so that no pointer or number is taken for one.
  void append(const char* name, std::same_as<bool> auto flag) { bson_append_bool(get(), name, -1, flag); }

  std::unique_ptr<bson_t, Destroy> document_;
};

class BsonArray {
 public:
  template <class... Values>
  static BsonArray of(const Values&... values) {
    BsonArray array;
    (array.push(values), ...);
    return array;
  }

  template <class Value>
  void push(const Value& value) {
    elements_.add(std::to_string(size_++).c_str(), value);
  }
  size_t size() const { return size_; }
  const Bson& elements() const { return elements_; }

 private:
  Bson elements_;
  size_t size_ = 0;
};

}  // namespace coppice::mongodb
