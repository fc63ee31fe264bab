// Two kernels that spread their work over threads, and meet at barriers between phases.
//
//     parallel_kernels fft|lu THREADS SIZE ROUNDS
//
// Each checks its result, and prints a digest of it.
#include <pthread.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <mutex>
#include <numbers>
#include <span>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

namespace {

using Complex = std::complex<double>;

// Hands out the items of one phase after another, in batches, to whichever thread is free.
class Team {
 public:
  explicit Team(unsigned size) : size_(size) { pthread_barrier_init(&barrier_, nullptr, size); }

  void run(const std::function<void()>& body) const {
    std::vector<std::jthread> others;
    while (others.size() + 1 < size_) others.emplace_back(body);
    body();
  }

  // Every thread calls this, and it returns when all items are done.
  void share(size_t items, const std::function<void(size_t)>& work) {
    for (size_t first = next_batch(); first < items; first = next_batch()) {
      for (size_t item = first; item < std::min(first + kBatch, items); ++item) work(item);
    }
    if (pthread_barrier_wait(&barrier_) != 0) next_ = 0;
    pthread_barrier_wait(&barrier_);
  }

 private:
  static constexpr size_t kBatch = 16;

  size_t next_batch() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(next_, next_ + kBatch);
  }

  unsigned size_;
  pthread_barrier_t barrier_{};
  std::mutex mutex_;
  size_t next_ = 0;
};

double noise(size_t index) { return static_cast<double>(index * 2654435761U % 1024) / 1024; }

struct Verdict {
  double error;
  double digest;
};

// In place, by radix 2. `roots` has the powers of the root of unity whose order is the size.
void transform_row(std::span<Complex> row, std::span<const Complex> roots) {
  for (size_t at = 1, mirror = 0; at < row.size(); ++at) {
    size_t bit = row.size();
    do {
      mirror ^= bit /= 2;
    } while ((mirror & bit) == 0);
    if (at < mirror) std::swap(row[at], row[mirror]);
  }
  for (size_t half = 1; half < row.size(); half *= 2) {
    const size_t stride = row.size() / (2 * half);
    for (size_t start = 0; start < row.size(); start += 2 * half) {
      for (size_t at = 0; at < half; ++at) {
        const Complex odd = row[start + half + at] * roots[at * stride];
        row[start + half + at] = row[start + at] - odd;
        row[start + at] += odd;
      }
    }
  }
}

// The two-dimensional transform of a square. Scaled, four of them give the square back.
Verdict fft(Team& team, size_t size, size_t rounds) {
  std::vector<Complex> square(size * size);
  std::vector<Complex> roots(size);
  const auto length = static_cast<double>(size);
  for (size_t at = 0; at < square.size(); ++at) square[at] = noise(at);
  for (size_t at = 0; at < size; ++at)
    roots[at] = std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(at) / length);

  team.run([&] {
    for (size_t pass = 0; pass < 8 * rounds; ++pass) {
      team.share(size, [&](size_t row) {
        const std::span values = std::span(square).subspan(row * size, size);
        transform_row(values, roots);
        for (Complex& value : values) value /= std::sqrt(length);
      });
      team.share(size, [&](size_t row) {
        for (size_t column = 0; column < row; ++column)
          std::swap(square[row * size + column], square[column * size + row]);
      });
    }
  });
  Verdict verdict{};
  for (size_t at = 0; at < square.size(); ++at) {
    verdict.error = std::max(verdict.error, std::abs(square[at] - noise(at)));
    verdict.digest += square[at].real();
  }
  return verdict;
}

// By panels of columns. The diagonal dominates, so it needs no pivots.
Verdict lu(Team& team, size_t size, size_t rounds) {
  constexpr size_t kPanel = 32;
  std::vector<double> matrix(size * size);
  const auto original = [size](size_t row, size_t column) {
    return noise(row * size + column) + (row == column ? static_cast<double>(size) : 0);
  };
  const auto eliminate = [&](size_t row, size_t first, size_t last) {
    for (size_t pivot = first; pivot < last; ++pivot) {
      const double factor = matrix[row * size + pivot] /= matrix[pivot * size + pivot];
      for (size_t column = pivot + 1; column < size; ++column)
        matrix[row * size + column] -= factor * matrix[pivot * size + column];
    }
  };

  team.run([&] {
    for (size_t round = 0; round < rounds; ++round) {
      team.share(size, [&](size_t row) {
        for (size_t column = 0; column < size; ++column)
          matrix[row * size + column] = original(row, column);
      });
      for (size_t first = 0; first < size; first += kPanel) {
        const size_t last = std::min(first + kPanel, size);
        team.share(1, [&](size_t) {
          for (size_t row = first; row < last; ++row) eliminate(row, first, row);
        });
        team.share(size - last, [&](size_t item) { eliminate(last + item, first, last); });
      }
    }
  });
  // The last column of the product of the factors.
  Verdict verdict{};
  for (size_t row = 0; row < size; ++row) {
    double product = matrix[row * size + size - 1];
    for (size_t at = 0; at < row; ++at)
      product += matrix[row * size + at] * matrix[at * size + size - 1];
    verdict.error = std::max(verdict.error, std::abs(product - original(row, size - 1)));
    verdict.digest += matrix[row * size + row];
  }
  return verdict;
}

}  // namespace

int main(int argc, char** argv) {
  const auto number = [&](int at) { return at < argc ? std::strtoul(argv[at], nullptr, 10) : 0; };
  const std::string_view kernel = argc == 5 ? argv[1] : "";
  if ((kernel != "fft" && kernel != "lu") || number(2) == 0 || !std::has_single_bit(number(3)) ||
      number(4) == 0) {
    std::fputs("usage: parallel_kernels fft|lu THREADS POWER_OF_TWO ROUNDS\n", stderr);
    return 2;
  }
  Team team(number(2));
  const Verdict verdict = (kernel == "fft" ? fft : lu)(team, number(3), number(4));
  std::printf("%.6f\n", verdict.digest);
  return verdict.error < 1e-6 ? 0 : 1;
}
