#include "gpu_worker/judge/daemon_link.h"

#include "gpu_worker/wire/message_json.h"

namespace assay::verify {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CallTime, rounds, calls_a_round)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Overhead, calls, seconds, spread)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Baseline, reference, overheads)

}  // namespace assay::verify

namespace assay::runner {

using wire::Json;

namespace {

// The daemon must have heard of slow calls before its budget runs out in the middle of a check.
constexpr double kSlowCallSeconds = 0.5;
// The daemon takes only so much evidence, and a candidate chooses the texts in its findings.
constexpr size_t kMostCheckBytes = size_t{256} << 10;

// Keeps the first of the findings that every policy weighs alike.
verify::Check Abridged(verify::Check check) {
  const auto sort_of = [](const verify::Finding& finding) {
    const verify::ProbeRecord& probe = finding.probe;
    return std::tuple(finding.severity, finding.kind, finding.rounding,
                      probe.own_shape && probe.own_dtype && probe.own_layout && probe.finite);
  };
  std::set<decltype(sort_of({}))> seen;
  std::erase_if(check.findings, [&](const verify::Finding& finding) {
    return !seen.insert(sort_of(finding)).second;
  });
  return check;
}

}  // namespace

void DaemonLink::Tell(const char* event, Json details) {
  details["event"] = event;
  channel_.Send(details);
}

Json DaemonLink::Stages() const {
  const double rest = wire::SecondsSince(ready_at_) - restart_seconds_ - compile_seconds_ -
                      reference_seconds_ - candidate_seconds_;
  return {{"compile", compile_seconds_},
          {"reference", reference_seconds_},
          {"candidate", candidate_seconds_},
          {"probes", std::max(0.0, rest)}};
}

void DaemonLink::AddEvidence(const char* field, const Json& value) {
  Tell(wire::kEvidence, {{"verdict", {{field, value}, {"stages", Stages()}}}});
}

void DaemonLink::SayReady() {
  ready_at_ = wire::Clock::now();
  restarted_at_.reset();
  Tell(wire::kReady);
}

void DaemonLink::SayDone() {
  AddEvidence("notes", Json::array());
  Tell(wire::kDone);
}

Json DaemonLink::Ask(const char* event, Json details) {
  Tell(event, std::move(details));
  return channel_.Receive().body;
}

wire::Standing DaemonLink::AskStanding() { return Ask(wire::kAskStanding); }

void DaemonLink::Reserve(int64_t bytes) {
  if (bytes <= reserved_bytes_) return;
  if (!Ask(wire::kReserve, {{"bytes", bytes}}).at("granted"))
    throw std::runtime_error("the task needs more memory than other jobs leave");
  reserved_bytes_ = bytes;
}

std::optional<verify::Baseline> DaemonLink::RecallBaseline() {
  const Json kept = Ask(wire::kShareBaseline).at("baseline");
  return kept.is_null() ? std::nullopt : std::optional(kept.get<verify::Baseline>());
}

void DaemonLink::Remember(const verify::Baseline& baseline) {
  Ask(wire::kShareBaseline, {{"baseline", baseline}});
}

void DaemonLink::PauseOthers(bool to_measure) {
  Ask(wire::kPauseOthers, {{"to_measure", to_measure}});
}

bool DaemonLink::ResumeOthers(bool in_vain) {
  return Ask(wire::kResumeOthers, {{"in_vain", in_vain}}).at("held");
}

void DaemonLink::OnTaskRunning(const std::string& probe) {
  if (probe.empty()) reference_seconds_ += wire::SecondsSince(task_started_at_);
  task_started_at_ = wire::Clock::now();
  Tell(wire::kTaskRunning, {{"probe", probe}});
}

void DaemonLink::OnContract(const verify::Report& report) {
  Tell(wire::kEvidence,
       {{"verdict", {{"contract", wire::ToJson(report.contract)}, {"inferred", report.inferred}}}});
}

void DaemonLink::OnWorkloads(const std::vector<verify::Workload>& so_far) {
  AddEvidence("workloads", wire::ToJson(so_far));
}

void DaemonLink::OnLooseTest(bool accepted) { AddEvidence("loose_test", accepted); }

void DaemonLink::OnCheck(const verify::Check& check) {
  Json told = wire::ToJson(check);
  if (told.dump(-1, ' ', false, Json::error_handler_t::replace).size() > kMostCheckBytes) {
    told = wire::ToJson(Abridged(check));
    OnNote(check.id + " found too much to list, so only the first finding of each sort is kept");
  }
  AddEvidence("checks", Json::array({told}));
  if (may_be_stopped_ && Ask(wire::kAskIfToStop).at("stop")) throw ToldToStop{};
}

bool DaemonLink::IsEnough(const verify::Check& latest) {
  const Json checks = Json::array({wire::ToJson(Abridged(latest))});
  return Ask(wire::kAskIfEnough, {{"verdict", {{"checks", checks}}}}).at("enough");
}

void DaemonLink::OnNote(const std::string& note) { AddEvidence("notes", Json::array({note})); }

wire::Descriptor DaemonLink::Start(wire::CandidateMode mode) {
  restarted_at_ = wire::Clock::now();
  Tell(wire::kStartCandidate, {{"mode", mode}});
  return std::move(channel_.Receive().descriptors.at(0));
}

sandbox::Ending DaemonLink::End(double grace_seconds) {
  return Ask(wire::kEndCandidate, {{"grace_seconds", grace_seconds}});
}

void DaemonLink::OnAnswered(double seconds, double compile_seconds) {
  if (const auto restarted = std::exchange(restarted_at_, std::nullopt))
    restart_seconds_ += wire::SecondsSince(*restarted) - seconds;
  compile_seconds_ += compile_seconds;
  candidate_seconds_ += seconds - compile_seconds;
  if (seconds > kSlowCallSeconds) AddEvidence("notes", Json::array());
}

void DaemonLink::OnLoaded(const std::string& note) {
  if (!note.empty()) OnNote(note);
}

}  // namespace assay::runner
