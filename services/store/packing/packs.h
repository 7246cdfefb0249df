// Whole verdicts, compressed many at a time, so that what they have in common is stored once.
//
// A pack is a run of verdicts in the order of their rows, each as two varints, its row and its
// size, and its bytes. Call these only inside Database::Read or Write.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "store/database.h"

namespace assay::store {

// The serialised verdicts of a decompressed pack, by their rows.
std::map<int64_t, std::string_view> EntriesOf(std::string_view pack);

// Call it once these rows are packed. Now and then it merges the small packs of a slow fleet.
void MergePacksIfDue(Database& database, int64_t first, int64_t last);

// Rewrites the packs whose last rows are in this range, without the verdicts that were deleted.
void Repack(Database& database, int64_t first, int64_t last);

class PackWriter {
 public:
  using Store = std::function<void(int64_t last_row, const std::string& frame)>;
  explicit PackWriter(Store store) : store_(std::move(store)) {}

  // Rows must rise.
  void Add(int64_t row, std::string_view verdict);
  // Stores what is left.
  void Flush();

 private:
  Store store_;
  std::string pack_;
  int64_t last_row_ = 0;
};

PackWriter NewPacks(Database& database);

// It keeps the last pack open, so it must not outlive the read or write that made it.
class PackReader {
 public:
  explicit PackReader(Database& database) : database_(database) {}

  // A serialised v1::Verdict, which lasts until the next call.
  std::string_view VerdictAt(int64_t row);
  // The size of all the packs that it has opened.
  [[nodiscard]] int64_t bytes_read() const { return bytes_read_; }

 private:
  Database& database_;
  std::string pack_;
  std::map<int64_t, std::string_view> verdicts_;
  int64_t bytes_read_ = 0;
};

}  // namespace assay::store
