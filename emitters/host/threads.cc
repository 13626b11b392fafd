#include "hlofuse/emitters/host/threads.h"

#include <algorithm>
#include <span>
#include <utility>

#include "boost/context/protected_fixedsize_stack.hpp"

#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::emit {
namespace {

constexpr size_t kThreadsPerWarp = 32;

}  // namespace

void HostThreads::Start(std::function<void()> kernel, bool cooperates, size_t stack_bytes) {
  kernel_ = std::move(kernel);
  shuffled_.resize(kThreadsPerWarp);
  if (!cooperates) return;
  for (Thread& each : threads_) {
    each.fiber = {std::allocator_arg, boost::context::protected_fixedsize_stack(stack_bytes),
                  [this](boost::context::fiber&& caller) {
                    scheduler_ = std::move(caller);
                    while (!is_ending_) {
                      if (setjmp(threads_[position_.thread].exit) == 0) kernel_();
                      if (!is_ending_) Wait(State::kDone, 0);
                    }
                    return std::move(scheduler_);
                  }};
  }
}

// A fiber that is destroyed unwinds its stack, which code from the JIT does not allow. So each is led out.
HostThreads::~HostThreads() {
  is_ending_ = true;
  for (position_.thread = 0; position_.thread < threads_.size(); ++position_.thread) {
    if (boost::context::fiber& fiber = threads_[position_.thread].fiber) fiber = std::move(fiber).resume();
  }
}

void HostThreads::Wait(State state, uint32_t site) {
  Thread& thread = threads_[position_.thread];
  thread.state = state;
  thread.site = site;
  scheduler_ = std::move(scheduler_).resume();
  if (is_ending_ && state != State::kDone) std::longjmp(thread.exit, 1);
}

void HostThreads::Barrier(HostThreads* self, uint32_t site) { self->Wait(State::kAtBarrier, site); }

uint32_t HostThreads::Shuffle(HostThreads* self, uint32_t site, uint32_t value, uint32_t distance) {
  self->threads_[self->position_.thread].offered = value;
  self->Wait(State::kAtShuffle, site);
  return self->shuffled_[(self->position_.thread ^ distance) % kThreadsPerWarp];
}

bool HostThreads::Agree(size_t first, size_t count) const {
  const Thread& leader = threads_[first];
  return std::ranges::all_of(std::span(threads_).subspan(first, count), [&](const Thread& each) {
    return each.state == leader.state && each.site == leader.site;
  });
}

bool HostThreads::RunWarp(size_t first) {
  do {
    for (size_t step = 0; step < kThreadsPerWarp; ++step) {
      position_.thread = static_cast<uint32_t>(first + (backwards_ ? kThreadsPerWarp - 1 - step : step));
      boost::context::fiber& fiber = threads_[position_.thread].fiber;
      if (fiber) {
        fiber = std::move(fiber).resume();
      } else {
        kernel_();
      }
    }
    if (!Agree(first, kThreadsPerWarp)) return false;
    for (size_t lane = 0; lane < kThreadsPerWarp; ++lane) shuffled_[lane] = threads_[first + lane].offered;
  } while (threads_[first].state == State::kAtShuffle);
  return true;
}

absl::Status HostThreads::RunBlock(uint32_t block) {
  position_.block = block;
  do {
    bool agree = true;
    for (size_t step = 0; agree && step < threads_.size(); step += kThreadsPerWarp)
      agree = RunWarp(backwards_ ? threads_.size() - kThreadsPerWarp - step : step);
    if (!agree || !Agree(0, threads_.size()))
      return absl::InternalError(
          Concat("the threads of block ", block, " do not all come to the same barrier or shuffle"));
  } while (threads_.front().state != State::kDone);
  return absl::OkStatus();
}

}  // namespace hlofuse::emit
