#include "database/merge/three_way.hpp"

#include <algorithm>
#include <charconv>
#include <deque>
#include <utility>

#include "database/merge/text.hpp"
#include "database/merge/values.hpp"
#include "support/encoding.hpp"
#include "support/json_writer.hpp"
#include "views/collation.hpp"
#include "views/reduce/decimal.hpp"

namespace coppice {
namespace {

/// Each clash repeats its path, so those inside a longer one are named once, by that.
constexpr size_t max_repeated_path_bytes = 512;

/// One field in the three revisions. It may be missing from any.
struct Sides {
  JsonView base;
  JsonView winner;
  JsonView loser;

  bool are_all(JsonType type) const {
    const auto fits = [&](JsonView value) {
      return !value.exists() || (value.type() == type && !is_unknown(value));
    };
    return fits(base) && fits(winner) && fits(loser);
  }
};

/// Where a field is. Its text is made only for a clash.
struct Place {
  const Place* outer = nullptr;
  JsonView key;
  /// Whether `key` is the value that names an element, rather than a member's name.
  bool is_element = false;
  size_t path_bytes = (outer ? outer->path_bytes : 0) + key.text().size();

  std::string text() const {
    const std::string start = outer ? outer->text() : "";
    return is_element ? concat(start, '[', key.text(), ']') : concat(start, outer ? "." : "", path_step(key));
  }
};

/// An array's elements under the canonical text of their keys.
class KeyedElements {
 public:
  /// As a set: each element is its own key, and repeats count once.
  explicit KeyedElements(JsonView array) {
    for (const JsonView element : array.elements()) add(element, element);
  }
  KeyedElements(JsonView array, const mango::FieldPath& key) {
    for (const JsonView element : array.elements()) {
      const JsonView name = key.find(element).value;
      is_sound = is_sound && element.is_object() && name.exists() && add(name, element);
    }
  }

  KeyedValues values;
  /// False if an element has no key, or shares one.
  bool is_sound = true;

 private:
  bool add(JsonView key, JsonView element) {
    return values.add(key.is_string() ? key.text() : keys_.emplace_back(canonical_text(key)), element);
  }

  std::deque<std::string> keys_;
};

/// Visits the winner's keys in their order, then those that only the loser has.
void for_each_key(const KeyedValues& base, const KeyedValues& winner, const KeyedValues& loser,
                  FunctionRef<void(std::string_view key, const Sides&)> visit) {
  size_t place = 0;
  for (const auto& [key, value] : winner.entries()) {
    visit(key, {base.find(key, place), value, loser.find(key, place)});
    ++place;
  }
  place = 0;
  for (const auto& [key, value] : loser.entries()) {
    if (!winner.find(key, place++).exists()) visit(key, {base.find(key), {}, value});
  }
}

Decimal count_of(JsonView value) { return value.exists() ? Decimal(value) : Decimal(); }

bool is_less(JsonView one, JsonView other) {
  return one.is_number() && other.is_number() ? Decimal(one) < Decimal(other) : collate(one, other) < 0;
}

/// Appends merged values to a text. A value that is missing from the result appends nothing.
class ValueMerger {
 public:
  /// With `unknowns`, clashes become unknown values, which it counts.
  ValueMerger(const MergeRule& rule, uint64_t* unknowns) : rule_(rule), unknowns_(unknowns) {}

  Contents merge(const Contents& base, const Contents& winner, const Contents& loser) {
    const auto sides = [&](const std::string Contents::* part) {
      return Sides{JsonView::trusted(base.*part), JsonView::trusted(winner.*part),
                   JsonView::trusted(loser.*part)};
    };
    Contents merged;
    out_.reserve(std::max(winner.body.size(), loser.body.size()));
    merge_value(sides(&Contents::body), rule_.fields, nullptr);
    merged.body = std::exchange(out_, {});
    const Place attachments{.key = JsonView::trusted(R"("_attachments")")};
    merge_value(sides(&Contents::attachments), FieldRule(), &attachments);
    merged.attachments = std::move(out_);
    return merged;
  }

  std::vector<std::string> take_clashes() { return std::move(clashes_); }

