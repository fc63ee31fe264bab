// What one call costs the program. bench.py runs this natively and on each route.
#include <benchmark/benchmark.h>
#include <fcntl.h>

#include <array>
#include <ctime>

#include "ghumvee/base/error.h"
#include "ghumvee/base/unique_fd.h"

namespace tandem {
namespace {

using Block = std::array<char, 512>;

UniqueFd open_or_throw(const char* path, int flags) {
  return UniqueFd(checked(open(path, flags), std::string("open ") + path));
}

void close_bad_descriptor(benchmark::State& state) {
  for ([[maybe_unused]] auto step : state) benchmark::DoNotOptimize(close(-1));
}

void write_512(benchmark::State& state) {
  const UniqueFd sink = open_or_throw("/dev/null", O_WRONLY);
  const Block block{};
  for ([[maybe_unused]] auto step : state) {
    checked(write(sink.get(), block.data(), block.size()), "write");
  }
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
BENCHMARK(close_bad_descriptor)->UseRealTime();
BENCHMARK(write_512)->UseRealTime();
BENCHMARK(read_512)->UseRealTime();
BENCHMARK(open_and_close)->UseRealTime();
BENCHMARK(read_time)->UseRealTime();

}  // namespace
}  // namespace tandem
