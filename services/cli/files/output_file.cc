#include "cli/files/output_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/files/descriptor.h"
#include "base/pause.h"

namespace assay::cli {
namespace {

void WriteAll(int descriptor, std::string_view text) {
  while (!text.empty()) {
    if (const ssize_t written = write(descriptor, text.data(), text.size()); written >= 0) {
      text.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd room{.fd = descriptor, .events = POLLOUT};
      poll(&room, 1, -1);
    } else {
      throw std::system_error(errno, std::generic_category());
    }
  }
}

void WriteInBlocks(int descriptor, const Writing& writing) {
  constexpr size_t kBlockBytes = size_t{256} << 10;
  std::string block;
  writing([&](std::string_view piece) {
    block += piece;
    if (block.size() < kBlockBytes) return;
    WriteAll(descriptor, block);
    block.clear();
  });
  WriteAll(descriptor, block);
}

void AppendTo(const std::filesystem::path& path, const Writing& writing,
              const std::stop_token& stop) {
  constexpr double kReaderPollSeconds = 0.05;
  for (;;) {
    // No signal would end a blocking wait, since another thread takes them all.
    const wire::Descriptor file(open(path.c_str(), O_WRONLY | O_APPEND | O_NONBLOCK | O_CLOEXEC));
    if (file.get() >= 0) return WriteInBlocks(file.get(), writing);
    const int cause = errno;
    if (cause != ENXIO || !is_fifo(path) || !Pause(stop, kReaderPollSeconds))
      throw std::system_error(cause, std::generic_category());
  }
}

}  // namespace

bool IsStandardOutput(const std::string& path) {
  struct stat named {};
  struct stat ours {};
  return path == kStandardOutput || (path != "/dev/null" && stat(path.c_str(), &named) == 0 &&
                                     fstat(STDOUT_FILENO, &ours) == 0 &&
                                     named.st_dev == ours.st_dev && named.st_ino == ours.st_ino);
}

void WriteOutput(const std::string& path, const Writing& writing, const std::stop_token& stop,
                 IfExists if_exists) try {
  if (IsStandardOutput(path)) return WriteInBlocks(STDOUT_FILENO, writing);
  if (IsStream(path)) return AppendTo(path, writing, stop);
  WriteWhole(path, if_exists, Readers::kByUmask,
             [&](const std::filesystem::path& partial) { AppendTo(partial, writing, stop); });
} catch (const std::system_error& error) {
  throw ServiceError("cannot write " + (IsStandardOutput(path) ? "standard output" : path) + ": " +
                     error.code().message());
}

void Print(const std::string& text) try {
  WriteAll(STDOUT_FILENO, text);
} catch (const std::system_error& error) {
  throw ServiceError("cannot write standard output: " + error.code().message());
}

void ReserveStandardStreams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // It gets the lowest free number, and is opened the wrong way so that using it still fails.
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

}  // namespace assay::cli
