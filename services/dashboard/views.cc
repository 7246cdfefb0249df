#include "dashboard/views.h"

#include <charconv>

#include "dashboard/comparisons.h"
#include "dashboard/searches.h"
#include "dashboard/views/counts.h"
#include "dashboard/views/grid.h"
#include "dashboard/views/json.h"
#include "dashboard/views/run_view.h"
#include "metrics/labels.h"
#include "store/history.h"
#include "verdict/policy_text.h"

namespace assay::dashboard {
namespace {

// How long one answer may spend on a search or a comparison.
constexpr std::chrono::milliseconds kReadingTime(50);
constexpr int kRowsAPage = 50;
constexpr int kBatchesAPage = 12;
constexpr int kBatchesInTrend = 30;
constexpr int kBatchesOffered = 300;
constexpr int kRunsOffered = 1000;
constexpr int kBatchesAPartOfRun = 2000;
// So that a span of N hours has steps of N minutes.
constexpr int kThroughputSteps = 60;

std::string TextIn(const Parameters& parameters, const std::string& name) {
  const auto found = parameters.find(name);
  return found == parameters.end() ? "" : found->second;
}

int64_t CountIn(const Parameters& parameters, const std::string& name, int64_t usual,
                int64_t most = UINT32_MAX) {
  const std::string text = TextIn(parameters, name);
  if (text.empty()) return usual;
  int64_t number = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || stop != text.data() + text.size() || number < 0 || number > most)
    throw InputError('"' + name + "\" must be a whole number from 0");
  return number;
}

// Those with the label NAME=VALUE, or all if it is empty.
v1::ListBatchesRequest Listing(const std::string& label, int most) {
  v1::ListBatchesRequest request;
  request.set_limit(most);
  if (label.empty()) return request;
  const size_t mark = label.find('=');
  if (mark == std::string::npos) throw InputError("a label is NAME=VALUE");
  (*request.mutable_labels())[label.substr(0, mark)] = label.substr(mark + 1);
  return request;
}

store::TrainingRun RunIn(const Parameters& parameters) {
  return {TextIn(parameters, "run"), TextIn(parameters, "by") != "time"};
}

// web/data.js does the same for a saved report.
store::Filter FilterIn(const Parameters& parameters) {
  const std::string show = TextIn(parameters, "show");
  store::Filter filter{.text = TextIn(parameters, "q"),
                       .loose_accepted = show == "missed",
                       .check = TextIn(parameters, "check")};
  if (filter.loose_accepted) filter.outcome = v1::OUTCOME_FAIL;
  for (const v1::Outcome outcome : metrics::ValuesOf<v1::Outcome>()) {
    if (show == ShortName(outcome)) filter.outcome = outcome;
  }
  if (show.empty() || filter.outcome) return filter;
  throw InputError(R"("show" must be an outcome, or "missed")");
}

class Reader {
 public:
  Reader(const std::filesystem::path& database, StatusSource status)
      : path_(absolute(database)), status_(std::move(status)) {}

  Json View(const std::string& view, const Parameters& parameters, const Visitor& visitor) {
    const Deadline deadline = std::chrono::steady_clock::now() + kReadingTime;
    if (view == "overview") return Overview(parameters);
    if (view == "batch") return Batch(parameters, deadline);
    if (view == "kernel") return Kernel(parameters, visitor);
    if (view == "trend") return Trend(parameters);
    if (view == "runs") return Runs();
    if (view == "run") return PartOfRun(parameters);
    if (view == "run_kernels") return KernelsOfRun(parameters);
    if (view == "latest") return Latest(parameters);
    if (view == "choices") return Choices(parameters);
    if (view == "difference") return Difference(parameters, deadline);
    throw NotFound("there is no such view");
  }

 private:
  Json Overview(const Parameters& parameters) {
    const double now = SystemTime();
    const int64_t step = std::max<int64_t>(1, CountIn(parameters, "hours", 1));
    const int64_t end = (static_cast<int64_t>(now / 60) / step + 1) * step;
    v1::ListBatchesRequest request = Listing(TextIn(parameters, "label"), kBatchesAPage + 1);
    request.set_before_batch_id(TextIn(parameters, "before"));
    v1::ListBatchesResponse page = ListBatches(database_, request);
    const bool more = page.batches_size() > kBatchesAPage;
    if (more) page.mutable_batches()->RemoveLast();
    Json batches = Json::array();
    for (const v1::Batch& batch : page.batches()) batches.push_back(WithCounts(batch));
    return {{"status", JsonOf(status_())},
            {"batches", batches},
            {"more", more},
            {"last_minute", VerdictsSince(database_, now - 60)},
            {"throughput",
             {{"end", end * 60},
              {"step", step * 60},
              {"counts", VerdictsOverTime(database_, end, step, kThroughputSteps)}}}};
  }

