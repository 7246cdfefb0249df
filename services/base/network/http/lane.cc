#include "base/network/http/lane.h"

#include <ctime>

#include "base/pause.h"

namespace assay {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr double kShareOfCores = 0.05;

double ThreadCpuSeconds() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

}  // namespace

Lane::Lane(int threads, bool in_rounds)
    : in_rounds_(in_rounds),
      pace_(kShareOfCores * std::max(1U, std::thread::hardware_concurrency())) {
  for (int i = 0; i < threads; ++i)
    threads_.emplace_back([this](const std::stop_token& stop) { Work(stop); });
}

void Lane::Add(Job job) {
  const std::lock_guard lock(mutex_);
  jobs_.push_back(std::move(job));
  added_.notify_one();
}

size_t Lane::waiting() {
  const std::lock_guard lock(mutex_);
  return jobs_.size();
}

void Lane::Work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (added_.wait(lock, stop, [&] { return !jobs_.empty(); }) && !stop.stop_requested()) {
    const bool late = Clock::now() > jobs_.front().latest_start;
    if (const Seconds rest = resting_until_ - Clock::now();
        !late && left_of_round_ == 0 && rest.count() > 0) {
      lock.unlock();
      Pause(stop, rest.count());
      lock.lock();
      continue;
    }
    if (in_rounds_) left_of_round_ = (left_of_round_ > 0 ? left_of_round_ : jobs_.size()) - 1;
    const Job job = std::move(jobs_.front());
    jobs_.pop_front();
    const bool crowded = ++running_ > 1 || !jobs_.empty();
    lock.unlock();
    const double before = ThreadCpuSeconds();
    job.run(late);
    const double used = ThreadCpuSeconds() - before;
    lock.lock();
    --running_;
    if (late) continue;
    const Clock::time_point now = Clock::now();
    const Seconds rest(pace_.Charge(Seconds(now.time_since_epoch()).count(), used, crowded));
    resting_until_ = now + std::chrono::duration_cast<Clock::duration>(rest);
  }
}

}  // namespace assay
