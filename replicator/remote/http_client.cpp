#include "replicator/remote/http_client.hpp"

#include <curl/curl.h>
#include <uv.h>

#include <algorithm>
#include <cstring>
#include <mutex>

#include "support/text.hpp"

namespace coppice::replication {
namespace {

// libcurl's default shrinks with the number of transfers, and would close an idle sync's connections.
constexpr long most_connections = 4096;
constexpr long buffer_bytes = 128L << 10;
// Asking before a larger upload lets a refusal arrive as a status, rather than as a broken connection.
constexpr uint64_t unasked_upload_bytes = uint64_t{4} << 20;

void initialise_libcurl() {
  static std::once_flag once;
  std::call_once(once, [] {
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
      throw Error("io_error", "Could not start libcurl.");
  });
}

FailureKind kind_of(CURLcode code) {
  switch (code) {
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_PINNEDPUBKEYNOTMATCH:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
      return FailureKind::fatal;
    default:
      return FailureKind::transient;
  }
}

}  // namespace

struct Transfer::State {
  State(EventLoop& event_loop, CURLM* multi_handle, Milliseconds silence_limit)
      : loop(event_loop), multi(multi_handle), timeout(silence_limit) {}

  void configure(const RemoteAddress& address);
  void configure_upload();
  void finish(std::optional<Failure> outcome);
  void check_silence();
  std::optional<uint64_t> cut_after(CURLcode code) const;
  // libcurl's own details are left out, since some repeat the proxy's URL with its password.
  Failure connection_failure(FailureKind kind, std::string_view why) const {
    return {kind, {"connection_failed", concat("The connection to ", peer, " failed: ", why)}};
  }

  static size_t on_receive(char* data, size_t /*one*/, size_t size, void* self);
  static size_t on_header(char* line, size_t /*one*/, size_t size, void* self) {
    static_cast<State*>(self)->has_whole_head = size > 0 && line[size - 1] == '\n' && size <= 2;
    return size;
  }
  static size_t on_send(char* data, size_t /*one*/, size_t room, void* self);
  static int on_rewind(void* self, curl_off_t offset, int origin);
  static int on_connected(void* self, char* /*peer*/, char* /*own*/, int /*peer_port*/, int /*own_port*/) {
    return ++static_cast<State*>(self)->attempts > 1 ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
  }

  EventLoop& loop;
  CURLM* multi;
  Milliseconds timeout;
  HttpRequest request;
  std::string peer;
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy{curl_easy_init(), curl_easy_cleanup};

  Payload unsent;
  std::string sending;
  size_t sent = 0;
  unsigned attempts = 0;
  std::string received;
  bool has_whole_head = false;
  bool begun = false;
  bool paused = false;
  bool done = false;
  std::optional<Failure> failure;

  Milliseconds last_activity = loop.now();
  curl_off_t uploaded_at_last_check = 0;
  Timer silence{loop, [this] { check_silence(); }};
  Wakeup progress{loop};
};

struct HttpClient::State {
  struct Socket {
    uv_poll_t poll;
    curl_socket_t descriptor;
    State* client;
  };

  explicit State(EventLoop& event_loop) : loop(event_loop) {}

  void act(curl_socket_t descriptor, int events);
  static int on_socket(CURL* /*easy*/, curl_socket_t descriptor, int wanted, void* self, void* watched);
  static int on_timeout(CURLM* /*multi*/, long delay, void* self);

  EventLoop& loop;
  /// Each connection that was cut is replaced by a new one, since those that are kept may be as near their
  /// end.
  size_t connections_cut = 0;
  Timer timer{loop, [this] { act(CURL_SOCKET_TIMEOUT, 0); }};
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi{curl_multi_init(), curl_multi_cleanup};
};

HttpClient::HttpClient(EventLoop& loop) {
  initialise_libcurl();
  state_ = std::make_unique<State>(loop);
  CURLM* const multi = state_->multi.get();
  if (!multi) throw std::bad_alloc();
  curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, &State::on_socket);
  curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, state_.get());
  curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, &State::on_timeout);
  curl_multi_setopt(multi, CURLMOPT_TIMERDATA, state_.get());
  curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, most_connections);
}

