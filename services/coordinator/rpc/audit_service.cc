// assay.v1.AuditService.
#include <absl/cleanup/cleanup.h>

#include "coordinator/rpc/rpc.h"
#include "store/batches.h"
#include "store/pruning.h"
#include "verdict/policy.h"
#include "verdict/reward.h"

namespace assay::coordinator {
namespace {

// How soon a waiting stream notices that its client has gone.
constexpr std::chrono::seconds kStreamPatience(2);

// Returns false if the client has gone.
bool WritePage(const v1::StreamResultsRequest& request, store::ResultPage& page,
               grpc::ServerWriter<v1::StreamResultsResponse>& writer) {
  for (v1::StreamResultsResponse& result : page.results) {
    result.set_total(page.total);
    result.set_finished(page.finished);
    if (result.has_verdict() && request.has_policy())
      ApplyPolicy(request.policy(), *result.mutable_verdict());
    // With a buffer hint, a write could wait for the next keepalive.
    if (!writer.Write(result)) return false;
  }
  return true;
}

class AuditService final : public v1::AuditService::Service {
 public:
  explicit AuditService(Backend& backend) : backend_(backend) {}

  grpc::Status SubmitBatch(grpc::ServerContext* context,
                           grpc::ServerReader<v1::SubmitBatchRequest>* reader,
                           v1::SubmitBatchResponse* response) override {
    return Serve([&] {
      const Caller caller = backend_.CallerOf(*context);
      caller.Require(Role::kSubmit);
      v1::SubmitBatchRequest part;
      if (!reader->Read(&part) || !part.has_header())
        throw InputError("a submission starts with its header");
      const v1::SubmitBatchRequest::Header header = part.header();
      *response = backend_.Submit(caller, header, [&](Submission& submission) {
        bool open = false;
        while ((open = reader->Read(&part)) && part.has_chunk()) submission.Add(part.chunk());
        if (!open || !part.has_end())
          throw InputError("a submission's chunks are followed by its end mark");
      });
      response->set_warning(backend_.queue.WarningFor(header.settings()));
      if (const int most = caller.allowance.max_priority; header.settings().priority() > most) {
        const std::string more = response->warning().empty() ? "" : ", and " + response->warning();
        response->set_warning(
            fmt::format("its priority is {}, the highest that the token of {} allows{}", most,
                        caller.name, more));
      }
      spdlog::info("batch {} has {} kernels", response->batch_id(), response->total());
    });
  }

  grpc::Status StreamResults(grpc::ServerContext* context, const v1::StreamResultsRequest* request,
                             grpc::ServerWriter<v1::StreamResultsResponse>* writer) override {
    return Serve([&] {
      RequireSoundWeights(request->policy().reward());
      int64_t cursor = request->after_cursor();
      for (bool first = true; !context->IsCancelled(); first = false) {
        // Each time, so that a token which is withdrawn ends its streams.
        backend_.CallerOf(*context).Require(Role::kRead);
        const uint64_t rings = backend_.verdict_stored.rings(request->batch_id());
        std::optional<store::ResultPage> page =
            ReadResults(backend_.database, request->batch_id(), cursor,
                        request->has_policy() ? store::Form::kParsed : store::Form::kToSend);
        if (!page) throw NotFound("there is no such batch");
        const bool caught_up = page->results.empty();
        if (first) page->results.emplace(page->results.begin())->set_cursor(cursor);

        if (!WritePage(*request, *page, *writer)) break;
        if (!page->results.empty()) cursor = page->results.back().cursor();
        if (!caught_up) continue;
        if (!request->wait() || page->finished == page->total) return;
        backend_.verdict_stored.WaitForMoreThan(rings, kStreamPatience, request->batch_id());
      }
      throw Unavailable("the stream has broken");
    });
  }

  grpc::Status GetKernel(grpc::ServerContext* context, const v1::GetKernelRequest* request,
                         v1::GetKernelResponse* response) override {
    return backend_.ServeAs(Role::kRead, *context, [&] {
      *response = ReadKernel(backend_.database, request->batch_id(), request->id());
    });
  }

  grpc::Status ListBatches(grpc::ServerContext* context, const v1::ListBatchesRequest* request,
                           v1::ListBatchesResponse* response) override {
    return backend_.ServeAs(Role::kRead, *context,
                            [&] { *response = store::ListBatches(backend_.database, *request); });
  }

  grpc::Status CancelBatch(grpc::ServerContext* context, const v1::CancelBatchRequest* request,
                           v1::CancelBatchResponse* response) override {
    return Serve([&] {
      const Caller caller = backend_.CallerOf(*context);
      const bool admin = caller.roles.contains(Role::kAdmin);
      if (!admin) caller.Require(Role::kSubmit);
      const v1::Batch batch =
          request->batch_id() == "latest"
              ? NewestOf(caller.name.empty() ? request->user() : caller.name, *request)
              : FindBatch(backend_.database, request->batch_id());
      if (!admin && batch.user() != caller.name)
        throw Forbidden("only the role admin may cancel another user's batch");
      response->set_cancelled(backend_.queue.Cancel(RowOf(backend_.database, batch.batch_id())));
      response->set_batch_id(batch.batch_id());
      spdlog::info("{} kernels of batch {} were cancelled", response->cancelled(),
                   batch.batch_id());
    });
  }

  grpc::Status GetStatus(grpc::ServerContext* context, const v1::GetStatusRequest* /*request*/,
                         v1::GetStatusResponse* response) override {
    return backend_.ServeAs(Role::kRead, *context, [&] { *response = backend_.queue.Status(); });
  }

  grpc::Status PruneBatches(grpc::ServerContext* context, const v1::PruneBatchesRequest* request,
                            v1::PruneBatchesResponse* response) override {
    return backend_.ServeAs(Role::kAdmin, *context, [&] {
      const double age = request->older_than_seconds();
      if (!request->has_older_than_seconds() || std::isnan(age) || age < 0)
        throw InputError("say how old a batch must be, in seconds from 0");
      *response = store::PruneBatches(backend_.database, SystemTime() - age);
      spdlog::info("{} batches were pruned", response->batches());
    });
  }

 private:
  v1::Batch NewestOf(const std::string& user, const v1::CancelBatchRequest& request) {
    v1::ListBatchesRequest listing;
    *listing.mutable_labels() = request.labels();
    for (;;) {
      const v1::ListBatchesResponse page = store::ListBatches(backend_.database, listing);
      if (page.batches().empty()) throw NotFound("there is no such batch of yours");
      for (const v1::Batch& batch : page.batches()) {
        if (batch.user() == user) return batch;
      }
      listing.set_before_batch_id(page.batches().rbegin()->batch_id());
    }
  }

  Backend& backend_;
};

}  // namespace

v1::SubmitBatchResponse Backend::Submit(const Caller& caller, v1::SubmitBatchRequest::Header header,
                                        const std::function<void(Submission&)>& fill) {
  caller.Require(Role::kSubmit);
  ++live_submissions;
  const absl::Cleanup ended = [this] { --live_submissions; };
  if (!caller.name.empty()) header.set_user(caller.name);
  Submission submission(database, queue, header, SystemTime(),
                        /*user_is_proven=*/!caller.name.empty(), caller.allowance);
  fill(submission);
  return submission.Finish();
}

std::unique_ptr<grpc::Service> NewAuditService(Backend& backend) {
  return std::make_unique<AuditService>(backend);
}

}  // namespace assay::coordinator
