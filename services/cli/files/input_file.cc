#include "cli/files/input_file.h"

#include <fcntl.h>
#include <poll.h>

#include <filesystem>

#include "base/errors.h"

namespace assay::cli {
namespace {

// What users name by mistake, by its first bytes.
constexpr auto kOtherFormats = std::to_array<std::pair<std::string_view, const char*>>({
    {"\xFF\xFE", "is UTF-16; save it as UTF-8"},
    {"\xFE\xFF", "is UTF-16; save it as UTF-8"},
    {"PK\x03\x04", "is a workbook or a zip archive; save it as CSV, or unpack it"},
    {"\x28\xB5\x2F\xFD", "is packed with zstd; unpack it, or pipe it to the path -"},
    {"\xFD\x37zXZ", "is packed with xz; unpack it, or pipe it to the path -"},
    {"BZh9", "is packed with bzip2; unpack it, or pipe it to the path -"},
    {"```", "starts with a Markdown fence; remove it"},
    {"//", "starts with a comment, which neither JSON nor CSV has; remove it"},
    {"SQLite format 3",
     "is a database; name a batch and pass --db, as in `assay results --db FILE latest`"},
    {"version https://git-lfs", "is a Git LFS pointer; run `git lfs pull`"},
});

[[noreturn]] void FailToRead(const std::string& name) {
  throw InputError(name + ": " + std::generic_category().message(errno));
}

}  // namespace

void ThrowIfStopped(const std::stop_token& stop) {
  if (stop.stop_requested()) throw ServiceError("interrupted");
}

ByteReader::ByteReader(const std::string& path, std::string name, std::stop_token stop)
    : file_(gzopen(path.c_str(), "rbe"), gzclose), name_(std::move(name)), stop_(std::move(stop)) {
  if (!file_) FailToRead(name_);
  Advance();
}

void ByteReader::Advance() {
  ThrowIfStopped(stop_);
  next_ = gzgetc(file_.get());
  int error = Z_OK;
  if (next_ == EOF) gzerror(file_.get(), &error);
  if (error == Z_ERRNO) FailToRead(place());
  if (error != Z_OK)
    throw InputError(place() + ": the gzip data is " +
                     (error == Z_BUF_ERROR ? "cut off" : "damaged"));
}

char ByteReader::Take() {
  const auto byte = static_cast<char>(next_);
  Advance();
  if (byte != '\r' && byte != '\n') return byte;
  if (byte == '\r' && next_ == '\n') Advance();
  ++line_;
  return '\n';
}

int ByteReader::PeekPastSpace() {
  constexpr std::string_view kSkipped = " \t\r\n\xEF\xBB\xBF";
  while (kSkipped.find(static_cast<char>(next_)) != std::string_view::npos) Take();
  return next_;
}

std::string ByteReader::TakeLine() {
  std::string text;
  while (next_ != EOF && !text.ends_with('\n')) text += Take();
  return text;
}

InputFile::InputFile(const std::string& named, std::stop_token stop_token)
    : path(named),
      name(named == kStandardInput ? "standard input" : named),
      stop(std::move(stop_token)) {
  constexpr int kPollMilliseconds = 100;
  if (std::error_code absent;
      path != kStandardInput && std::filesystem::is_regular_file(path, absent))
    return;
  const wire::Descriptor pipe(path == kStandardInput
                                  ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                  : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (pipe.get() < 0) FailToRead(name);
  path = copy.emplace().path();
  for (std::string piece(size_t{64} << 10, '\0');;) {
    // Signals are blocked, so a plain read of a silent pipe could not be interrupted.
    ThrowIfStopped(stop);
    pollfd watched{.fd = pipe.get(), .events = POLLIN};
    if (poll(&watched, 1, kPollMilliseconds) <= 0) continue;
    const ssize_t count = read(pipe.get(), piece.data(), piece.size());
    if (count == 0) return;
    if (count < 0) FailToRead(name);
    copy->Append(std::string_view(piece).substr(0, count));
  }
}

std::string InputFile::Start() const {
  constexpr size_t kSignatureBytes = 64;
  std::string start;
  for (ByteReader bytes = Read(); bytes.Peek() != EOF && start.size() < kSignatureBytes;)
    start += bytes.Take();
  return start;
}

void InputFile::RequireText() const {
  const std::string start = Start();
  for (const auto& [signature, advice] : kOtherFormats) {
    if (start.starts_with(signature)) throw InputError(name + ":1: the file " + advice);
  }
  if (start.find('\0') != std::string::npos)
    throw InputError(name + ":1: not UTF-8 text, nor Parquet or gzip");
}

}  // namespace assay::cli
