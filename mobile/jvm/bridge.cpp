#include "mobile/jvm/bridge.hpp"

#include <cstring>

namespace coppice::jvm {
namespace {

// Looked up while the library loads, because threads that Java did not start cannot see the app's classes.
JavaVM* machine = nullptr;
jclass native_class = nullptr;
jmethodID raise_method = nullptr;
jmethodID callback_method = nullptr;

/// Makes one of Coppice's threads known to Java, until the thread ends.
class ThreadAttachment {
 public:
  ThreadAttachment() {
    // Android's header wants a JNIEnv**, and the JDK's a void**.
    struct Either {
      operator JNIEnv**() const { return env; }
      operator void**() const { return reinterpret_cast<void**>(env); }
      JNIEnv** env;
    };
    if (machine->AttachCurrentThreadAsDaemon(Either{&env_}, nullptr) != JNI_OK) env_ = nullptr;
  }
  ~ThreadAttachment() {
    if (env_ != nullptr) machine->DetachCurrentThread();
  }
  ThreadAttachment(const ThreadAttachment&) = delete;
  ThreadAttachment& operator=(const ThreadAttachment&) = delete;

  JNIEnv* env() const { return env_; }

 private:
  JNIEnv* env_ = nullptr;
};

/// Null once the JVM has shut down.
JNIEnv* current_env() {
  void* env = nullptr;
  if (machine->GetEnv(&env, JNI_VERSION_1_6) == JNI_OK) return static_cast<JNIEnv*>(env);
  thread_local const ThreadAttachment attachment;
  return attachment.env();
}

jbyteArray new_bytes(JNIEnv* env, const char* text) {
  if (text == nullptr || env->ExceptionCheck()) return nullptr;
  const size_t size = strlen(text);
  if (size > INT32_MAX) {
    throw_out_of_memory(env);
    return nullptr;
  }
  jbyteArray array = env->NewByteArray(static_cast<jsize>(size));
  if (array != nullptr)
    env->SetByteArrayRegion(array, 0, static_cast<jsize>(size), reinterpret_cast<const jbyte*>(text));
  return array;
}

/// Native.Callback catches what the app throws, so only a lack of memory is left to clear.
bool call_back(void* callback, const char* json, void* pointer) {
  JNIEnv* const env = current_env();
  if (env == nullptr) return false;
  jbyteArray bytes = new_bytes(env, json);
  const bool succeeded =
      !env->ExceptionCheck() &&
      env->CallBooleanMethod(static_cast<jobject>(callback), callback_method, bytes, to_java(env, pointer));
  const bool threw = env->ExceptionCheck();
  env->ExceptionClear();
  env->DeleteLocalRef(bytes);
  return succeeded && !threw;
}

void release(void* callback) {
  if (JNIEnv* const env = current_env()) env->DeleteGlobalRef(static_cast<jobject>(callback));
}

}  // namespace

Bytes::Bytes(JNIEnv* env, jbyteArray array) {
  if (array == nullptr) return;
  const jsize size = env->GetArrayLength(array);
  env->GetByteArrayRegion(array, 0, size, reinterpret_cast<jbyte*>(bytes_.emplace(size, '\0').data()));
}

jbyteArray to_java(JNIEnv* env, char* text) {
  jbyteArray array = new_bytes(env, text);
  coppice_free(text);
  return array;
}

jbyteArray to_java(JNIEnv* env, char* text, jbyteArray spare) {
  if (text == nullptr) return nullptr;
  const size_t size = strlen(text);
  if (sizeof(jint) + size > static_cast<size_t>(env->GetArrayLength(spare))) return to_java(env, text);
  const auto count = static_cast<jint>(size);
  env->SetByteArrayRegion(spare, 0, sizeof count, reinterpret_cast<const jbyte*>(&count));
  env->SetByteArrayRegion(spare, sizeof count, count, reinterpret_cast<const jbyte*>(text));
  coppice_free(text);
  return spare;
}

void throw_in_java(JNIEnv* env, coppice_error* error) {
  jbyteArray name = new_bytes(env, error->error);
  jbyteArray reason = new_bytes(env, error->reason);
  jbyteArray message = new_bytes(env, error->message);
  coppice_free(error);
  if (!env->ExceptionCheck()) env->CallStaticVoidMethod(native_class, raise_method, name, reason, message);
}

void throw_out_of_memory(JNIEnv* env) {
  if (jclass type = env->FindClass("java/lang/OutOfMemoryError")) env->ThrowNew(type, "Coppice");
}

coppice_listener to_listener(JNIEnv* env, jobject callback) {
  if (callback == nullptr) return {};
  return {[](void* context, const char* json) { call_back(context, json, nullptr); },
          env->NewGlobalRef(callback), release};
}

coppice_function to_function(JNIEnv* env, jobject callback) {
  return {[](void* context, const char* json, coppice_output* output) {
            return call_back(context, json, output);
          },
          env->NewGlobalRef(callback), release};
}

bool run_transaction(void* callback, coppice_transaction* transaction) {
  return call_back(callback, nullptr, transaction);
}

}  // namespace coppice::jvm

// NOLINTNEXTLINE(readability-identifier-naming): JNI names it.
extern "C" JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM* loading_machine, void* /*reserved*/) {
  using namespace coppice::jvm;
  machine = loading_machine;
  JNIEnv* const env = current_env();
  jclass native = env->FindClass("org/coppice/Native");
  jclass callback = native != nullptr ? env->FindClass("org/coppice/Native$Callback") : nullptr;
  if (callback == nullptr) return JNI_ERR;
  native_class = static_cast<jclass>(env->NewGlobalRef(native));
  raise_method = env->GetStaticMethodID(native, "raise", "([B[B[B)V");
  callback_method = raise_method != nullptr ? env->GetMethodID(callback, "call", "([BJ)Z") : nullptr;
  return callback_method != nullptr ? JNI_VERSION_1_6 : JNI_ERR;
}
