#include "parallel.hpp"

#include <algorithm>
#include <chrono>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace celltally {

Workers::Workers(int threads, std::function<void(Index)> poll)
    : threads_(threads), poll_(std::move(poll)) {
  require(threads >= 1, "the number of threads must be at least 1");
}

int Workers::used_for(Index count) const {
  return static_cast<int>(std::clamp<Index>(count, 1, threads_));
}

void Workers::for_each(Index count, const std::function<void(Index, int)>& task) const {
  using Clock = std::chrono::steady_clock;
  constexpr auto kPollInterval = std::chrono::milliseconds(100);

  std::atomic<Index> next{0};
  std::exception_ptr failure;
  std::mutex failure_lock;
  const auto work = [&](int worker) {
    try {
      auto last_poll = Clock::now();
      for (Index index = next++; index < count; index = next++) {
        task(index, worker);
        if (worker == 0 && poll_ && Clock::now() - last_poll > kPollInterval) {
          poll_(done_.exchange(0));
          last_poll = Clock::now();
        }
      }
    } catch (...) {
      next = count;
      const std::lock_guard<std::mutex> guard(failure_lock);
      if (!failure) failure = std::current_exception();
    }
  };

  std::vector<std::thread> helpers;
  helpers.reserve(used_for(count));
  try {
    for (int worker = 1; worker < used_for(count); ++worker) helpers.emplace_back(work, worker);
  } catch (const std::system_error&) {
    // A scheduler may cap the threads of a job; those that started share the tasks.
  }
  work(0);
  for (auto& helper : helpers) helper.join();
  if (failure) std::rethrow_exception(failure);
  if (poll_) poll_(done_.exchange(0));
}

}  // namespace celltally
