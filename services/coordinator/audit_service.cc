#include "coordinator/audit_service.h"

#include "common/policy.h"

namespace assay::coordinator {
namespace {

// How soon a waiting stream notices that its client has gone.
constexpr std::chrono::seconds kStreamPatience(2);

// Returns false if the client has gone.
bool WritePage(const v1::StreamResultsRequest& request, ResultPage& page,
               grpc::ServerWriter<v1::StreamResultsResponse>& writer) {
  for (v1::StreamResultsResponse& result : page.results) {
    result.set_total(page.total);
    result.set_finished(page.finished);
    if (result.has_verdict() && request.has_policy())
      ApplyPolicy(request.policy(), *result.mutable_verdict());
    if (!writer.Write(result)) return false;
  }
  return true;
}

}  // namespace

grpc::Status AuditService::SubmitBatch(grpc::ServerContext* /*context*/,
                                       grpc::ServerReader<v1::SubmitBatchRequest>* reader,
                                       v1::SubmitBatchResponse* response) {
  return Serve([&] {
    v1::SubmitBatchRequest part;
    if (!reader->Read(&part) || !part.has_header())
      throw InputError("a submission starts with its header");
    Submission submission(database_, part.header(), SystemTime());
    bool open = false;
    while ((open = reader->Read(&part)) && part.has_chunk()) submission.Add(part.chunk());
    if (!open || !part.has_end())
      throw InputError("a submission's chunks are followed by its end mark");

    *response = submission.Finish();
    bells_.job_queued.Ring();
    spdlog::info("batch {} has {} kernels", response->batch_id(), response->total());
    return grpc::Status::OK;
  });
}

grpc::Status AuditService::StreamResults(grpc::ServerContext* context,
                                         const v1::StreamResultsRequest* request,
                                         grpc::ServerWriter<v1::StreamResultsResponse>* writer) {
  return Serve([&]() -> grpc::Status {
    int64_t cursor = request->after_cursor();
    for (bool first = true; !context->IsCancelled(); first = false) {
      const uint64_t rings = bells_.verdict_stored.rings();
      std::optional<ResultPage> page = ReadResults(database_, request->batch_id(), cursor);
      if (!page) return {grpc::NOT_FOUND, "there is no such batch"};
      const bool caught_up = page->results.empty();
      if (first) page->results.emplace(page->results.begin())->set_cursor(cursor);

      if (!WritePage(*request, *page, *writer)) break;
      if (!page->results.empty()) cursor = page->results.back().cursor();
      if (!caught_up) continue;
      if (!request->wait() || page->finished == page->total) return grpc::Status::OK;
      grpc::Status waited =
          StatusAfter(bells_.verdict_stored.WaitForMoreThan(rings, kStreamPatience));
      if (!waited.ok()) return waited;
    }
    return grpc::Status::CANCELLED;
  });
}

grpc::Status AuditService::GetKernel(grpc::ServerContext* /*context*/,
                                     const v1::GetKernelRequest* request,
                                     v1::GetKernelResponse* response) {
  return Serve([&]() -> grpc::Status {
    std::optional<v1::GetKernelResponse> kernel =
        ReadKernel(database_, request->batch_id(), request->id());
    if (!kernel) return {grpc::NOT_FOUND, "there is no such batch, or no such id in it"};
    *response = std::move(*kernel);
    return grpc::Status::OK;
  });
}

}  // namespace assay::coordinator