  Json Batch(const Parameters& parameters, Deadline deadline) {
    const v1::Batch batch = FindBatch(database_, TextIn(parameters, "batch"));
    const int64_t offset = CountIn(parameters, "offset", 0);
    Json json{{"batch", WithCounts(batch)}, {"page_size", kRowsAPage}};
    json["grid_rows"] = batch.finished();
    searches_.Visit(batch, FilterIn(parameters), deadline, [&](store::Search& search) {
      json["read"] = search.seen();
      json["pending"] = search.seen() < batch.finished();
      json["grid"] = GridOf(batch, search, offset);
    });
    if (batch.finished() == batch.total()) return json;
    const v1::GetStatusResponse status = status_();
    for (const v1::BatchStatus& open : status.batches()) {
      if (open.batch_id() == batch.batch_id()) json["status"] = JsonOf(open);
    }
    return json;
  }

  Json Kernel(const Parameters& parameters, const Visitor& visitor) {
    Location location{.batch = TextIn(parameters, "batch"), .server = visitor.server};
    // A coordinator that was started only to show its database would never run the replay.
    if (visitor.is_on_this_machine && status_().workers().empty()) location.server.clear();
    if (location.server.empty()) location.database = path_;
    return KernelView(ReadKernel(database_, location.batch, TextIn(parameters, "id")), location);
  }

  // Newest first. A batch counts once it has ended in order, since failures tend to come first.
  Json Trend(const Parameters& parameters) {
    Json points = Json::array();
    const v1::ListBatchesResponse page =
        ListBatches(database_, Listing(TextIn(parameters, "label"), kBatchesInTrend));
    for (const v1::Batch& batch : page.batches()) {
      if (!batch.cancelled() && batch.finished() == batch.total())
        points.push_back(WithCounts(batch));
    }
    return {{"points", points}};
  }

  Json Runs() { return RunsView(ListRuns(database_, kRunsOffered)); }

  Json PartOfRun(const Parameters& parameters) {
    const int64_t after = CountIn(parameters, "after", 0);
    return RunPartView(ReadRunPart(database_, RunIn(parameters), after, kBatchesAPartOfRun));
  }

  Json KernelsOfRun(const Parameters& parameters) {
    const store::RunFilter filter{CountIn(parameters, "from", 0, INT64_MAX),
                                  CountIn(parameters, "to", 0, INT64_MAX),
                                  CountIn(parameters, "first", 0),
                                  CountIn(parameters, "last", INT64_MAX), TextIn(parameters, "of")};
    return RunKernelsView(ListRunKernels(database_, RunIn(parameters), filter,
                                         CountIn(parameters, "offset", 0), kRowsAPage));
  }

  Json Latest(const Parameters& parameters) {
    const v1::ListBatchesResponse page =
        ListBatches(database_, Listing(TextIn(parameters, "label"), 1));
    if (page.batches().empty()) throw NotFound("there is no such batch");
    return {{"batch_id", page.batches(0).batch_id()}};
  }

  // What the menus offer.
  Json Choices(const Parameters& parameters) {
    Json batches = Json::array();
    const v1::ListBatchesResponse page =
        ListBatches(database_, Listing(TextIn(parameters, "label"), kBatchesOffered));
    for (const v1::Batch& batch : page.batches()) batches.push_back(JsonOf(batch));
    return {{"batches", batches}};
  }

  Json Difference(const Parameters& parameters, Deadline deadline) {
    const v1::Batch before = FindBatch(database_, TextIn(parameters, "old"));
    const v1::Batch after = FindBatch(database_, TextIn(parameters, "new"));
    const Json batches = Json::array({WithCounts(before), WithCounts(after)});
    Json json = comparisons_.Between(before, after, TextIn(parameters, "by") == "rates", deadline)
                    .value_or(Json{{"pending", true}});
    json["batches"] = batches;
    return json;
  }

  // Its devices, policy and columns are those of the whole batch.
  Json GridOf(const v1::Batch& batch, store::Search& search, int64_t offset) {
    Grid grid;
    const v1::Verdict sample = search.Sample(database_).value_or(v1::Verdict());
    for (const v1::Check& check : sample.checks()) grid.AddColumn(check.id());
    for (const auto& [position, verdict] : search.Page(database_, offset, kRowsAPage))
      grid.Add(position, verdict);
    const store::Totals totals = TotalsOf(database_, batch.batch_id());
    for (const store::Totals::OfCheck& check : totals.checks) grid.AddColumn(check.id);
    Json json = grid.AsJson();
    json["matches"] = search.matches();
    json["devices"] = DevicesOf(database_, RowOf(database_, batch.batch_id()));
    json["policies"] = Json::array({DescribePolicy(batch.settings().policy())});
    return json;
  }

  Json WithCounts(const v1::Batch& batch) {
    Json json = JsonOf(batch);
    json["counts"] = Counts(TotalsOf(database_, batch.batch_id())).AsJson();
    return json;
  }

  const std::filesystem::path path_;
  const StatusSource status_;
  store::Database database_{path_, store::Database::ReadOnly()};
  Searches searches_{database_};
  Comparisons comparisons_{path_};
};

}  // namespace

Views OpenViews(const std::filesystem::path& database, StatusSource status) {
  const auto reader = std::make_shared<Reader>(database, std::move(status));
  return [reader](const std::string& view, const Parameters& parameters, const Visitor& visitor) {
    Json json = reader->View(view, parameters, visitor);
    json["reader"] = visitor.name;
    json["server"] = visitor.server;
    return Serialised(json);
  };
}

}  // namespace assay::dashboard
