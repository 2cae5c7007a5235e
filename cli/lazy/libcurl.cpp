// libcurl brings twenty other libraries, and a server or a command on a local folder may never connect to
// anything.
#include <curl/curl.h>

#include <cstdarg>

#include "cli/lazy/library.hpp"

namespace {

constexpr const char* library = "libcurl.so.4";

/// The one argument after an option's number is of the type that the number's range gives.
template <class Function, class Handle, class Option>
auto set_option(Function real, Handle handle, Option option, va_list value) {
  const int type = option - option % CURLOPTTYPE_OBJECTPOINT;
  if (type == CURLOPTTYPE_LONG) return real(handle, option, va_arg(value, long));
  if (type == CURLOPTTYPE_OFF_T) return real(handle, option, va_arg(value, curl_off_t));
  return real(handle, option, va_arg(value, void*));
}

/// Later versions of libcurl made curl_url_get's handle const.
template <class Handle, class... Others>
Handle first_parameter(CURLUcode (*)(Handle, Others...));
using UrlToRead = decltype(first_parameter(&curl_url_get));

}  // namespace

// clang-format off
FORWARD(CURLcode, curl_global_init, (long flags), (flags))
FORWARD(void, curl_free, (void* bytes), (bytes))
FORWARD(CURL*, curl_easy_init, (), ())
FORWARD(void, curl_easy_cleanup, (CURL* easy), (easy))
FORWARD(CURLcode, curl_easy_pause, (CURL* easy, int directions), (easy, directions))
FORWARD(const char*, curl_easy_strerror, (CURLcode code), (code))
FORWARD(CURLHcode, curl_easy_header,
        (CURL* easy, const char* name, size_t index, unsigned origin, int request, curl_header** out),
        (easy, name, index, origin, request, out))
FORWARD(CURLM*, curl_multi_init, (), ())
FORWARD(CURLMcode, curl_multi_cleanup, (CURLM* multi), (multi))
FORWARD(CURLMcode, curl_multi_add_handle, (CURLM* multi, CURL* easy), (multi, easy))
FORWARD(CURLMcode, curl_multi_remove_handle, (CURLM* multi, CURL* easy), (multi, easy))
FORWARD(CURLMcode, curl_multi_assign, (CURLM* multi, curl_socket_t socket, void* data), (multi, socket, data))
FORWARD(CURLMsg*, curl_multi_info_read, (CURLM* multi, int* left), (multi, left))
FORWARD(CURLMcode, curl_multi_socket_action, (CURLM* multi, curl_socket_t socket, int events, int* running),
        (multi, socket, events, running))
FORWARD(const char*, curl_multi_strerror, (CURLMcode code), (code))
FORWARD(curl_slist*, curl_slist_append, (curl_slist* list, const char* text), (list, text))
FORWARD(void, curl_slist_free_all, (curl_slist* list), (list))
FORWARD(CURLU*, curl_url, (), ())
FORWARD(void, curl_url_cleanup, (CURLU* url), (url))
FORWARD(CURLUcode, curl_url_set, (CURLU* url, CURLUPart part, const char* text, unsigned flags),
        (url, part, text, flags))
FORWARD(CURLUcode, curl_url_get, (UrlToRead url, CURLUPart part, char** text, unsigned flags),
        (url, part, text, flags))
// clang-format on

// The names are in parentheses because libcurl's header also has them as macros.
CURLcode(curl_easy_setopt)(CURL* easy, CURLoption option, ...) {
  va_list value;
  va_start(value, option);
  const CURLcode code = set_option(REAL(curl_easy_setopt), easy, option, value);
  va_end(value);
  return code;
}

CURLMcode(curl_multi_setopt)(CURLM* multi, CURLMoption option, ...) {
  va_list value;
  va_start(value, option);
  const CURLMcode code = set_option(REAL(curl_multi_setopt), multi, option, value);
  va_end(value);
  return code;
}

CURLcode(curl_easy_getinfo)(CURL* easy, CURLINFO info, ...) {
  va_list value;
  va_start(value, info);
  const CURLcode code = REAL(curl_easy_getinfo)(easy, info, va_arg(value, void*));
  va_end(value);
  return code;
}
