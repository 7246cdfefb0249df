#include "cli/client.h"

#include <grpcpp/channel.h>

#include "assay/v1/audit_service.grpc.pb.h"
#include "common/errors.h"
#include "common/pause.h"
#include "common/tokens.h"
#include "common/transport.h"

namespace assay::cli {
namespace {

constexpr size_t kChunkBytes = size_t{1} << 20;
constexpr size_t kKeyBytes = 16;
constexpr double kRetrySeconds = 0.25;
// A coordinator that has answered before is worth a longer wait: it may be restarting.
constexpr int kFirstContactSeconds = 5;
constexpr int kReconnectSeconds = 300;

void WriteBatch(grpc::ClientWriter<v1::SubmitBatchRequest>& writer,
                const v1::SubmitBatchRequest::Header& header, const std::vector<v1::Pair>& pairs) {
  v1::SubmitBatchRequest part;
  *part.mutable_header() = header;
  if (!writer.Write(part)) return;
  for (auto pair = pairs.begin(); pair != pairs.end();) {
    part.Clear();
    for (size_t bytes = 0; bytes < kChunkBytes && pair != pairs.end(); ++pair) {
      *part.mutable_chunk()->add_pairs() = *pair;
      bytes += pair->ByteSizeLong();
    }
    if (!writer.Write(part)) return;
  }
  part.mutable_end();
  if (writer.Write(part)) writer.WritesDone();
}

}  // namespace

class Client::Retries {
 public:
  explicit Retries(const Client& client) : client_(client) {}

  void NoteContact() { in_contact_ = true; }

  // Repeats the call until it succeeds or is hopeless.
  void Run(const std::function<grpc::Status(grpc::ClientContext&)>& call) {
    auto give_up = InSeconds(kFirstContactSeconds);
    for (;;) {
      grpc::ClientContext context;
      const std::stop_callback cancel(client_.stop_, [&] { context.TryCancel(); });
      const grpc::Status status = call(context);
      if (std::exchange(in_contact_, false)) give_up = InSeconds(kReconnectSeconds);
      switch (status.error_code()) {
        case grpc::OK:
          return;
        case grpc::INVALID_ARGUMENT:
        case grpc::ALREADY_EXISTS:
          throw InputError(status.error_message());
        case grpc::NOT_FOUND:
          throw NotFound(status.error_message());
        case grpc::UNAVAILABLE:
        case grpc::RESOURCE_EXHAUSTED:
        case grpc::CANCELLED:
          if (InSeconds(0) < give_up && Pause(client_.stop_, kRetrySeconds)) continue;
          throw ServiceError("cannot reach the coordinator at " + client_.server_ + ": " +
                             status.error_message());
        default:
          throw ServiceError("the coordinator at " + client_.server_ +
                             " failed: " + status.error_message());
      }
    }
  }

 private:
  const Client& client_;
  bool in_contact_ = false;
};

Client::Client(std::string server, std::stop_token stop)
    : server_(std::move(server)), stop_(std::move(stop)), channel_(Dial(server_)) {}

std::string Client::Submit(v1::SubmitBatchRequest::Header header,
                           const std::vector<v1::Pair>& pairs) {
  if (header.key().empty()) header.set_key(RandomToken(kKeyBytes));
  const auto stub = v1::AuditService::NewStub(channel_);
  v1::SubmitBatchResponse response;
  Retries(*this).Run([&](grpc::ClientContext& context) {
    const auto writer = stub->SubmitBatch(&context, &response);
    WriteBatch(*writer, header, pairs);
    return writer->Finish();
  });
  return response.batch_id();
}

void Client::Fetch(const std::string& batch_id, bool wait,
                   const std::function<void(v1::StreamResultsResponse&)>& take) {
  const auto stub = v1::AuditService::NewStub(channel_);
  v1::StreamResultsRequest request;
  request.set_batch_id(batch_id);
  request.set_wait(wait);
  Retries retries(*this);
  retries.Run([&](grpc::ClientContext& context) {
    const auto reader = stub->StreamResults(&context, request);
    for (v1::StreamResultsResponse message; reader->Read(&message);) {
      retries.NoteContact();
      request.set_after_cursor(message.cursor());
      take(message);
    }
    return reader->Finish();
  });
}

std::optional<v1::GetKernelResponse> Client::GetKernel(const std::string& batch_id,
                                                       const std::string& id) {
  const auto stub = v1::AuditService::NewStub(channel_);
  v1::GetKernelRequest request;
  request.set_batch_id(batch_id);
  request.set_id(id);
  v1::GetKernelResponse response;
  try {
    Retries(*this).Run([&](grpc::ClientContext& context) {
      return stub->GetKernel(&context, request, &response);
    });
  } catch (const NotFound&) {
    return std::nullopt;
  }
  return response;
}

}  // namespace assay::cli
