#include "store/packing/packs.h"

#include <google/protobuf/io/coded_stream.h>

#include "base/files/compression.h"

namespace assay::store {
namespace {

// Larger packs are smaller for each verdict, but reading one verdict opens all of its pack.
constexpr int64_t kVerdictsMerged = 128;
constexpr size_t kBytesAPack = size_t{1} << 20;

void AppendEntry(std::string& pack, int64_t row, std::string_view verdict) {
  using google::protobuf::io::CodedOutputStream;
  std::array<uint8_t, 20> head{};
  uint8_t* size = CodedOutputStream::WriteVarint64ToArray(row, head.data());
  pack.append(head.data(), CodedOutputStream::WriteVarint64ToArray(verdict.size(), size));
  pack += verdict;
}

std::map<int64_t, std::string_view> EntriesOf(std::string_view pack) {
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(pack.data()),
                                                static_cast<int>(pack.size()));
  std::map<int64_t, std::string_view> entries;
  for (uint64_t row = 0; stream.ReadVarint64(&row);) {
    int size = 0;
    if (!stream.ReadVarintSizeAsInt(&size) || !stream.Skip(size))
      throw ServiceError("a pack of verdicts is damaged");
    entries.emplace(row, pack.substr(stream.CurrentPosition() - size, size));
  }
  return entries;
}

std::string PackThatHolds(Database& database, int64_t row) {
  Rows pack = database.Query("SELECT frame FROM packs WHERE last >= ? ORDER BY last LIMIT 1", row);
  return pack.Next() ? Decompressed(BytesIn(pack[0])) : "";
}

void InsertPack(Database& database, int64_t last_row, const std::string& frame) {
  database.Execute("INSERT INTO packs VALUES (?, ?)", last_row, Blob{frame});
}

}  // namespace

void PackVerdict(Database& database, int64_t row, const v1::Verdict& verdict) {
  std::string pack;
  AppendEntry(pack, row, verdict.SerializeAsString());
  InsertPack(database, row, Compressed(pack, Effort::kQuick));
  if (row % kVerdictsMerged == 0) Repack(database, row - kVerdictsMerged + 1, row);
}

void Repack(Database& database, int64_t first, int64_t last) {
  PackWriter writer(std::bind_front(InsertPack, std::ref(database)));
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
  AppendEntry(pack_, row, verdict);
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
