#include <algorithm>
#include <mutex>

#include "mobile/api/session.hpp"

namespace coppice::mobile {
namespace {

/// One read is copied through memory of this size at most.
constexpr size_t max_read_bytes = size_t{1} << 20;

class Reader final : public Object {
 public:
  Reader(SessionPtr session, ContentPtr content)
      : session_(std::move(session)), content_(std::move(content)) {
    // This opens the file, which can then be read to its end even if compaction removes it.
    if (content_->size() > 0) content_->read(0, 1, bytes_);
  }

  size_t read(char* buffer, size_t capacity) {
    const std::lock_guard lock(mutex_);
    if (offset_ == content_->size()) return 0;
    bytes_.clear();
    content_->read(offset_, std::min<uint64_t>({capacity, max_read_bytes, content_->size() - offset_}),
                   bytes_);
    offset_ += bytes_.size();
    return bytes_.copy(buffer, capacity);
  }

 private:
  const SessionPtr session_;
  const ContentPtr content_;
  std::mutex mutex_;
  uint64_t offset_ = 0;
  std::string bytes_;
};

class Writer final : public Object {
 public:
  Writer(SessionPtr session, Attachment attachment)
      : session_(std::move(session)),
        attachment_(std::move(attachment)),
        bytes_(session_->shared->folder.engine().spool_folder()) {}

  void write(std::string_view bytes) {
    const std::lock_guard lock(mutex_);
    if (attachment_.content)
      throw bad_request("Nothing can be written once the attachment has been attached.");
    // After a failure part of the bytes may be missing, and the rest must never be saved as the whole.
    ContentWriter writer = take_bytes();
    if (bytes.size() > session_->shared->folder.settings()->max_attachment_size - writer.size())
      throw Error("attachment_too_large", attachment_.name);
    writer.append(bytes);
    bytes_ = std::move(writer);
  }

  RevId attach(std::string_view id, const RevId& rev) {
    const std::lock_guard lock(mutex_);
    check_document_id(id);
    if (is_local_id(id)) throw bad_request("Local documents cannot have attachments.");
    if (!attachment_.content) attachment_.content = take_bytes().finish();
    Document document = rev.empty() ? Document{.id = std::string(id)} : parent(id, rev);
    std::erase_if(document.attachments, [&](const Attachment& old) { return old.name == attachment_.name; });
    document.attachments.push_back(attachment_);
    return session_->database.put(std::move(document));
  }

 private:
  ContentWriter take_bytes() {
    if (!bytes_) throw Error("io_error", "An earlier write to this attachment failed.");
    return *std::exchange(bytes_, std::nullopt);
  }

  Document parent(std::string_view id, const RevId& rev) const try {
    return session_->database.get(id, rev).document;
  } catch (const Error& error) {
    if (error.reason() != "missing") throw;
    throw update_conflict();
  }

  const SessionPtr session_;
  std::mutex mutex_;
  Attachment attachment_;
  std::optional<ContentWriter> bytes_;
};

}  // namespace
}  // namespace coppice::mobile

using namespace coppice;
using namespace coppice::mobile;

coppice_reader* coppice_read_attachment(coppice_db* db, coppice_name id, const char* rev, coppice_name name,
                                        coppice_error** error) {
  return guarded(error, [&] {
    const auto session = session_of(db);
    const std::string_view wanted = name_argument(name, "name");
    const ReadResult found = session->database.get(name_argument(id, "id"), rev_argument(rev),
                                                   {.attachments = true, .only_attachment = wanted});
    for (const Attachment& attachment : found.document.attachments) {
      if (attachment.name == wanted)
        return add<coppice_reader>(std::make_shared<Reader>(session, attachment.content), db);
    }
    throw not_found("Document is missing attachment");
  });
}

bool coppice_read(coppice_reader* reader, void* buffer, size_t capacity, size_t* count,
                  coppice_error** error) {
  return guarded(error, [&] {
    require(buffer != nullptr, "buffer");
    require(count != nullptr, "count");
    if (capacity == 0) throw bad_request("The buffer has no room.");
    *count = find<Reader>(reader, "reader")->read(static_cast<char*>(buffer), capacity);
  });
}

coppice_writer* coppice_write_attachment(coppice_db* db, coppice_name name, const char* content_type,
                                         coppice_error** error) {
  return guarded(error, [&] {
    const auto session = session_of(db);
    Attachment attachment{.name = std::string(name_argument(name, "name"))};
    check_attachment_name(attachment.name);
    if (content_type != nullptr) attachment.content_type = content_type;
    return add<coppice_writer>(std::make_shared<Writer>(session, std::move(attachment)), db);
  });
}

bool coppice_write(coppice_writer* writer, const void* bytes, size_t size, coppice_error** error) {
  return guarded(error, [&] {
    require(bytes != nullptr || size == 0, "bytes");
    find<Writer>(writer, "writer")->write({static_cast<const char*>(bytes), size});
  });
}

char* coppice_attach(coppice_writer* writer, coppice_name id, const char* rev, coppice_error** error) {
  return guarded(error, [&] {
    const std::string_view name = name_argument(id, "id");
    return give_saved(name, find<Writer>(writer, "writer")->attach(name, rev_argument(rev)));
  });
}
