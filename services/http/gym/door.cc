#include "http/gym/door.h"

#include <spdlog/spdlog.h>

#include "base/clock.h"
#include "base/text.h"
#include "http/guard.h"
#include "http/gym/result.h"

namespace assay::http::gym {
namespace {

using coordinator::Caller;
using coordinator::Role;
using nlohmann::json;

constexpr size_t kMaxBodyBytes = size_t{8} << 20;
// Longer than Dr. Kernel's client keeps an idle connection, since it does not post again after a
// reset.
constexpr std::chrono::seconds kLongestIdle(60);
constexpr std::chrono::seconds kLongestWaitInLane(60);

HttpAnswer AsAnswer(const json& body, int status = 200) {
  return {status, body.dump(-1, ' ', /*ensure_ascii=*/false, json::error_handler_t::replace),
          "application/json"};
}

HttpAnswer GymRefusal(int status, const std::string& why) {
  if (status == 401)
    return AsAnswer({{"detail", "start the URL's path with a known token: /TOKEN/ROUTE"}}, status);
  if (status != 400 && status != 413) return AsAnswer({{"detail", why}}, status);
  HttpAnswer answer = AsAnswer({{"error", "ValidationError"},
                                {"message", why},
                                {"error_code", "VALIDATION_ERROR"},
                                {"task_id", nullptr},
                                {"timestamp", IsoTime(SystemTime())}},
                               400);
  answer.headers["X-Error-Code"] = "VALIDATION_ERROR";
  return answer;
}

HttpHandler Refusing(HttpHandler handler) {
  return [handler = std::move(handler)](const HttpRequest& request) {
    return AnswerOrRefusal([&] { return handler(request); }, GymRefusal);
  };
}

std::string AuthorizationIn(const HttpRequest& request) {
  const std::string token = Route(request.path).token;
  return token.empty() ? request.Header("authorization") : "Bearer " + token;
}

json ListResult(const std::string& id, double submitted_at, const json& results) {
  const auto completed = std::count_if(results.begin(), results.end(), [](const json& result) {
    return result["status"] == "completed";
  });
  return {{"batch_id", id},
          {"total_tasks", results.size()},
          {"completed_tasks", completed},
          {"failed_tasks", std::ssize(results) - completed},
          {"results", results},
          {"batch_status", "completed"},
          {"submitted_at", IsoTime(submitted_at)},
          {"completed_at", IsoTime(SystemTime())}};
}

class GymDoor {
 public:
  GymDoor(const coordinator::Inside& inside, v1::Policy policy)
      : inside_(inside),
        policy_(std::move(policy)),
        ledger_(inside),
        server_(inside.options.gym, {.handle = Refusing(std::bind_front(&GymDoor::Serve, this)),
                                     .standing_of = std::bind_front(&GymDoor::StandingOf, this),
                                     .refusal = GymRefusal,
                                     .tls_certificate = inside.options.tls_certificate,
                                     .tls_key = inside.options.tls_key,
                                     .max_body_bytes = kMaxBodyBytes,
                                     // They mostly wait for the disk, and then share a commit.
                                     .threads = 8,
                                     .longest_idle = kLongestIdle,
                                     .longest_wait = kLongestWaitInLane}) {
    spdlog::info("KernelGYM's routes on {}", UrlOf(inside.options, server_));
  }

 private:
  // A request that is held until its tasks have results.
  struct Held {
    std::vector<std::string> task_ids;
    std::function<json(const json& results)> answer;
    json results = json::array();
  };

  Standing StandingOf(const HttpRequest& request) const {
    return IsAdmitted(inside_, request, AuthorizationIn(request), Role::kRead)
               ? Standing::kAdmitted
               : Standing::kStranger;
  }

  // Asked at each step, so that a token which is withdrawn ends its waits.
  Caller CallerOf(const HttpRequest& request) const {
    RequireOwner(inside_.options, request);
    RequireLocalName(inside_.options, request);
    Caller caller = inside_.access.Identify(AuthorizationIn(request));
    caller.Require(Role::kRead);
    if (!request.OnlyReads()) caller.Require(Role::kSubmit);
    return caller;
  }

