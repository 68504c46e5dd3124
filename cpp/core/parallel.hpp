#pragma once

#include <atomic>
#include <functional>

#include "types.hpp"

namespace celltally {

// The threads that a computation may use, and its line back to the caller.
class Workers {
 public:
  // `poll` runs on the calling thread a few times a second, with the work done since its last
  // call. It may throw, which stops the computation.
  explicit Workers(int threads, std::function<void(Index)> poll = {});

  // How many workers a loop of `count` tasks gets; size any scratch space by this.
  int used_for(Index count) const;

  // Runs task(index, worker) for every index below `count`, and rethrows the first exception.
  void for_each(Index count, const std::function<void(Index, int)>& task) const;

  // Counts work towards the progress bar. Safe inside a task.
  void advance(Index amount = 1) const { done_ += amount; }

 private:
  int threads_;
  std::function<void(Index)> poll_;
  mutable std::atomic<Index> done_{0};
};

}  // namespace celltally
