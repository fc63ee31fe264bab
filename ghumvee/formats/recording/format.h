// The layout of a recording: a header, then blocks of records. docs/recording.md describes it.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "broker/record.h"
#include "broker/window.h"

namespace tandem::recording {

using Bytes = std::vector<uint8_t>;
using ByteView = std::span<const uint8_t>;

inline constexpr uint32_t kVersion = 1;

struct FileHeader {
  std::array<char, 8> magic{'T', 'A', 'N', 'D', 'E', 'M', 'R', 'C'};
  uint32_t version = kVersion;
};

// So that a reader can tell from the headers alone whether followers are worth replaying.
inline constexpr uint32_t kHoldsDivergence = 1;

// One zstd frame follows, which has a checksum of its own.
struct BlockHeader {
  uint32_t number = 0;
  uint32_t stored_bytes = 0;
  uint32_t plain_bytes = 0;
  uint32_t flags = 0;
  uint32_t checksum = 0;

  [[nodiscard]] uint32_t expected_checksum() const;
};

inline constexpr size_t kMaxFragmentBytes = 256 << 10;
inline constexpr size_t kMaxBlockBytes = 1 << 20;
inline constexpr uint32_t kFileSlots = 512;

enum class Type : uint8_t {
  // The records of the stream, as broker/record.h has them.
  Start,
  Enter,
  Result,
  Signal,
  // What ghumvee adds: see notes.h.
  Run = 64,
  Program,
  Clone,
  Exit,
  Death,
  File,
  FileData,
  Mapping,
  Ran,
  Rewrite,
  Cpuid,
  OwnOutput,
  Copied,
  Fault,
  Preemption,
  Divergence,
  End,
  Handover,
};
static_assert(static_cast<int>(Type::Signal) == static_cast<int>(broker::RecordType::Signal));

constexpr bool is_note(Type type) { return type >= Type::Run; }

// Its payload follows without padding.
struct [[gnu::packed]] FragmentHeader {
  uint32_t size = 0;
  uint32_t domain = 0;
  uint16_t task = 0;
  uint16_t row = 0;
  Type type = Type::Start;
  uint8_t flags = 0;
  broker::Route route = broker::Route::Lockstep;
  broker::FdKinds kinds = 0;
  uint32_t time_ms = 0;
  int64_t value = 0;  // In a note, the process that it is about.
};

template <typename T>
ByteView bytes_of(const T& value) {
  return {reinterpret_cast<const uint8_t*>(&value), sizeof value};
}

// Rows move when the table grows, so a recording lists its own by these names.
std::string name_in_recording(const broker::Row& row);

}  // namespace tandem::recording
