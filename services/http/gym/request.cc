#include "http/gym/request.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <spdlog/fmt/fmt.h>

#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/bounds.h"
#include "base/errors.h"
#include "base/network/http/message.h"

namespace assay::http::gym {
namespace {

using nlohmann::json;

constexpr auto kRouteNames =
    std::to_array<std::string_view>({"evaluate", "status", "results", "tasks", "health"});
// KernelGYM's limits. Lengths are in characters.
constexpr size_t kLongestId = 100;
constexpr size_t kShortestCode = 10;
constexpr size_t kLongestCode = 100'000;
constexpr size_t kMostTasksInList = 100;
// A value takes far more memory than its text.
constexpr int kMostJsonParts = 20'000;

// 0xD800 or 0xDC00 if the text starts with the escape of that half of a surrogate pair.
int SurrogateHalfAt(std::string_view text) {
  int unit = 0;
  if (text.size() >= 6 && text.starts_with("\\u"))
    std::from_chars(text.data() + 2, text.data() + 6, unit, 16);
  return unit & 0xFC00;
}

// Python writes a lone surrogate of a model's as an escape, which the parser would refuse.
void ReplaceLoneSurrogates(std::string& body) {
  for (size_t at = body.find('\\'); at != std::string::npos; at = body.find('\\', at + 2)) {
    const std::string_view rest = std::string_view(body).substr(at);
    const int half = SurrogateHalfAt(rest);
    if (half == 0xD800 && SurrogateHalfAt(rest.substr(6)) == 0xDC00) {
      at += 6;
    } else if (half == 0xD800 || half == 0xDC00) {
      body.replace(at, 6, "\\u003F");
    }
  }
}

json Parsed(std::string body) try {
  ReplaceLoneSurrogates(body);
  int parts = 0;
  return json::parse(body, [&parts](int, json::parse_event_t, const json&) {
    if (++parts > kMostJsonParts) throw InputError("the body has too many values");
    return true;
  });
} catch (const json::exception&) {
  throw InputError("the body is not JSON in UTF-8");
}

// An object's members, where null is the same as none.
class Fields {
 public:
  explicit Fields(const json& object) : object_(object) {
    if (!object.is_object()) throw InputError("a request is a JSON object");
  }

  [[nodiscard]] const json* Find(const char* name) const {
    const auto found = object_.find(name);
    return found == object_.end() || found->is_null() ? nullptr : &*found;
  }

  std::string Text(const char* name, const char* usual = nullptr) const {
    const json* value = Find(name);
    if (value == nullptr && usual != nullptr) return usual;
    if (value == nullptr || !value->is_string())
      throw InputError(fmt::format("{} must be a string", name));
    return value->get<std::string>();
  }

  // Its place among the words, of which the first is the default.
  int Choice(const char* name, const std::vector<std::string>& words) const {
    const auto found = std::ranges::find(words, Text(name, words.front().c_str()));
    if (found == words.end())
      throw InputError(fmt::format("{} must be {}", name, fmt::join(words, " or ")));
    return static_cast<int>(found - words.begin());
  }

  double Whole(const char* name, int least, int most, int usual) const {
    const json* value = Find(name);
    if (value == nullptr) return usual;
    const double number = value->is_number() ? value->get<double>() : NAN;
    if (number != std::floor(number) || number < least || number > most)
      throw InputError(fmt::format("{} must be an integer from {} to {}", name, least, most));
    return number;
  }

  bool Flag(const char* name, bool usual) const {
    const json* value = Find(name);
    if (value == nullptr) return usual;
    if (!value->is_boolean()) throw InputError(fmt::format("{} must be true or false", name));
    return value->get<bool>();
  }

 private:
  const json& object_;
};

size_t CharactersIn(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xC0) != 0x80; });
}

std::string IdIn(const Fields& fields, const char* name) {
  std::string id = fields.Text(name);
  if (id.empty() || CharactersIn(id) > kLongestId)
    throw InputError(fmt::format("{} must have 1 to {} characters", name, kLongestId));
  return id;
}

