// What searches and comparisons need of each verdict, kept by batch and compressed thousands at a
// time. A million are read in a fraction of a second, which neither rows nor packs allow.
//
// A part is a run of entries in the order of their rows. Each has the Fields row, position and
// text.
#pragma once

#include <array>
#include <cstring>
#include <functional>

#include "store/database.h"
#include "store/packing/columns.h"
#include "verdict/rates/fields.h"

namespace assay::store {

// An entry's text is a Listing, or what ComparedPartOf gives.
enum OutlinePart { kListed, kCompared };
// Something for each part.
using Outline = std::array<std::string, 2>;

// Its entries' texts.
Outline OutlineOf(const v1::Verdict& verdict, const VerdictColumns& columns);

struct Listing {
  explicit Listing(Fields fields)
      : outcome(static_cast<v1::Outcome>(fields.Number())),
        loose_accepted(fields.Number() != 0),
        decoy(fields.Number() != 0),
        rewarded(fields.Number() != 0),
        failed_checks(fields.Text()),
        searchable(fields.Text()) {}

  [[nodiscard]] bool Failed(std::string_view check) const {
    for (Fields ids(failed_checks); !ids.empty();) {
      if (ids.Text() == check) return true;
    }
    return false;
  }
  [[nodiscard]] bool Mentions(std::string_view text) const {
    return memmem(searchable.data(), searchable.size(), text.data(), text.size()) != nullptr;
  }

  v1::Outcome outcome;
  bool loose_accepted;
  bool decoy;
  bool rewarded;
  // The ids of those whose status is fail, as Fields.
  std::string_view failed_checks;
  // The id, the task and the listed reason, a line each and in lower case.
  std::string_view searchable;
};

// Of one batch.
class OutlineWriter {
 public:
  using Store = std::function<void(int64_t last_row, const Outline& entries)>;
  explicit OutlineWriter(Store store) : store_(std::move(store)) {}

  // Rows must rise.
  void Add(int64_t row, int64_t position, const Outline& texts);
  void AddEntries(int64_t last_row, std::string_view listed, std::string_view compared);
  // Stores what is left.
  void Flush();

 private:
  Store store_;
  Outline entries_;
  int64_t last_row_ = 0;
};

// Both only inside Database::Write. The second must follow the first, once the batch counts the
// `added` verdicts as finished.
OutlineWriter NewOutlinesOf(Database& database, int64_t batch);
void MergeOutlinesIfDue(Database& database, int64_t batch, int64_t added);

// The next few entries after that row, perhaps with some before it. Empty if there are none so far.
std::string ReadOutlines(Database& database, int64_t batch, OutlinePart part, int64_t after_row);

// Shows `take` the row, position and text of each of the next few, and moves `cursor` past them.
// False if there are none so far. Call it only inside Database::Read.
template <typename Take>
bool VisitOutlines(Database& database, int64_t batch, OutlinePart part, int64_t& cursor,
                   const Take& take) {
  const std::string entries = ReadOutlines(database, batch, part, cursor);
  for (Fields fields(entries); !fields.empty();) {
    const int64_t row = fields.Number();
    const int64_t position = fields.Number();
    const std::string_view text = fields.Text();
    if (row <= cursor) continue;
    cursor = row;
    take(row, position, text);
  }
  return !entries.empty();
}

}  // namespace assay::store
