#include "cli/files/output_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/files/descriptor.h"
#include "base/pause.h"

namespace assay::cli {
namespace {

void AppendTo(const std::filesystem::path& path, std::string_view text,
              const std::stop_token& stop) {
  constexpr double kReaderPollSeconds = 0.05;
  for (;;) {
    // No signal would end a blocking wait, since another thread takes them all.
    const wire::Descriptor file(open(path.c_str(), O_WRONLY | O_APPEND | O_NONBLOCK | O_CLOEXEC));
    if (file.get() >= 0) return WriteAll(file.get(), text);
    const int cause = errno;
    if (cause != ENXIO || !is_fifo(path) || !Pause(stop, kReaderPollSeconds))
      throw std::system_error(cause, std::generic_category());
  }
}

}  // namespace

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

bool IsStandardOutput(const std::string& path) {
  struct stat named {};
  struct stat ours {};
  return path == kStandardOutput || (path != "/dev/null" && stat(path.c_str(), &named) == 0 &&
                                     fstat(STDOUT_FILENO, &ours) == 0 &&
                                     named.st_dev == ours.st_dev && named.st_ino == ours.st_ino);
}

void WriteOutput(const std::string& path, const std::string& text, const std::stop_token& stop,
                 IfExists if_exists) try {
  if (IsStandardOutput(path)) return Print(text);
  if (IsStream(path)) return AppendTo(path, text, stop);
  WriteWhole(path, if_exists, Readers::kByUmask,
             [&](const std::filesystem::path& partial) { AppendTo(partial, text, stop); });
} catch (const std::system_error& error) {
  throw ServiceError("cannot write " + path + ": " + error.code().message());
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