// With `fails_instead`, code of the wrong length becomes code that raises the complaint.
std::string CodeIn(const Fields& fields, const char* name, bool fails_instead) {
  std::string code = fields.Text(name);
  const std::string stripped(absl::StripAsciiWhitespace(code));
  if (CharactersIn(stripped) >= kShortestCode && CharactersIn(code) <= kLongestCode) return code;
  const std::string complaint =
      fmt::format("{} must have {} to {} characters", name, kShortestCode, kLongestCode);
  if (!fails_instead) throw InputError(complaint);
  return fmt::format("raise ValueError('{}')\n", complaint);
}

Task TaskIn(const json& object, const v1::Settings& shared) {
  const Fields fields(object);
  Task task{.settings = shared,
            .force_refresh = fields.Flag("force_refresh", false),
            // It is not in KernelGYM's schema, and only Dr. Kernel's client sends it.
            .is_polled = object.contains("detect_decoy_kernel")};
  task.pair.set_id(IdIn(fields, "task_id"));
  task.pair.set_reference(CodeIn(fields, "reference_code", /*fails_instead=*/false));
  // That client quotes a refused URL, token and all, in the model's next prompt.
  task.pair.set_candidate(CodeIn(fields, "kernel_code", /*fails_instead=*/task.is_polled));
  task.pair.set_entry_point(fields.Text("entry_point", ""));
  task.pair.set_task(fields.Text("uuid", ""));
  RequireWithinBounds(task.pair);

  // The audit chooses its own trials, and finds the language.
  fields.Whole("num_correct_trials", 1, 20, 5);
  fields.Whole("num_perf_trials", 1, 1000, 100);
  fields.Whole("num_warmup", 0, 100, 3);
  fields.Choice("backend", {"triton", "cuda"});
  // To ignore these would be to answer another question than was asked.
  fields.Choice("workflow", {"kernelbench"});
  fields.Choice("reference_backend", {"pytorch", ""});

  v1::Settings& settings = task.settings;
  settings.set_timeout_seconds(fields.Whole("timeout", 10, 3600, 300));
  settings.set_priority(
      std::array{0, -1, 1}.at(fields.Choice("priority", {"normal", "low", "high"})));
  settings.set_time(fields.Flag("run_performance", fields.Flag("measure_performance", true)));
  settings.set_fresh(task.force_refresh);
  std::string& run = (*settings.mutable_labels())["run"];
  if (run.empty()) run = "gym";
  if (fields.Flag("is_valid", false)) run += "/validation";
  return task;
}

}  // namespace

Route::Route(std::string_view path) {
  const std::vector<std::string> parts = absl::StrSplit(std::string(path), '/', absl::SkipEmpty());
  for (auto part = parts.begin(); part != parts.end(); ++part) {
    if (std::ranges::count(kRouteNames, *part) > 0) {
      if (parts.end() - part > 2) return;
      name = *part;
      if (++part != parts.end()) argument = PercentDecoded(*part);
      return;
    }
    if (const size_t sign = part->find('='); sign != std::string::npos) {
      labels[PercentDecoded(part->substr(0, sign))] = PercentDecoded(part->substr(sign + 1));
    } else if (token.empty()) {
      token = PercentDecoded(*part);
    } else {
      return;
    }
  }
}

v1::Settings SettingsFor(const Route& route, const v1::Policy& policy) try {
  // Settings with other bytes could be stored, but never read again.
  std::ignore = json(route.labels).dump();
  v1::Settings settings;
  *settings.mutable_policy() = policy;
  settings.mutable_labels()->insert(route.labels.begin(), route.labels.end());
  return settings;
} catch (const json::type_error&) {
  throw InputError("a label in the URL is not UTF-8");
}

Task ReadTask(std::string body, const v1::Settings& shared) {
  return TaskIn(Parsed(std::move(body)), shared);
}

TaskList ReadTaskList(std::string body, const v1::Settings& shared) {
  const json object = Parsed(std::move(body));
  const Fields fields(object);
  TaskList list{.id = IdIn(fields, "batch_id")};
  const json* tasks = fields.Find("tasks");
  if (tasks == nullptr || !tasks->is_array() || tasks->empty() || tasks->size() > kMostTasksInList)
    throw InputError(fmt::format("tasks must be a list of 1 to {}", kMostTasksInList));
  for (const json& task : *tasks) {
    list.tasks.push_back(Within(fmt::format("task {}", list.tasks.size() + 1),
                                [&] { return TaskIn(task, shared); }));
  }
  return list;
}

}  // namespace assay::http::gym
