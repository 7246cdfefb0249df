#include "coordinator/rpc/report_calls.h"

#include <grpcpp/alarm.h>

#include "coordinator/rpc/asking.h"

namespace assay::coordinator {
namespace {

constexpr size_t kMaxVerdictBytes = kMaxMessageBytes / 4 * 3;
constexpr size_t kArenaBlockBytes = size_t{32} << 10;
// Of the reports that wait for a stalled disk, whose workers send them again and again.
constexpr size_t kMostBytesHeld = size_t{64} << 20;
// More would only wait for the one that writes.
constexpr unsigned kMostThreads = 4;

google::protobuf::ArenaOptions LargeBlocks() {
  google::protobuf::ArenaOptions sizes;
  sizes.start_block_size = sizes.max_block_size = kArenaBlockBytes;
  return sizes;
}

}  // namespace

// At any time it waits for one event, whose tag it is. It deletes itself after the last.
class ReportCalls::Call {
 public:
  explicit Call(ReportCalls& owner) : owner_(owner), backend_(owner.backend_) {
    ++owner_.calls_;
    owner_.service_.RequestReport(&context_, &bytes_, &responder_, owner_.events_.get(),
                                  owner_.events_.get(), this);
  }

  void GoOn(bool ok) { (this->*next_)(ok); }

 private:
  void Arrived(bool ok) {
    if (!ok) return End(ok);
    new Call(owner_);
    const grpc::Status status = backend_.ServeAs(Role::kWork, context_, [this] { Read(); });
    if (!status.ok()) return Refuse(status);
    next_ = &Call::Written;
    owner_.recorder_.Add(*report_, [this] {
      alarm_.Set(owner_.events_.get(), gpr_inf_past(GPR_CLOCK_MONOTONIC), this);
    });
  }

  void Read() {
    bytes_held_ = bytes_.Length() + kArenaBlockBytes;
    if (owner_.bytes_held_.fetch_add(bytes_held_) + bytes_held_ > kMostBytesHeld)
      throw Unavailable("too many reports wait for the disk; send it again later");
    // In an arena, since a verdict has hundreds of parts.
    auto& request = *google::protobuf::Arena::CreateMessage<v1::ReportRequest>(&arena_);
    const bool may_be_too_large = bytes_.Length() > kMaxVerdictBytes / 2;
    if (!grpc::SerializationTraits<v1::ReportRequest>::Deserialize(&bytes_, &request).ok())
      throw InputError("the report cannot be read");
    if (request.verdict().checks().empty() && !request.verdict().has_halt())
      throw InputError("the verdict has neither checks nor a halt");
    // What the coordinator adds must fit in the message that serves it, too.
    if (may_be_too_large && request.verdict().ByteSizeLong() > kMaxVerdictBytes)
      throw InputError(fmt::format("a verdict may have at most {} MiB", kMaxVerdictBytes >> 20));
    RequirePlausible(request.abilities());
    if (request.has_next()) ask_.emplace(Hear(backend_, request.next()));
    report_.emplace(Queue::Reporting{request.lease(), *request.mutable_verdict(),
                                     request.abilities(), ask_ ? &*ask_ : nullptr});
    backend_.queue.Prepare(*report_);
  }

  void Written(bool /*ok*/) {
    grpc::ByteBuffer answer;
    const grpc::Status status = Serve([&] {
      if (!backend_.queue.Conclude(*report_)) throw Lapsed("the lease has lapsed");
      v1::ReportResponse response;
      if (ask_) *response.mutable_next() = AnswerTo(*ask_, backend_.queue);
      next_lease_ = response.next().job().lease();
      const grpc::Slice slice(response.SerializeAsString());
      answer = grpc::ByteBuffer(&slice, 1);
    });
    if (!status.ok()) return Refuse(status);
    next_ = &Call::End;
    responder_.Finish(answer, status, this);
  }

  void Refuse(const grpc::Status& status) {
    next_ = &Call::End;
    responder_.FinishWithError(status, this);
  }

  void End(bool sent) {
    if (!sent && !next_lease_.empty()) owner_.recorder_.GiveBack(next_lease_);
    owner_.bytes_held_ -= bytes_held_;
    std::atomic<int>& calls = owner_.calls_;
    delete this;
    if (--calls == 0) calls.notify_all();
  }

  ReportCalls& owner_;
  Backend& backend_;
  void (Call::*next_)(bool) = &Call::Arrived;
  grpc::ServerContext context_;
  grpc::ByteBuffer bytes_;
  grpc::ServerAsyncResponseWriter<grpc::ByteBuffer> responder_{&context_};
  grpc::Alarm alarm_;
  google::protobuf::Arena arena_{LargeBlocks()};
  std::optional<Queue::Ask> ask_;
  std::optional<Queue::Reporting> report_;
  std::string next_lease_;
  size_t bytes_held_ = 0;
};

ReportCalls::ReportCalls(Backend& backend, WorkerServiceBase& service, grpc::ServerBuilder& builder)
    : backend_(backend), service_(service), events_(builder.AddCompletionQueue()) {
  threads_.resize(std::clamp(std::thread::hardware_concurrency() / 2, 1U, kMostThreads));
  for (std::jthread& thread : threads_) {
    thread = std::jthread([this] {
      void* tag = nullptr;
      for (bool ok = false; events_->Next(&tag, &ok);) static_cast<Call*>(tag)->GoOn(ok);
    });
  }
}

void ReportCalls::Open() {
  for (size_t i = 0; i < threads_.size(); ++i) new Call(*this);
}

ReportCalls::~ReportCalls() {
  for (int calls = calls_; calls > 0; calls = calls_) calls_.wait(calls);
  events_->Shutdown();
}

}  // namespace assay::coordinator
