#include "cli/formats/input.hpp"

#include <fcntl.h>
#include <iconv.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "cli/command.hpp"
#include "cli/credentials.hpp"
#include "cli/formats/json_splitter.hpp"
#include "cli/interruption.hpp"
#include "cli/terminal.hpp"
#include "support/digest.hpp"
#include "support/random.hpp"
#include "support/text.hpp"

namespace coppice::cli {
namespace {

constexpr size_t chunk_bytes = size_t{256} << 10;
constexpr size_t head_bytes = size_t{1} << 20;
/// How long a quiet pipe can hold Ctrl-C up.
constexpr int poll_milliseconds = 100;
constexpr std::string_view byte_order_mark = "\uFEFF";

std::string_view without_mark(std::string_view text) {
  return text.substr(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
}

}  // namespace

/// Turns another encoding into UTF-8.
class Input::Decoder {
 public:
  explicit Decoder(const std::string& encoding)
      : encoding_(encoding), handle_(iconv_open("UTF-8", encoding.c_str())) {
    if (handle_ == reinterpret_cast<iconv_t>(-1))
      throw usage_error(concat('`', encoding, "` is not an encoding."));
  }
  ~Decoder() { iconv_close(handle_); }
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;

  void restart() {
    iconv(handle_, nullptr, nullptr, nullptr, nullptr);
    pending_.clear();
  }

  /// Valid until the next call. No bytes mark the end.
  std::string_view decode(std::string_view bytes) {
    pending_ += bytes;
    text_.resize(4 * pending_.size() + held_back_bytes);
    char* from = pending_.data();
    char* to = text_.data();
    size_t unread = pending_.size();
    size_t room = text_.size();
    const bool stopped = iconv(handle_, &from, &unread, &to, &room) == static_cast<size_t>(-1);
    if (stopped && (errno != EINVAL || bytes.empty()))
      throw bad_request(concat("The input is not ", encoding_, '.'));
    // Some encodings, such as windows-1255, hold a letter back in case an accent follows.
    if (bytes.empty()) iconv(handle_, nullptr, nullptr, &to, &room);
    pending_.erase(0, pending_.size() - unread);
    return {text_.data(), to};
  }

 private:
  /// Room for what an earlier call held back.
  static constexpr size_t held_back_bytes = 16;

  std::string encoding_;
  iconv_t handle_;
  std::string pending_;
  std::string text_;
};

Input::Input(const std::string& path, const std::string& encoding)
    : name_(path == "-" ? "standard input" : path) {
  struct stat status{};
  if (path != "-" && ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode)) {
    file_ = File::open(path);
    size_ = static_cast<uint64_t>(status.st_size);
  } else if (path != "-" && (descriptor_ = ::open(path.c_str(), O_RDONLY | O_CLOEXEC)) < 0) {
    throw_io_error("open " + path, errno);
  }
  read_head(encoding);
}

Input::~Input() {
  if (descriptor_ != STDIN_FILENO) ::close(descriptor_);
}

void Input::read_head(const std::string& encoding) {
  for (std::string bytes; first_bytes_.size() < head_bytes && read_bytes(bytes);) first_bytes_ += bytes;
  const bool is_utf16 = first_bytes_.starts_with("\xFF\xFE") || first_bytes_.starts_with("\xFE\xFF");
  if (is_utf16 || !encoding.empty())
    decoder_ = std::make_unique<Decoder>(encoding.empty() ? "UTF-16" : encoding);
  head_ = without_mark(decode(first_bytes_));
  const bool is_gzip = head_.starts_with("\x1F\x8B");
  if (!is_gzip && head_.find('\0') >= head_.find_first_of("\r\n")) return;
  throw bad_request(name_ +
                    " is not text. Unpack an archive, save a spreadsheet as CSV, or name the --encoding.");
}

void Input::read(FunctionRef<void(std::string_view)> visit) {
  if (decoder_) decoder_->restart();
  offset_ = first_bytes_.size();
  visit(without_mark(decode(first_bytes_)));
  for (std::string bytes; read_bytes(bytes);) visit(decode(bytes));
  visit(decode({}));
}

void Input::make_repeatable() {
  if (file_) return;
  File copy = temporary_file();
  copy.append(first_bytes_);
  for (std::string bytes; read_bytes(bytes);) copy.append(bytes);
  size_ = offset_;
  file_ = std::move(copy);
}

std::optional<double> Input::fraction_read() const { return fraction_of(offset_, size_); }

std::string Input::fingerprint() const {
  if (!file_) return random_bytes(32);
  Hasher hasher(DigestKind::sha256);
  std::string bytes;
  for (uint64_t offset = 0; file_->read_some(offset, chunk_bytes, bytes) > 0; bytes.clear()) {
    throw_if_interrupted();
    hasher.update(bytes);
    offset += bytes.size();
  }
  return std::string(hasher.finish());
}

bool Input::read_bytes(std::string& bytes) {
  throw_if_interrupted();
  if (file_) {
    bytes.clear();
    offset_ += file_->read_some(offset_, chunk_bytes, bytes);
    return !bytes.empty();
  }
  // A terminal would wait for its end a second time.
  if (has_ended_) return false;
  for (pollfd readable{.fd = descriptor_, .events = POLLIN}; ::poll(&readable, 1, poll_milliseconds) <= 0;)
    throw_if_interrupted();
  bytes.resize(chunk_bytes);
  const ssize_t count = ::read(descriptor_, bytes.data(), bytes.size());
  if (count < 0) throw_io_error("read " + name_, errno);
  // The same Ctrl-C may have ended the writer in the middle of a record.
  throw_if_interrupted();
  bytes.resize(static_cast<size_t>(count));
  offset_ += bytes.size();
  has_ended_ = count == 0;
  return !has_ended_;
}

std::string_view Input::decode(const std::string& bytes) {
  return decoder_ ? decoder_->decode(bytes) : std::string_view(bytes);
}

std::string temporary_folder() {
  const std::string folder = from_environment("TMPDIR");
  return folder.empty() ? "/tmp" : folder;
}

File temporary_file() { return File::create(TemporaryPath(temporary_folder()).str()); }

std::string read_object_argument(const std::string& argument) {
  if (trim(argument).starts_with('{')) return argument;
  std::string text;
  Input input(argument);
  input.read([&](std::string_view chunk) {
    text += chunk;
    if (text.size() > max_record_bytes)
      throw Error("too_large", input.name() + " is too large for one document.");
  });
  return text;
}

}  // namespace coppice::cli