HttpClient::~HttpClient() = default;

void HttpClient::State::act(curl_socket_t descriptor, int events) {
  int count = 0;
  curl_multi_socket_action(multi.get(), descriptor, events, &count);
  while (const CURLMsg* message = curl_multi_info_read(multi.get(), &count)) {
    if (message->msg != CURLMSG_DONE) continue;
    Transfer::State* transfer = nullptr;
    curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
    CURLcode code = message->data.result;
    long status = 0;
    curl_easy_getinfo(message->easy_handle, CURLINFO_RESPONSE_CODE, &status);
    // libcurl takes a reply that is cut off among its headers for one with no body.
    if (code == CURLE_OK && !transfer->begun && (!transfer->has_whole_head || status < 200))
      code = CURLE_PARTIAL_FILE;
    std::optional<Failure> failure;
    // A server that finds a request too large often says so and hangs up.
    if (code != CURLE_OK && status != 413)
      failure = transfer->connection_failure(
          kind_of(code), curl_easy_strerror(transfer->attempts > 1 ? CURLE_SEND_ERROR : code));
    if (failure) failure->cut_after = transfer->cut_after(code);
    if (failure && failure->cut_after) ++connections_cut;
    // libcurl inflates all that it has read even while we pause, and gives up at 64 MiB.
    if (code == CURLE_OUT_OF_MEMORY && transfer->paused)
      failure = {FailureKind::too_large,
                 {"too_large", concat("A reply from ", transfer->peer, " is too large.")}};
    transfer->finish(std::move(failure));
  }
}

int HttpClient::State::on_socket(CURL* /*easy*/, curl_socket_t descriptor, int wanted, void* self,
                                 void* watched) {
  auto* const client = static_cast<State*>(self);
  auto* socket = static_cast<Socket*>(watched);
  if (wanted == CURL_POLL_REMOVE) {
    if (!socket) return 0;
    uv_close(reinterpret_cast<uv_handle_t*>(&socket->poll),
             [](uv_handle_t* closed) { delete static_cast<Socket*>(closed->data); });
    return 0;
  }
  if (!socket) {
    auto fresh = std::make_unique<Socket>(Socket{.descriptor = descriptor, .client = client});
    // Failing here would abort every transfer. Unwatched, this one times out alone.
    if (uv_poll_init_socket(client->loop.handle(), &fresh->poll, descriptor) < 0) return 0;
    socket = fresh.release();
    socket->poll.data = socket;
    curl_multi_assign(client->multi.get(), descriptor, socket);
  }
  const int events = (wanted & CURL_POLL_IN ? UV_READABLE : 0) | (wanted & CURL_POLL_OUT ? UV_WRITABLE : 0);
  uv_poll_start(&socket->poll, events, [](uv_poll_t* poll, int status, int ready) {
    const auto* const polled = static_cast<Socket*>(poll->data);
    // After an error libcurl still reads, since a reply may have come just before the reset.
    if (status < 0) ready = UV_READABLE | UV_WRITABLE;
    polled->client->act(polled->descriptor, (ready & UV_READABLE ? CURL_CSELECT_IN : 0) |
                                                (ready & UV_WRITABLE ? CURL_CSELECT_OUT : 0));
  });
  return 0;
}

int HttpClient::State::on_timeout(CURLM* /*multi*/, long delay, void* self) {
  Timer& timer = static_cast<State*>(self)->timer;
  if (delay < 0) {
    timer.cancel();
  } else {
    timer.start(delay);
  }
  return 0;
}

