#pragma once

#include "replicator/protocol/messages.hpp"

// What both ends of a transfer must agree on. But for the first two, the parcel must have a cargo.
namespace coppice::replication {

/// Makes claims of the attachments that have content, each of which must name its blob.
Parcel as_offer(Parcel parcel);
/// Whether a peer's word can be acted on: it names some of the parcel's claims or contents, in order, and no
/// more bytes than they have.
bool fits(const Cargo& cargo, const Parcel& parcel);

uint64_t cargo_bytes(const Parcel& parcel);
/// Whether the parcel has the content of all its cargo.
bool is_loaded(const Parcel& parcel);
/// The same text for the same bytes of the same document, so a transfer outlasts an edit of its body.
std::string transfer_id(const Parcel& parcel);
/// Gives each attachment of the cargo its part of `bytes`, and then does as fill_repeats.
void unload(Parcel& parcel, const ContentPtr& bytes);
/// Gives the cargo's content to the other attachments that claim the same.
void fill_repeats(Parcel& parcel);

}  // namespace coppice::replication