  HttpAnswer Serve(const HttpRequest& request) {
    const Caller caller = CallerOf(request);
    const Route route(request.path);
    if (route.name == "evaluate" && (route.argument.empty() || route.argument == "batch")) {
      if (request.method != "POST") return GymRefusal(405, "send it with POST");
      // A web page can make its reader's browser post any other type.
      if (!LowerCase(request.Header("content-type")).starts_with("application/json"))
        throw InputError("the Content-Type must be application/json");
      return {.with_body = Refusing(std::bind_front(&GymDoor::Evaluate, this))};
    }
    if (route.name == "tasks" && request.method == "DELETE") return Cancel(caller, route.argument);
    if (request.OnlyReads()) {
      if (route.name == "health") return AsAnswer(Health());
      if (route.name == "status") return AsAnswer(StatusOf(ledger_.Follow(caller, route.argument)));
      if (route.name == "results") {
        const Progress progress = ledger_.Follow(caller, route.argument);
        if (!progress.verdict) throw NotFound("the task has no result yet");
        return AsAnswer(ResultOf(progress));
      }
    }
    throw NotFound("there is no such route");
  }

  HttpAnswer Evaluate(const HttpRequest& request) try {
    const Caller caller = CallerOf(request);
    const Route route(request.path);
    const v1::Settings shared = SettingsFor(route, policy_);
    const auto held = std::make_shared<Held>();
    if (route.argument.empty()) {
      const Task task = ReadTask(request.body, shared);
      ledger_.Add(caller, task);
      // Polling outlasts a restart of the coordinator, and a held post does not.
      if (task.is_polled) return AsAnswer(ResultOf(ledger_.Follow(caller, task.pair.id())));
      *held = {{task.pair.id()}, [](const json& results) { return results.front(); }};
    } else {
      const TaskList list = ReadTaskList(request.body, shared);
      held->answer = std::bind_front(ListResult, list.id, SystemTime());
      for (const Task& task : list.tasks) {
        ledger_.Add(caller, task);
        held->task_ids.push_back(task.pair.id());
      }
    }
    return Hold(held, request);
  } catch (const InputError& error) {
    // Dr. Kernel's client drops the answer, and punishes the kernel.
    spdlog::warn("a KernelGYM request was refused: {}", Printable(error.what()));
    throw;
  }

  HttpAnswer Hold(const std::shared_ptr<Held>& held, const HttpRequest& request) {
    const Caller caller = CallerOf(request);
    while (held->results.size() < held->task_ids.size()) {
      const Progress progress = ledger_.Follow(caller, held->task_ids[held->results.size()]);
      if (!progress.verdict)
        return {.later = Refusing(std::bind_front(&GymDoor::Hold, this, held))};
      held->results.push_back(ResultOf(progress));
    }
    return AsAnswer(held->answer(held->results));
  }

  HttpAnswer Cancel(const Caller& caller, const std::string& task_id) {
    // The first look may queue the next try.
    if (ledger_.Follow(caller, task_id).verdict ||
        inside_.cancel(ledger_.Follow(caller, task_id).batch.batch_id()) == 0)
      throw NotFound("the task has finished");
    return AsAnswer({{"message", "the task was cancelled"}});
  }

  [[nodiscard]] json Health() const {
    const v1::GetStatusResponse status = inside_.status();
    return {{"status", "healthy"},
            {"timestamp", IsoTime(SystemTime())},
            {"gpu_status", {{"workers", status.workers_size()}}},
            {"queue_status", {{"pending", status.queued()}, {"processing", status.running()}}},
            {"active_tasks", status.running()},
            {"uptime", SystemTime() - started_at_}};
  }

  const coordinator::Inside inside_;
  const v1::Policy policy_;
  const double started_at_ = SystemTime();
  Ledger ledger_;
  HttpServer server_;
};

}  // namespace

coordinator::Running Open(const coordinator::Inside& inside, const v1::Policy& policy) {
  return inside.options.gym.empty() ? nullptr : std::make_shared<GymDoor>(inside, policy);
}

}  // namespace assay::http::gym