void Transfer::State::configure(const RemoteAddress& address) {
  CURL* const handle = easy.get();
  curl_easy_setopt(handle, CURLOPT_PRIVATE, this);
  curl_easy_setopt(handle, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  // Pausing one of HTTP/2's streams makes libcurl buffer it instead.
  curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1);
  curl_easy_setopt(handle, CURLOPT_ACCEPT_ENCODING, "gzip");
  curl_easy_setopt(handle, CURLOPT_USERAGENT, "Coppice");
  curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, buffer_bytes);
  curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, &on_receive);
  curl_easy_setopt(handle, CURLOPT_WRITEDATA, this);
  curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, &on_header);
  curl_easy_setopt(handle, CURLOPT_HEADERDATA, this);
  if (!address.proxy.empty()) curl_easy_setopt(handle, CURLOPT_PROXY, address.proxy.c_str());
  if (!address.pinned_keys.empty())
    curl_easy_setopt(handle, CURLOPT_PINNEDPUBLICKEY, address.pinned_keys.c_str());
  if (!address.trusted_roots.empty()) {
    curl_blob roots{const_cast<char*>(address.trusted_roots.data()), address.trusted_roots.size(),
                    CURL_BLOB_COPY};
    curl_easy_setopt(handle, CURLOPT_CAINFO_BLOB, &roots);
    curl_easy_setopt(handle, CURLOPT_CAPATH, nullptr);
  }
  if (request.method != "GET") configure_upload();
  for (const std::string& line : request.headers) {
    curl_slist* const longer = curl_slist_append(headers.get(), line.c_str());
    if (!longer) throw std::bad_alloc();
    if (!headers) headers.reset(longer);
  }
  curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers.get());
}

void Transfer::State::configure_upload() {
  CURL* const handle = easy.get();
  request.headers.emplace_back(request.body.size() > unasked_upload_bytes ? "Expect: 100-continue"
                                                                          : "Expect:");
  curl_easy_setopt(handle, CURLOPT_POST, 1L);
  curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
  curl_easy_setopt(handle, CURLOPT_UPLOAD_BUFFERSIZE, buffer_bytes);
  if (request.is_sent_once && request.body.size() >= limits::telling_cut_bytes) {
    curl_easy_setopt(handle, CURLOPT_PREREQFUNCTION, &on_connected);
    curl_easy_setopt(handle, CURLOPT_PREREQDATA, this);
  }
  if (request.body.is_text()) {
    curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request.body.text().data());
    return;
  }
  unsent = request.body;
  curl_easy_setopt(handle, CURLOPT_READFUNCTION, &on_send);
  curl_easy_setopt(handle, CURLOPT_READDATA, this);
  curl_easy_setopt(handle, CURLOPT_SEEKFUNCTION, &on_rewind);
  curl_easy_setopt(handle, CURLOPT_SEEKDATA, this);
}

void Transfer::State::finish(std::optional<Failure> outcome) {
  if (std::exchange(done, true)) return;
  if (!failure) failure = std::move(outcome);
  curl_multi_remove_handle(multi, easy.get());
  silence.cancel();
  progress.set();
}

std::optional<uint64_t> Transfer::State::cut_after(CURLcode code) const {
  if (attempts > 1) return request.body.size();
  if (code != CURLE_PARTIAL_FILE && code != CURLE_RECV_ERROR && code != CURLE_SEND_ERROR &&
      code != CURLE_GOT_NOTHING) {
    return std::nullopt;
  }
  curl_off_t uploaded = 0;
  curl_off_t downloaded = 0;
  long new_connections = 0;
  curl_easy_getinfo(easy.get(), CURLINFO_SIZE_UPLOAD_T, &uploaded);
  curl_easy_getinfo(easy.get(), CURLINFO_SIZE_DOWNLOAD_T, &downloaded);
  curl_easy_getinfo(easy.get(), CURLINFO_NUM_CONNECTS, &new_connections);
  const auto moved = static_cast<uint64_t>(uploaded + downloaded);
  // A proxy whose server is away accepts a connection and closes it.
  const bool was_working = new_connections == 0 || code == CURLE_PARTIAL_FILE || downloaded > 0 ||
                           moved >= limits::telling_cut_bytes;
  return was_working ? std::optional(moved) : std::nullopt;
}

void Transfer::State::check_silence() {
  curl_off_t uploaded = 0;
  curl_easy_getinfo(easy.get(), CURLINFO_SIZE_UPLOAD_T, &uploaded);
  if (paused || std::exchange(uploaded_at_last_check, uploaded) != uploaded) last_activity = loop.now();
  const Milliseconds left = last_activity + timeout - loop.now();
  if (left > 0) return silence.start(left);
  finish(connection_failure(FailureKind::transient, "Timeout was reached"));
}