 private:
  void merge_value(const Sides& sides, const FieldRule& field, const Place* place) {
    const auto& [base, winner, loser] = sides;
    const bool goes_inside = field.policy == Policy::none && winner.is_object() && loser.is_object();
    // Comparing whole objects at every level would cost the square of their depth.
    const auto same = [&](JsonView one, JsonView other) {
      return goes_inside ? one.text() == other.text() : same_value(one, other);
    };
    if (same(loser, base)) {
      out_ += winner.text();
    } else if (same(winner, base)) {
      out_ += loser.text();
    } else if (!field.counts && same(winner, loser)) {
      out_ += winner.text();
    } else if (goes_inside) {
      merge_objects(sides, field, place);
    } else if (!apply_policy(sides, field, place)) {
      // Two equal changes to a counter are two changes, unless they leave nothing to count.
      const bool holds_counts = field.policy == Policy::counter
                                    ? winner.is_number()
                                    : field.policy == Policy::by_key && winner.is_array();
      if (field.counts && !holds_counts && same(winner, loser)) {
        out_ += winner.text();
      } else {
        clash(sides, place);
      }
    }
  }

  /// False, having appended nothing, if the policy does not fit the values.
  bool apply_policy(const Sides& sides, const FieldRule& field, const Place* place) {
    if (!sides.winner.exists() && !sides.loser.exists()) return true;
    switch (field.policy) {
      case Policy::none:
        return false;
      case Policy::counter:
        return add_differences(sides);
      case Policy::set:
        return merge_sets(sides);
      case Policy::text:
        return merge_texts(sides);
      case Policy::max:
      case Policy::min:
        return pick_extreme(sides, field.policy);
      case Policy::winner:
        out_ += sides.winner.text();
        return true;
      case Policy::by_key:
        return merge_elements(sides, field, place);
    }
    return false;
  }

  void clash(const Sides& sides, const Place* place) {
    if (!rule_.winner_takes_clashes && unknowns_) {
      out_ += unknown_value(++*unknowns_);
      return;
    }
    out_ += sides.winner.text();
    if (rule_.winner_takes_clashes || clashes_.size() >= max_reported_clashes) return;
    while (place->outer && place->outer->path_bytes > max_repeated_path_bytes) place = place->outer;
    const char* const key = place->key.text().data();
    if (std::exchange(last_clash_key_, key) != key) clashes_.push_back(place->text());
  }

  /// Appends `label` and what `append_value` does as one more item, or nothing if that is missing.
  void add_item(std::string_view label, FunctionRef<void()> append_value) {
    const size_t start = out_.size();
    if (out_.back() != '{' && out_.back() != '[') out_ += ',';
    if (!label.empty()) out_.append(label).append(1, ':');
    const size_t value_start = out_.size();
    append_value();
    if (out_.size() == value_start) out_.resize(start);
  }

  void merge_objects(const Sides& sides, const FieldRule& field, const Place* place) {
    out_ += '{';
    for_each_key(KeyedValues(sides.base), KeyedValues(sides.winner), KeyedValues(sides.loser),
                 [&](std::string_view key, Sides member) {
                   if (is_unknown(sides.base)) member.base = sides.base;
                   const Place inside{place, JsonView::trusted(key)};
                   add_item(key, [&] { merge_value(member, field.find(key), &inside); });
                 });
    out_ += '}';
  }

  bool merge_elements(const Sides& sides, const FieldRule& field, const Place* place) {
    if (!sides.are_all(JsonType::array)) return false;
    const KeyedElements base(sides.base, field.key);
    const KeyedElements winner(sides.winner, field.key);
    const KeyedElements loser(sides.loser, field.key);
    if (!base.is_sound || !winner.is_sound || !loser.is_sound) return false;
    out_ += '[';
    for_each_key(base.values, winner.values, loser.values,
                 [&](std::string_view /*key*/, const Sides& element) {
                   const JsonView present = element.winner.exists() ? element.winner : element.loser;
                   const Place inside{place, field.key.find(present).value, true};
                   add_item({}, [&] {
                     if (element.winner.exists() && element.loser.exists())
                       return merge_objects(element, field, &inside);
                     if (!element.base.exists()) {
                       out_ += present.text();
                     } else if (!same_value(element.base, present)) {
                       clash(element, &inside);
                     }
                   });
                 });
    out_ += ']';
    return true;
  }

