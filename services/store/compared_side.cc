#include "store/compared_side.h"

#include <algorithm>

#include "base/text.h"
#include "store/batches.h"
#include "store/packing/outlines.h"
#include "store/packing/packs.h"

namespace assay::store {

Side ReadSide(const std::filesystem::path& file, const v1::Batch& batch,
              const SideOptions& options) {
  const auto database = std::make_shared<Database>(file, Database::ReadOnly());
  const auto require_going = [stop = options.stop] {
    if (stop.stop_requested()) throw ServiceError("stopped while comparing");
  };
  Side side{.origin = "batch " + batch.batch_id(),
            .labels = {batch.settings().labels().begin(), batch.settings().labels().end()},
            .fail_fast = batch.settings().fail_fast(),
            .for_rates = options.for_rates};
  side.kernels.resize(batch.total());
  std::vector<int64_t> rows(batch.total());
  const auto take = [&](int64_t row, int64_t position, std::string_view part) {
    rows.at(position) = row;
    side.AddComparedPart(position, part);
  };
  const int64_t batch_row = RowOf(*database, batch.batch_id());
  database->Read([&] {
    for (int64_t cursor = 0; VisitOutlines(*database, batch_row, kCompared, cursor, take);)
      require_going();
  });
  if (side.size < batch.total()) throw NotFound(side.origin + " has been pruned");

  side.fetch_for_listing = [=, rows = std::move(rows)](Side& own, std::vector<int64_t> positions) {
    // By row, so that each pack is opened once.
    std::ranges::sort(positions, {}, [&](int64_t position) { return rows[position]; });
    RowOf(*database, batch.batch_id());  // It may have been pruned since.
    database->Read([&] {
      PackReader packs(*database);
      for (const int64_t position : positions) {
        require_going();
        auto whole = MessageFrom<v1::Verdict>(packs.VerdictAt(rows[position]));
        if (!whole.has_policy()) *whole.mutable_policy() = batch.settings().policy();
        if (const auto width = options.reason_width)
          whole.set_reason(Clipped(ReasonOf(whole), *width));
        own.KeepForListing(position, whole);
      }
    });
  };
  return side;
}

}  // namespace assay::store
