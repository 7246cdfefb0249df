// Gives each distinct text a number, and keeps what it means.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>
#include <string_view>
#include <vector>

namespace assay {

// Stands for a text within one process. Its 128 bits are compared without a visit to the heap.
struct Fingerprint {
  Fingerprint() = default;
  explicit Fingerprint(std::string_view text)
      : one(absl::Hash<std::string_view>()(text)), other(std::hash<std::string_view>()(text)) {}
  bool operator==(const Fingerprint&) const = default;

  struct Hash {
    size_t operator()(const Fingerprint& print) const { return print.one; }
  };

  size_t one = 0;
  size_t other = 0;
};

template <typename Value>
using ByFingerprint = absl::flat_hash_map<Fingerprint, Value, Fingerprint::Hash>;

template <typename Meaning>
class Numbered {
 public:
  // From 0, in the order in which they are first seen. Only then is `read` called.
  template <typename Read>
  int32_t NumberOf(std::string_view text, const Read& read) {
    if (last_number_ >= 0 && text == last_text_) return last_number_;
    const auto [entry, is_new] = numbers_.try_emplace(Fingerprint(text), meanings_.size());
    if (is_new) meanings_.push_back(read(text));
    last_text_ = text;
    return last_number_ = entry->second;
  }

  const Meaning& operator[](int32_t number) const { return meanings_[number]; }
  [[nodiscard]] const std::vector<Meaning>& all() const { return meanings_; }

 private:
  ByFingerprint<int32_t> numbers_;
  std::vector<Meaning> meanings_;
  // Most often the next is the same.
  std::string last_text_;
  int32_t last_number_ = -1;
};

}  // namespace assay
