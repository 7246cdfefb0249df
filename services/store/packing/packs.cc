#include "store/packing/packs.h"

#include "base/files/compression.h"
#include "verdict/rates/fields.h"

namespace assay::store {
namespace {

// Larger packs are smaller for each verdict, but reading one verdict opens all of its pack.
constexpr int64_t kVerdictsMerged = 128;
// So few packs are left as they are, since compressing them again would save little.
constexpr int64_t kFewPacks = 4;
constexpr size_t kBytesAPack = size_t{1} << 20;

std::string PackThatHolds(Database& database, int64_t row) {
  Rows pack = database.Query("SELECT frame FROM packs WHERE last >= ? ORDER BY last LIMIT 1", row);
  return pack.Next() ? Decompressed(BytesIn(pack[0])) : "";
}

}  // namespace

std::map<int64_t, std::string_view> EntriesOf(std::string_view pack) {
  std::map<int64_t, std::string_view> entries;
  for (Fields fields(pack); !fields.empty();) {
    const int64_t row = fields.Number();
    entries.emplace(row, fields.Text());
  }
  return entries;
}

PackWriter NewPacks(Database& database) {
  return PackWriter([&database](int64_t last_row, const std::string& frame) {
    database.Execute("INSERT INTO packs VALUES (?, ?)", last_row, Blob{frame});
  });
}

void MergePacksIfDue(Database& database, int64_t first, int64_t last) {
  const int64_t start = (first - 1) / kVerdictsMerged * kVerdictsMerged + 1;
  const int64_t end = start + kVerdictsMerged - 1;
  if (end <= last &&
      database.Numbers("SELECT count(*) FROM packs WHERE last BETWEEN ? AND ?", start, end).at(0) >
          kFewPacks)
    Repack(database, start, end);
}

void Repack(Database& database, int64_t first, int64_t last) {
  PackWriter writer = NewPacks(database);
  for (const int64_t key : database.Numbers(
           "SELECT last FROM packs WHERE last BETWEEN ? AND ? ORDER BY last", first, last)) {
    const std::string pack = PackThatHolds(database, key);
    database.Execute("DELETE FROM packs WHERE last = ?", key);
    for (const auto& [row, verdict] : EntriesOf(pack)) {
      if (database.Query("SELECT 1 FROM verdicts WHERE id = ?", row).Next())
        writer.Add(row, verdict);
    }
  }
  writer.Flush();
}

void PackWriter::Add(int64_t row, std::string_view verdict) {
  if (pack_.size() + verdict.size() > kBytesAPack) Flush();
  AppendNumber(pack_, row);
  AppendText(pack_, verdict);
  last_row_ = row;
}

void PackWriter::Flush() {
  if (!pack_.empty()) store_(last_row_, Compressed(pack_));
  pack_.clear();
}

std::string_view PackReader::VerdictAt(int64_t row) {
  if (!verdicts_.contains(row)) {
    verdicts_.clear();
    pack_ = PackThatHolds(database_, row);
    bytes_read_ += std::ssize(pack_);
    verdicts_ = EntriesOf(pack_);
  }
  const auto found = verdicts_.find(row);
  if (found == verdicts_.end()) throw ServiceError("a verdict is not in its pack");
  return found->second;
}

}  // namespace assay::store
