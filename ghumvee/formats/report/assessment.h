// What a divergence most likely is, who has caused it, and whether it is new.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "ghumvee/platform/base/ip_address.h"

namespace tandem::report {

struct Divergence;

enum class Assessment : uint8_t {
  Attack,
  AddressLeak,
  HeapError,
  LayoutDependence,
  Timeout,
  Unknown
};
inline constexpr size_t kAssessmentCount = static_cast<size_t>(Assessment::Unknown) + 1;

// A signature starts with this many digits for the place, and ends with some for a leak's label.
inline constexpr size_t kPlaceDigits = 8;

// An address that is valid in one replica, and that has turned up in another or in an input.
struct ForeignAddress {
  enum class Use : uint8_t { Jump, Access, Call, Input };

  Use use = Use::Input;
  int met_by = 0;
  int owner = 0;
  uint64_t value = 0;
  std::string place{};  // In the owner: a symbol, a file and offset, or nothing.
  std::function<std::string()> find_place{};
};

// One of the latest inputs.
struct Suspect {
  int descriptor = 0;
  std::optional<IpEndpoint> peer{};
  std::string bytes{};
  std::optional<size_t> address_at{};  // Where the bytes hold the foreign address.
  bool is_latest = true;               // On its descriptor.
  bool is_client = false;              // It has come in through a socket that the program serves.
  bool is_certain = false;
  bool is_peer_proven = false;  // The kernel has named it, for a connection that it has accepted.
};

// What the next three functions gave when a run was recorded.
struct RecordedVerdict {
  Assessment assessment = Assessment::Unknown;
  std::string signature;
  std::string summary;
};

Assessment assess(const Divergence& divergence);
// One sentence on what has happened and what to do.
std::string summary_of(const Divergence& divergence);
// It is equal for repeats of one fault. It needs the backtraces.
std::string signature_of(const Divergence& divergence);

std::string_view name_of(Assessment assessment);
// The part of a signature that tells two leaks at one call apart.
std::string label_of_leak(const Divergence& divergence);

}  // namespace tandem::report
