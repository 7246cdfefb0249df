#include "cli/input/input_file.h"

#include <fcntl.h>
#include <poll.h>
#include <spdlog/fmt/fmt.h>

#include <filesystem>

#include "common/errors.h"
#include "common/text.h"

namespace assay::cli {
namespace {

constexpr size_t kPieceBytes = size_t{64} << 10;

[[noreturn]] void FailToRead(const std::string& name) {
  throw InputError(name + ": " + std::generic_category().message(errno));
}

}  // namespace

void ThrowIfStopped(const std::stop_token& stop) {
  if (stop.stop_requested()) throw ServiceError("interrupted");
}

ByteReader::ByteReader(const std::string& path, std::string name, std::stop_token stop)
    : file_(nullptr, gzclose), name_(std::move(name)), stop_(std::move(stop)) {
  file_.reset(gzopen(path.c_str(), "rbe"));
  if (!file_) FailToRead(name_);
}

std::string_view ByteReader::Peek(size_t least) {
  while (buffer_.size() - start_ < least) {
    ThrowIfStopped(stop_);
    buffer_.erase(0, std::exchange(start_, 0));
    const size_t held = buffer_.size();
    buffer_.resize(held + kPieceBytes);
    const int count = gzread(file_.get(), &buffer_[held], kPieceBytes);
    buffer_.resize(held + std::max(count, 0));
    if (count > 0) continue;
    int error = Z_OK;
    gzerror(file_.get(), &error);
    if (error == Z_OK) break;
    if (error == Z_ERRNO) FailToRead(PlaceOf(line_));
    Skip(held);
    throw InputError(fmt::format("{}: the gzip data is {}", PlaceOf(line_),
                                 error == Z_BUF_ERROR ? "cut off" : "damaged"));
  }
  return std::string_view(buffer_).substr(start_);
}

void ByteReader::Skip(size_t count) {
  for (const char byte : std::string_view(buffer_).substr(start_, count)) {
    if (byte == '\r' || (byte == '\n' && last_skipped_ != '\r')) ++line_;
    last_skipped_ = byte;
  }
  start_ += count;
}

void ByteReader::SkipSpace() {
  for (;;) {
    const std::string_view next = Peek(kByteOrderMark.size());
    const size_t count = next.starts_with(kByteOrderMark)
                             ? kByteOrderMark.size()
                             : std::min(next.find_first_not_of(" \t\r\n"), next.size());
    if (count == 0) return;
    Skip(count);
  }
}

bool ByteReader::ReadLine(std::string& text) {
  if (Peek().empty()) return false;
  for (std::string_view next = Peek(); !next.empty(); next = Peek()) {
    const auto ends = [](char byte) { return byte == '\r' || byte == '\n'; };
    const size_t length = std::ranges::find_if(next, ends) - next.begin();
    text += next.substr(0, length);
    Skip(length);
    if (length == next.size()) continue;
    Skip(Peek(2).starts_with("\r\n") ? 2 : 1);
    text += '\n';
    break;
  }
  return true;
}

std::string ByteReader::PlaceOf(int64_t line) const { return fmt::format("{}:{}", name_, line); }

InputFile::InputFile(const std::string& path, std::stop_token stop)
    : path_(path), name_(path == kStandardInput ? "standard input" : path), stop_(std::move(stop)) {
  std::error_code ignored;
  if (path == kStandardInput) {
    CopyFrom(STDIN_FILENO);
  } else if (!std::filesystem::is_regular_file(path, ignored)) {
    const ipc::Descriptor pipe(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (pipe.get() < 0) FailToRead(name_);
    CopyFrom(pipe.get());
  }
}

// Signals are blocked, so a plain read of a silent pipe could not be interrupted.
void InputFile::CopyFrom(int descriptor) {
  constexpr int kPollMilliseconds = 100;
  if (fcntl(descriptor, F_GETFD) < 0) FailToRead(name_);
  path_ = copy_.emplace().path();
  std::string piece(kPieceBytes, '\0');
  for (;;) {
    ThrowIfStopped(stop_);
    pollfd watched{.fd = descriptor, .events = POLLIN};
    if (poll(&watched, 1, kPollMilliseconds) <= 0) continue;
    const ssize_t count = read(descriptor, piece.data(), piece.size());
    if (count == 0) return;
    if (count < 0) FailToRead(name_);
    copy_->Append(std::string_view(piece).substr(0, count));
  }
}

const std::string& InputFile::UnpackedPath() {
  ByteReader bytes = Read();
  if (!bytes.is_packed()) return path_;
  TemporaryFile unpacked;
  for (std::string_view next = bytes.Peek(); !next.empty(); next = bytes.Peek()) {
    unpacked.Append(next);
    bytes.Skip(next.size());
  }
  path_ = copy_.emplace(std::move(unpacked)).path();
  return path_;
}

}  // namespace assay::cli