size_t Transfer::State::on_receive(char* data, size_t /*one*/, size_t size, void* self) {
  State& transfer = *static_cast<State*>(self);
  transfer.last_activity = transfer.loop.now();
  transfer.paused = transfer.received.size() >= limits::receive_buffer_bytes;
  if (transfer.paused) return CURL_WRITEFUNC_PAUSE;
  transfer.received.append(data, size);
  transfer.begun = true;
  transfer.progress.set();
  return size;
}

size_t Transfer::State::on_send(char* data, size_t /*one*/, size_t room, void* self) {
  State& transfer = *static_cast<State*>(self);
  try {
    if (transfer.sent == transfer.sending.size()) {
      transfer.sending.clear();
      transfer.sent = 0;
      while (transfer.sending.empty() && transfer.unsent.size() > 0)
        transfer.unsent.read(transfer.sending, room);
    }
  } catch (...) {
    transfer.failure = current_failure();
    return CURL_READFUNC_ABORT;
  }
  const size_t count = transfer.sending.copy(data, room, transfer.sent);
  transfer.sent += count;
  return count;
}

// libcurl starts over when a connection that it kept turns out to be closed.
int Transfer::State::on_rewind(void* self, curl_off_t offset, int origin) {
  if (offset != 0 || origin != SEEK_SET) return CURL_SEEKFUNC_CANTSEEK;
  State& transfer = *static_cast<State*>(self);
  transfer.unsent = transfer.request.body;
  transfer.sent = transfer.sending.size();
  return CURL_SEEKFUNC_OK;
}

Transfer::Transfer(HttpClient& client, HttpRequest request, const RemoteAddress& address,
                   Milliseconds timeout)
    : state_(std::make_unique<State>(client.state_->loop, client.state_->multi.get(), timeout)) {
  if (!state_->easy) throw std::bad_alloc();
  state_->request = std::move(request);
  state_->peer = address.url;
  state_->configure(address);
  if (size_t& cut = client.state_->connections_cut; cut > 0) {
    --cut;
    curl_easy_setopt(state_->easy.get(), CURLOPT_FRESH_CONNECT, 1L);
  }
  const CURLMcode code = curl_multi_add_handle(state_->multi, state_->easy.get());
  if (code != CURLM_OK) throw state_->connection_failure(FailureKind::transient, curl_multi_strerror(code));
  state_->silence.start(timeout);
}

Transfer::~Transfer() { state_->finish({}); }

Task<> Transfer::begin() {
  while (!state_->begun && !state_->done) co_await state_->progress.wait();
  if (!state_->begun && state_->failure) throw Failure(*state_->failure);
}

long Transfer::status() const {
  long status = 0;
  curl_easy_getinfo(state_->easy.get(), CURLINFO_RESPONSE_CODE, &status);
  return status;
}

std::string Transfer::header(const char* name, size_t index) const {
  curl_header* found = nullptr;
  return curl_easy_header(state_->easy.get(), name, index, CURLH_HEADER, -1, &found) == CURLHE_OK
             ? found->value
             : "";
}

Milliseconds Transfer::retry_after() const {
  curl_off_t seconds = 0;
  curl_easy_getinfo(state_->easy.get(), CURLINFO_RETRY_AFTER, &seconds);
  return std::clamp<curl_off_t>(seconds, 0, limits::longest_retry_after / 1000) * 1000;
}

Task<std::string> Transfer::read() {
  State& state = *state_;
  while (state.received.empty() && !state.done) co_await state.progress.wait();
  if (state.received.empty() && state.failure) throw Failure(*state.failure);
  std::string bytes = std::exchange(state.received, {});
  if (std::exchange(state.paused, false) && !state.done) {
    state.last_activity = state.loop.now();
    curl_easy_pause(state.easy.get(), CURLPAUSE_CONT);
  }
  co_return bytes;
}

void Transfer::abort(Failure failure) { state_->finish(std::move(failure)); }

}  // namespace coppice::replication
