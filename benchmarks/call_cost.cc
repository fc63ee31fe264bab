// call_cost [--benchmark_...] [ITERATIONS]
//
// What one call costs the program. bench.py runs this natively and on each route. A follower reads
// the leader's clocks, so it must be timed from outside: with ITERATIONS, the program makes just
// that many calls, and waits for a line of input before and after.
#include <benchmark/benchmark.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <ctime>
#include <iostream>

#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/unique_fd.h"

namespace tandem {
namespace {

using Block = std::array<char, 512>;

UniqueFd open_or_throw(const char* path, int flags) {
  return UniqueFd(checked(open(path, flags, 0600), std::string("open ") + path));
}

void close_bad_descriptor(benchmark::State& state) {
  for ([[maybe_unused]] auto step : state) benchmark::DoNotOptimize(close(-1));
}

void write_blocks(benchmark::State& state, const UniqueFd& sink) {
  const Block block{};
  for ([[maybe_unused]] auto step : state) {
    checked(write(sink.get(), block.data(), block.size()), "write");
  }
}

void write_512(benchmark::State& state) {
  write_blocks(state, open_or_throw("/dev/null", O_WRONLY));
}

void append_512(benchmark::State& state) {
  write_blocks(state, open_or_throw("/tmp", O_TMPFILE | O_WRONLY | O_APPEND));
}

void read_512(benchmark::State& state) {
  const UniqueFd source = open_or_throw("/dev/zero", O_RDONLY);
  Block block{};
  for ([[maybe_unused]] auto step : state) {
    checked(read(source.get(), block.data(), block.size()), "read");
  }
}

void open_and_close(benchmark::State& state) {
  for ([[maybe_unused]] auto step : state) {
    close(checked(open("/etc/passwd", O_RDONLY), "open /etc/passwd"));
  }
}

void read_time(benchmark::State& state) {
  for ([[maybe_unused]] auto step : state) benchmark::DoNotOptimize(time(nullptr));
}

// Real time, because a replica that waits for another uses no CPU.
const std::array kBenchmarks{
    benchmark::RegisterBenchmark("close_bad_descriptor", close_bad_descriptor)->UseRealTime(),
    benchmark::RegisterBenchmark("write_512", write_512)->UseRealTime(),
    benchmark::RegisterBenchmark("append_512", append_512)->UseRealTime(),
    benchmark::RegisterBenchmark("read_512", read_512)->UseRealTime(),
    benchmark::RegisterBenchmark("open_and_close", open_and_close)->UseRealTime(),
    benchmark::RegisterBenchmark("read_time", read_time)->UseRealTime(),
};

void wait_to_be_timed() {
  umask(0077);  // In lockstep under every policy, so the followers have caught up.
  std::cout << "\nwaiting" << std::endl;
  std::cin.ignore();
}

void run_timed_from_outside(int64_t iterations) {
  for (auto* entry : kBenchmarks) entry->Iterations(iterations);
  benchmark::CPUInfo::Get();  // The first use reads many files.
  wait_to_be_timed();
  benchmark::RunSpecifiedBenchmarks();
  wait_to_be_timed();
}

}  // namespace
}  // namespace tandem

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (argc == 1) {
    benchmark::RunSpecifiedBenchmarks();
  } else if (const int64_t iterations = std::strtol(argv[1], nullptr, 10); iterations > 0) {
    tandem::run_timed_from_outside(iterations);
  } else {
    std::cerr << "usage: call_cost [--benchmark_...] [ITERATIONS]\n";
    return 1;
  }
}
