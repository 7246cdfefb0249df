#include "cli/source/client.h"

#include <unistd.h>

#include "base/errors.h"
#include "base/pause.h"
#include "base/tokens.h"
#include "cli/files/json_lines.h"

namespace assay::cli {
namespace {

constexpr size_t kKeyBytes = 16;
constexpr double kRetrySeconds = 0.25;
constexpr double kNoRoomSeconds = 1;
constexpr int kTriesWithoutRoom = 3;
// A coordinator that has answered before is worth a longer wait: it may be restarting.
constexpr int kFirstContactSeconds = 5;
constexpr int kReconnectSeconds = 300;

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

std::string UserName() {
  const std::string login = LoginOf(geteuid());
  return IsUtf8(login) ? login : std::to_string(geteuid());
}

}  // namespace

void Client::Repeat(const std::function<grpc::Status(grpc::ClientContext&)>& call,
                    int most_refusals) {
  auto give_up = InSeconds(kFirstContactSeconds);
  int refusals = 0;
  for (;;) {
    grpc::ClientContext context;
    connection_.Sign(context);
    const std::stop_callback cancel(stop_, [&] { context.TryCancel(); });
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
        if (++refusals < most_refusals && InSeconds(0) < give_up && Pause(stop_, kNoRoomSeconds))
          continue;
        throw ServiceError(status.error_message());
      case grpc::UNAVAILABLE:
      case grpc::CANCELLED:
        if (InSeconds(0) < give_up && connection_.PauseAndReconnect(stop_, kRetrySeconds)) continue;
        throw ServiceError("cannot reach the coordinator at " + connection_.address() + " (" +
                           connection_.Advice() + "): " + status.error_message());
      default:
        throw ServiceError("the coordinator at " + connection_.address() +
                           " failed: " + status.error_message());
    }
  }
}

v1::SubmitBatchResponse Client::Submit(v1::SubmitBatchRequest::Header header,
                                       const PairSpool& pairs) {
  if (header.key().empty()) header.set_key(RandomToken(kKeyBytes));
  header.set_user(UserName());
  v1::SubmitBatchResponse response;
  bool reached = false;
  const auto send = [&](grpc::ClientContext& context) {
    const auto writer = stub_.SubmitBatch(&context, &response);
    // It may have the batch then, and only its answer can tell.
    if (WriteBatch(*writer, header, pairs) && !std::exchange(reached, true)) in_contact_ = true;
    return writer->Finish();
  };
  Repeat(send, kTriesWithoutRoom);
  return response;
}

void Client::Fetch(const std::string& batch_id, bool wait,
                   const std::function<void(v1::StreamResultsResponse&)>& take) {
  v1::StreamResultsRequest request;
  request.set_batch_id(batch_id);
  request.set_wait(wait);
  Repeat([&](grpc::ClientContext& context) {
    const auto reader = stub_.StreamResults(&context, request);
    for (v1::StreamResultsResponse message; reader->Read(&message);) {
      in_contact_ = true;
      request.set_after_cursor(message.cursor());
      take(message);
    }
    return reader->Finish();
  });
}

v1::CancelBatchResponse Client::Cancel(const std::string& batch_id,
                                       const std::map<std::string, std::string>& labels) {
  if (!IsUtf8(batch_id)) throw InputError("the batch's id is not UTF-8 text");
  v1::CancelBatchRequest request;
  request.set_batch_id(batch_id);
  request.mutable_labels()->insert(labels.begin(), labels.end());
  request.set_user(UserName());
  return Call(&Stub::CancelBatch, request);
}

}  // namespace assay::cli