  bool merge_sets(const Sides& sides) {
    if (!sides.are_all(JsonType::array)) return false;
    const KeyedElements base(sides.base);
    const KeyedElements winner(sides.winner);
    const KeyedElements loser(sides.loser);
    out_ += '[';
    for_each_key(
        base.values, winner.values, loser.values, [&](std::string_view /*key*/, const Sides& element) {
          if (element.base.exists() && !(element.winner.exists() && element.loser.exists())) return;
          add_item({}, [&] { out_ += (element.winner.exists() ? element.winner : element.loser).text(); });
        });
    out_ += ']';
    return true;
  }

  bool add_differences(const Sides& sides) {
    if (!sides.are_all(JsonType::number)) return false;
    Decimal total = count_of(sides.base) * Decimal(JsonView::trusted("-1"));
    total += count_of(sides.winner);
    total += count_of(sides.loser);
    std::string text;
    total.append_to(text);
    // CouchDB refuses a number past the range of a double.
    double nearest = 0;
    if (std::from_chars(text.data(), text.data() + text.size(), nearest).ec != std::errc()) return false;
    out_ += text;
    return true;
  }

  bool merge_texts(const Sides& sides) {
    if (!sides.are_all(JsonType::string) || !sides.winner.exists() || !sides.loser.exists()) return false;
    const auto merged = merge_lines(sides.base.string(), sides.winner.string(), sides.loser.string());
    if (merged) append_json_string(out_, *merged);
    return merged.has_value();
  }

  bool pick_extreme(const Sides& sides, Policy policy) {
    const auto& [base, winner, loser] = sides;
    if (is_unknown(winner)) return false;
    const bool loser_is_beyond = policy == Policy::max ? is_less(winner, loser) : is_less(loser, winner);
    out_ += (!winner.exists() || (loser.exists() && loser_is_beyond) ? loser : winner).text();
    return true;
  }

  const MergeRule& rule_;
  uint64_t* unknowns_;
  std::string out_;
  std::vector<std::string> clashes_;
  /// Where its key lies in the text, which tells one place from another.
  const char* last_clash_key_ = nullptr;
};

std::string fingerprint(const Attachment& attachment) {
  return to_hex(attachment.blob) + ' ' + attachment.content_type;
}

}  // namespace

Contents Contents::of(const Document& document) {
  if (document.deleted) return {};
  Contents contents{.body = document.body, .attachments = {}};
  JsonWriter writer(contents.attachments);
  writer.begin_object();
  for (const Attachment& attachment : document.attachments)
    writer.field(attachment.name, fingerprint(attachment));
  writer.end_object();
  return contents;
}

ThreeWayMerge::Result ThreeWayMerge::merge(const Contents& base, const Contents& winner,
                                           const Contents& loser) {
  ValueMerger merger(rule_, nullptr);
  Contents contents = merger.merge(base, winner, loser);
  return {std::move(contents), merger.take_clashes()};
}

Contents ThreeWayMerge::merge_bases(const Contents& base, const Contents& winner, const Contents& loser) {
  return ValueMerger(rule_, &unknowns_).merge(base, winner, loser);
}

std::vector<Attachment> merged_attachments(const Contents& merged, const Document& winner,
                                           const Document& loser) {
  const KeyedValues wanted(JsonView::trusted(merged.attachments));
  const auto is_wanted = [&](const Attachment& attachment) {
    return wanted.find(to_json(attachment.name).text()).text() == to_json(fingerprint(attachment)).text();
  };
  std::vector<Attachment> attachments;
  std::copy_if(winner.attachments.begin(), winner.attachments.end(), std::back_inserter(attachments),
               is_wanted);
  for (const Attachment& attachment : loser.attachments) {
    if (is_wanted(attachment)) attachments.emplace_back(attachment).revpos.reset();
  }
  // Of two with one name, the winner's comes first and stays.
  std::stable_sort(attachments.begin(), attachments.end(),
                   [](const Attachment& one, const Attachment& other) { return one.name < other.name; });
  const auto same_name = [](const Attachment& one, const Attachment& other) {
    return one.name == other.name;
  };
  attachments.erase(std::unique(attachments.begin(), attachments.end(), same_name), attachments.end());
  return attachments;
}

}  // namespace coppice
