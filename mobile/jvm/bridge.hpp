#pragma once

#include <jni.h>

#include <cstdint>
#include <optional>
#include <string>

#include "mobile/include/coppice.h"

// Text crosses as UTF-8 in byte arrays, because JNI's own strings spell NUL and characters outside the basic
// plane differently. Handles cross as longs.
#define COPPICE_NATIVE(Result, name) extern "C" JNIEXPORT Result JNICALL Java_org_coppice_Native_##name

namespace coppice::jvm {

/// A copy of a byte array, which may be null.
class Bytes {
 public:
  Bytes(JNIEnv* env, jbyteArray array);

  operator const char*() const { return bytes_ ? bytes_->c_str() : nullptr; }
  operator coppice_name() const { return {*this, bytes_ ? bytes_->size() : 0}; }

 private:
  std::optional<std::string> bytes_;
};

/// Stands for whichever pointer a function takes.
struct Handle {
  jlong number;

  template <class Kind>
  operator Kind*() const {
    return reinterpret_cast<Kind*>(static_cast<uintptr_t>(number));
  }
};

/// Frees `text`.
jbyteArray to_java(JNIEnv* env, char* text);
/// The same, but into the array of a SpareBytes if it fits.
jbyteArray to_java(JNIEnv* env, char* text, jbyteArray spare);
inline void to_java(JNIEnv* /*env*/, bool /*succeeded*/) {}
inline jlong to_java(JNIEnv* /*env*/, void* handle) {
  return static_cast<jlong>(reinterpret_cast<uintptr_t>(handle));
}

/// Frees `error`, and throws it in Java, unless a callback's exception is on its way already.
void throw_in_java(JNIEnv* env, coppice_error* error);
void throw_out_of_memory(JNIEnv* env);

/// Each takes a Native.Callback, which may be null for a listener.
coppice_listener to_listener(JNIEnv* env, jobject callback);
coppice_function to_function(JNIEnv* env, jobject callback);
/// The body of a transaction. Its context is a Native.Callback.
bool run_transaction(void* callback, coppice_transaction* transaction);

inline Bytes from_java(JNIEnv* env, jbyteArray array) { return {env, array}; }
inline Handle from_java(JNIEnv* /*env*/, jlong number) { return {number}; }
/// For what is no handle and needs no converting.
template <class Value>
struct Plain {
  Value value;
};
template <class Value>
Value from_java(JNIEnv* /*env*/, Plain<Value> plain) {
  return plain.value;
}

/// Calls a function of coppice.h, converting its arguments and its error.
template <class Function, class... Arguments>
auto call_for_c_result(JNIEnv* env, Function function, Arguments... arguments) {
  coppice_error* error = nullptr;
  decltype(function(from_java(env, arguments)..., &error)) result{};
  try {
    result = function(from_java(env, arguments)..., &error);
  } catch (const std::bad_alloc&) {
    throw_out_of_memory(env);
  }
  if (error != nullptr) throw_in_java(env, error);
  return result;
}

/// The same, converting its result too.
template <class Function, class... Arguments>
auto call(JNIEnv* env, Function function, Arguments... arguments) {
  return to_java(env, call_for_c_result(env, function, arguments...));
}

}  // namespace coppice::jvm
