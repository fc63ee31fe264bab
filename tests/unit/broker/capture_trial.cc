#include "tests/unit/broker/capture_trial.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <vector>

#include "broker/call_table.h"
#include "broker/hidden_layout.h"
#include "broker/results.h"
#include "broker/scratch.h"

namespace tandem::broker {
namespace {

constexpr Window kWindow{0x2000'0000'0000};
constexpr Span kMemory{kWindow.base + 2 * kGiB, 4 * kPageBytes};
constexpr size_t kRoomyScratch = 64 * kKiB;
constexpr size_t kLargestScratch = 2 * kMiB;

void require(bool holds, const char* property) {
  if (!holds) throw std::logic_error(property);
}

// Zeros follow the last byte.
class Choices {
 public:
  explicit Choices(std::span<const uint8_t> bytes) : bytes_(bytes) {}

  [[nodiscard]] bool are_used_up() const { return bytes_.empty(); }

  uint64_t number(size_t bytes) {
    uint64_t value = 0;
    for (; bytes > 0 && !bytes_.empty(); --bytes, bytes_ = bytes_.subspan(1)) {
      value = value << 8U | bytes_[0];
    }
    return value;
  }

  // Mostly what makes a pointer or a length.
  uint64_t word() {
    switch (number(1) % 10) {
      case 0: return 0;
      case 1: return number(1) % 8;
      case 2: return number(1);
      case 3: return number(2);
      case 4: return number(8);
      case 5: return -number(1);
      case 6: return kMemory.start + number(2) % kMemory.size;
      case 7: return kMemory.start + number(1) % 5 * kPageBytes - number(1);
      default: return kMemory.start + 8 * (number(1) % 64);
    }
  }

 private:
  std::span<const uint8_t> bytes_;
};

// The first page is whole. Each of the others may be missing or read-only.
class HoleyMemory final : public ProgramMemory {
 public:
  explicit HoleyMemory(Choices& choices)
      : readable_(choices.number(1) | 1U), writable_(readable_ & (choices.number(1) | 1U)) {
    std::memset(bytes_.data(), static_cast<int>(choices.number(1)), bytes_.size());
    for (size_t at = 0; at < bytes_.size() && !choices.are_used_up(); at += sizeof(uint64_t)) {
      const uint64_t word = choices.word();
      std::memcpy(&bytes_[at], &word, sizeof word);
    }
  }

  size_t read(uint64_t address, void* to, size_t size) override {
    size = extent(readable_, address, size);
    if (size != 0) std::memcpy(to, &bytes_[address - kMemory.start], size);
    return size;
  }
  size_t write(uint64_t address, const void* from, size_t size) override {
    size = writable(address, size);
    if (size != 0) std::memcpy(&bytes_[address - kMemory.start], from, size);
    return size;
  }
  size_t writable(uint64_t address, size_t size) override {
    return extent(writable_, address, size);
  }

 private:
  static size_t extent(uint64_t pages, uint64_t address, size_t size) {
    uint64_t end = address;
    while (kMemory.contains(end) && (pages >> (end - kMemory.start) / kPageBytes & 1U) != 0) {
      end = align_up(end + 1, kPageBytes);
    }
    return std::min(size, end - address);
  }

  uint64_t readable_;
  uint64_t writable_;
  std::vector<uint8_t> bytes_ = std::vector<uint8_t>(kMemory.size);
};

// Scratch memory is an allocation of its own, so a sanitizer sees any access beyond it.
class Attempt {
 public:
  Attempt(size_t scratch_bytes, uint8_t junk)
      : scratch_(new (kAlignment) std::byte[scratch_bytes], scratch_bytes) {
    std::memset(scratch_.data(), junk, scratch_.size());
  }
  Attempt(const Attempt&) = delete;
  Attempt& operator=(const Attempt&) = delete;
  ~Attempt() { operator delete[](scratch_.data(), kAlignment); }

  // Null if the call is too large to try.
  static std::unique_ptr<Attempt> until_it_fits(const Row& row, const Arguments& arguments,
                                                ProgramMemory& memory, size_t bytes, uint8_t junk) {
    while (bytes <= kLargestScratch) {
      auto attempt = std::make_unique<Attempt>(bytes, junk);
      const size_t wanted =
          capture_call(attempt->capture, row, arguments, memory, kWindow, attempt->scratch_);
      if (wanted == 0) return attempt;
      require(wanted > bytes, "a retry gets more scratch memory");
      bytes = wanted;
    }
    return nullptr;
  }

  [[nodiscard]] std::string payload() const {
    std::string bytes;
    capture.serialise([&](const void* data, size_t size) {
      if (size != 0) bytes.append(static_cast<const char*>(data), size);
    });
    return bytes;
  }

  void check_bounds() const {
    for (const Input& input : capture.inputs) {
      require(holds(address_of(input.data), input.size), "inputs lie in scratch memory");
    }
    for (const Output& output : capture.outputs) {
      require(holds(address_of(output.data), output.capacity), "outputs lie in scratch memory");
    }
    for (size_t at = 0; at < kMaxArgs; ++at) {
      if (capture.row->args[at].kind <= Kind::Word ||
          capture.row->args[at].kind == Kind::SizeWord || capture.staged[at] == 0) {
        continue;
      }
      require(holds(capture.staged[at], 0), "the kernel gets no pointer of the program's");
    }
  }

  void check_results(int64_t result, uint8_t written, ProgramMemory& memory) {
    for (const Output& output : capture.outputs) {
      std::fill_n(output.data, output.capacity, std::byte{written});
    }
    settle_outputs(capture, result);
    for (const Output& output : capture.outputs) {
      require(output.filled <= output.capacity, "no result overfills an output");
    }
    make_outputs_portable(capture, kWindow, memory);
    make_outputs_local(capture, kWindow, memory);
    deliver_outputs(capture, memory);
    fetch_outputs(capture, result, memory);
  }

  Capture capture;

 private:
  static constexpr std::align_val_t kAlignment{kPageBytes};

  [[nodiscard]] bool holds(uint64_t address, uint64_t size) const {
    const uint64_t offset = address - address_of(scratch_.data());
    return offset <= scratch_.size() && size <= scratch_.size() - offset;
  }

  std::span<std::byte> scratch_;
};

}  // namespace

void try_capture(size_t row_index, std::span<const uint8_t> bytes) {
  const Row& row = rows()[row_index];
  Choices choices(bytes);
  const size_t small_scratch = 16 * (1 + choices.number(1));
  const auto result = static_cast<int64_t>(choices.word());
  const uint8_t written = choices.number(1);
  Arguments arguments{};
  for (uint64_t& argument : arguments) argument = choices.word();
  HoleyMemory memory(choices);

  const auto tight = Attempt::until_it_fits(row, arguments, memory, small_scratch, 0x55);
  const auto roomy = Attempt::until_it_fits(row, arguments, memory, kRoomyScratch, 0xaa);
  if (!tight || !roomy) return;
  tight->check_bounds();
  roomy->check_bounds();
  require(tight->payload() == roomy->payload(),
          "a record depends on neither the size nor the old contents of scratch memory");
  tight->check_results(result, written, memory);
}

}  // namespace tandem::broker
