#include "load/user.h"

#include <grpcpp/channel.h>
#include <spdlog/fmt/fmt.h>

#include "base/errors.h"

namespace assay::load {
namespace {

constexpr int kSamplesATask = 16;
constexpr int kPairsAChunk = 200;

void Require(const grpc::Status& status) {
  if (!status.ok()) throw ServiceError(status.error_message());
}

}  // namespace

std::unique_ptr<grpc::ClientContext> User::NewContext() const {
  auto context = std::make_unique<grpc::ClientContext>();
  context->set_wait_for_ready(true);
  connection_.Sign(*context);
  return context;
}

std::string User::Submit(const v1::SubmitBatchRequest::Header& header, const Originals& originals,
                         int kernels) {
  const auto context = NewContext();
  v1::SubmitBatchResponse response;
  const auto writer = stub_->SubmitBatch(context.get(), &response);
  v1::SubmitBatchRequest part;
  *part.mutable_header() = header;
  writer->Write(part);
  for (int kernel = 0; kernel < kernels;) {
    part.Clear();
    for (int i = 0; i < kPairsAChunk && kernel < kernels; ++i, ++kernel) {
      const int task = kernel / kSamplesATask;
      const v1::Pair& original = originals.pairs[task % originals.pairs.size()];
      v1::Pair& pair = *part.mutable_chunk()->add_pairs();
      pair.set_task(fmt::format("level_1_problem_{}", task));
      pair.set_id(fmt::format("{}_sample_{}", pair.task(), kernel % kSamplesATask));
      pair.set_reference(fmt::format("{}\n# {}\n", original.reference(), task));
      pair.set_candidate(fmt::format("{}\n# {} {}\n", original.candidate(), header.key(), kernel));
    }
    writer->Write(part);
  }
  part.mutable_end();
  writer->Write(part);
  writer->WritesDone();
  Require(writer->Finish());
  return response.batch_id();
}

void User::Read(const std::string& batch_id, int64_t after_cursor, bool wait,
                const std::function<void(const v1::StreamResultsResponse&)>& take) {
  const auto context = NewContext();
  v1::StreamResultsRequest request;
  request.set_batch_id(batch_id);
  request.set_after_cursor(after_cursor);
  request.set_wait(wait);
  const auto reader = stub_->StreamResults(context.get(), request);
  for (v1::StreamResultsResponse message; reader->Read(&message);) {
    if (message.has_verdict()) take(message);
  }
  Require(reader->Finish());
}

v1::GetStatusResponse User::Status() {
  v1::GetStatusResponse status;
  Require(stub_->GetStatus(NewContext().get(), {}, &status));
  return status;
}

}  // namespace assay::load
