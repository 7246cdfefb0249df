#include "cli/source/client.h"

#include <grpcpp/channel.h>
#include <pwd.h>
#include <unistd.h>

#include <climits>

#include "assay/v1/audit_service.grpc.pb.h"
#include "base/errors.h"
#include "base/network/transport.h"
#include "base/pause.h"
#include "base/tokens.h"
#include "cli/files/json_lines.h"

namespace assay::cli {
namespace {

using Stub = v1::AuditService::Stub;

constexpr size_t kKeyBytes = 16;
constexpr double kRetrySeconds = 0.25;
constexpr double kNoRoomSeconds = 1;
constexpr int kTriesWithoutRoom = 3;
// A coordinator that has answered before is worth a longer wait: it may be restarting.
constexpr int kFirstContactSeconds = 5;
constexpr int kReconnectSeconds = 300;

std::string UserName() {
  const passwd* user = getpwuid(geteuid());
  return user != nullptr && IsUtf8(user->pw_name) ? user->pw_name : std::to_string(geteuid());
}

// Returns whether the coordinator was reached.
bool WriteBatch(grpc::ClientWriter<v1::SubmitBatchRequest>& writer,
                const v1::SubmitBatchRequest::Header& header, const PairSpool& pairs) {
  v1::SubmitBatchRequest part;
  *part.mutable_header() = header;
  if (!writer.Write(part)) return false;
  const bool all_written = pairs.ForEachChunk([&](const PairSpool::Chunk& chunk) {
    *part.mutable_chunk() = chunk;
    return writer.Write(part);
  });
  if (!all_written) return true;
  part.mutable_end();
  if (writer.Write(part)) writer.WritesDone();
  return true;
}

}  // namespace

class Client::Retries {
 public:
  // Even while there is time left, it gives up after so many refusals for lack of room.
  explicit Retries(const Client& client, int most_refusals = INT_MAX)
      : client_(client), most_refusals_(most_refusals) {}

  void NoteContact() { in_contact_ = true; }

  // Repeats the call until it succeeds or is hopeless.
  void Run(const std::function<grpc::Status(grpc::ClientContext&)>& call) {
    auto give_up = InSeconds(kFirstContactSeconds);
    int refusals = 0;
    for (;;) {
      grpc::ClientContext context;
      client_.connection_.Sign(context);
      const std::stop_callback cancel(client_.stop_, [&] { context.TryCancel(); });
      const grpc::Status status = call(context);
      if (std::exchange(in_contact_, false)) give_up = InSeconds(kReconnectSeconds);
      switch (status.error_code()) {
        case grpc::OK:
          return;
        case grpc::INVALID_ARGUMENT:
        case grpc::ALREADY_EXISTS:
        case grpc::UNAUTHENTICATED:
        case grpc::PERMISSION_DENIED:
          throw InputError(status.error_message());
        case grpc::NOT_FOUND:
          throw NotFound(status.error_message());
        case grpc::RESOURCE_EXHAUSTED:
          if (++refusals < most_refusals_ && InSeconds(0) < give_up &&
              Pause(client_.stop_, kNoRoomSeconds))
            continue;
          throw ServiceError(status.error_message());
        case grpc::UNAVAILABLE:
        case grpc::CANCELLED:
          if (InSeconds(0) < give_up &&
              client_.connection_.PauseAndReconnect(client_.stop_, kRetrySeconds))
            continue;
          throw ServiceError("cannot reach the coordinator at " + client_.connection_.address() +
                             " (" + client_.connection_.Advice() + "): " + status.error_message());
        default:
          throw ServiceError("the coordinator at " + client_.connection_.address() +
                             " failed: " + status.error_message());
      }
    }
  }

 private:
  const Client& client_;
  const int most_refusals_;
  bool in_contact_ = false;
};

Client::Client(const Endpoint& server, std::stop_token stop)
    : connection_(server), stop_(std::move(stop)) {}

template <typename Service, typename Request, typename Response>
Response Client::Call(grpc::Status (Service::*method)(grpc::ClientContext*, const Request&,
                                                      Response*),
                      const Request& request) {
  Service stub(connection_.channel());
  Response response;
  Retries(*this).Run([&](auto& context) { return (stub.*method)(&context, request, &response); });
  return response;
}

v1::SubmitBatchResponse Client::Submit(v1::SubmitBatchRequest::Header header,
                                       const PairSpool& pairs) {
  if (header.key().empty()) header.set_key(RandomToken(kKeyBytes));
  header.set_user(UserName());
  const auto stub = v1::AuditService::NewStub(connection_.channel());
  v1::SubmitBatchResponse response;
  Retries retries(*this, kTriesWithoutRoom);
  bool reached = false;
  retries.Run([&](grpc::ClientContext& context) {
    const auto writer = stub->SubmitBatch(&context, &response);
    // It may have the batch then, and only its answer can tell.
    if (WriteBatch(*writer, header, pairs) && !std::exchange(reached, true)) retries.NoteContact();
    return writer->Finish();
  });
  return response;
}

void Client::Fetch(const std::string& batch_id, bool wait,
                   const std::function<void(v1::StreamResultsResponse&)>& take) {
  const auto stub = v1::AuditService::NewStub(connection_.channel());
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
                                                       const std::string& id) try {
  v1::GetKernelRequest request;
  request.set_batch_id(batch_id);
  request.set_id(id);
  return Call(&Stub::GetKernel, request);
} catch (const NotFound&) {
  return std::nullopt;
}

int64_t Client::Cancel(const std::string& batch_id) {
  if (!IsUtf8(batch_id)) throw InputError("the batch's id is not UTF-8 text");
  v1::CancelBatchRequest request;
  request.set_batch_id(batch_id);
  return Call(&Stub::CancelBatch, request).cancelled();
}

v1::ListBatchesResponse Client::ListBatches(const v1::ListBatchesRequest& request) {
  return Call(&Stub::ListBatches, request);
}

v1::GetStatusResponse Client::Status() { return Call(&Stub::GetStatus, v1::GetStatusRequest()); }

v1::PruneBatchesResponse Client::Prune(double older_than_seconds) {
  v1::PruneBatchesRequest request;
  request.set_older_than_seconds(older_than_seconds);
  return Call(&Stub::PruneBatches, request);
}

}  // namespace assay::cli
