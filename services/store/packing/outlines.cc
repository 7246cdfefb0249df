#include "store/packing/outlines.h"

#include "base/files/compression.h"
#include "verdict/rates/side.h"

namespace assay::store {
namespace {

// Merging holds up other writes, but few large frames are quicker to read from a cold disk.
constexpr int64_t kOutlinesMerged = 4096;
constexpr size_t kBytesAFrame = size_t{4} << 20;

std::string ListedPartOf(const v1::Verdict& verdict, const VerdictColumns& columns) {
  std::string failed_checks;
  for (const std::string& id : ChecksThatFoundFault(verdict)) AppendText(failed_checks, id);
  std::string part;
  AppendNumber(part, verdict.outcome());
  AppendNumber(part, verdict.loose_test() ? 1 : 0);
  AppendNumber(part, columns.decoy);
  AppendNumber(part, columns.reward ? 1 : 0);
  AppendText(part, failed_checks);
  AppendText(part, LowerCase(verdict.id() + '\n' + verdict.task() + '\n' + columns.reason));
  return part;
}

}  // namespace

Outline OutlineOf(const v1::Verdict& verdict, const VerdictColumns& columns) {
  return {ListedPartOf(verdict, columns), ComparedPartOf(verdict)};
}

void OutlineWriter::Add(int64_t row, int64_t position, const Outline& texts) {
  for (const OutlinePart part : {kListed, kCompared}) {
    AppendNumber(entries_.at(part), row);
    AppendNumber(entries_.at(part), position);
    AppendNumber(entries_.at(part), texts.at(part).size());
  }
  AddEntries(row, texts[kListed], texts[kCompared]);
}

void OutlineWriter::AddEntries(int64_t last_row, std::string_view listed,
                               std::string_view compared) {
  entries_[kListed] += listed;
  entries_[kCompared] += compared;
  last_row_ = last_row;
  if (entries_[kListed].size() + entries_[kCompared].size() > kBytesAFrame) Flush();
}

void OutlineWriter::Flush() {
  if (!entries_[kListed].empty()) store_(last_row_, std::exchange(entries_, {}));
}

OutlineWriter NewOutlinesOf(Database& database, int64_t batch) {
  return OutlineWriter([&database, batch](int64_t last_row, const Outline& entries) {
    database.Execute("INSERT INTO new_outlines VALUES (?, ?, ?, ?)", batch, last_row,
                     Blob{entries[kListed]}, Blob{entries[kCompared]});
  });
}

void MergeOutlinesIfDue(Database& database, int64_t batch, int64_t added) {
  if (!database
           .Query("SELECT 1 FROM batches WHERE id = ? AND (finished = total OR finished % ? < ?)",
                  batch, kOutlinesMerged, added)
           .Next())
    return;
  OutlineWriter writer([&](int64_t last_row, const Outline& entries) {
    for (const OutlinePart part : {kListed, kCompared}) {
      database.Execute("INSERT INTO outlines VALUES (?, ?, ?, ?)", batch, static_cast<int>(part),
                       last_row, Blob{Compressed(entries.at(part))});
    }
  });
  for (Rows rows = database.Query(
           "SELECT last, listed, compared FROM new_outlines WHERE batch = ? ORDER BY last", batch);
       rows.Next();)
    writer.AddEntries(rows[0].getInt64(), BytesIn(rows[1]), BytesIn(rows[2]));
  writer.Flush();
  database.Execute("DELETE FROM new_outlines WHERE batch = ?", batch);
}

std::string ReadOutlines(Database& database, int64_t batch, OutlinePart part, int64_t after_row) {
  // One statement, so that no merge can come between the two tables.
  Rows rows = database.Query(
      "SELECT 1, frame FROM outlines WHERE batch = ?1 AND part = ?2 AND last = "
      "(SELECT min(last) FROM outlines WHERE batch = ?1 AND part = ?2 AND last > ?3) UNION ALL "
      "SELECT 0, iif(?2, compared, listed) FROM "
      "(SELECT * FROM new_outlines WHERE batch = ?1 AND last > ?3 ORDER BY last LIMIT ?4)",
      batch, static_cast<int>(part), after_row, kOutlinesMerged);
  std::string entries;
  while (entries.size() < kBytesAFrame && rows.Next()) {
    if (rows[0].getInt() != 0) return Decompressed(BytesIn(rows[1]));
    entries += BytesIn(rows[1]);
  }
  return entries;
}

}  // namespace assay::store
