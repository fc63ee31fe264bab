#include "ghumvee/platform/image/cpuid.h"

#include <cpuid.h>

#include <algorithm>
#include <map>
#include <utility>

namespace tandem::image {
namespace {

constexpr uint32_t kAll = ~0U;
constexpr uint32_t kRdpru = 1 << 4;

struct Hidden {
  uint32_t leaf;
  CpuidAnswer bits;
  bool first_subleaf_only = false;
};

constexpr std::array kHidden{
    Hidden{1, {.ebx = 0xff000000, .ecx = bit_RDRND}},  // With the APIC id.
    Hidden{7, {.ebx = bit_HLE | bit_RTM | bit_RDSEED, .ecx = bit_WAITPKG | bit_RDPID}, true},
    Hidden{0xb, {.edx = kAll}},  // The x2APIC id.
    Hidden{0x1f, {.edx = kAll}},
    Hidden{0x80000008, {.ebx = kRdpru}},
    Hidden{0x8000001e, {.eax = kAll, .ebx = 0xff, .ecx = 0xff}},  // APIC, core and node ids.
    Hidden{0x80000026, {.edx = kAll}},
};

// For the other leaves, programs leave junk in ecx.
constexpr auto kLeavesWithSubleaves = std::to_array<uint32_t>(
    {4,    7,    0xb,  0xd,  0xf,  0x10, 0x12, 0x14, 0x17,       0x18,       0x1b,      0x1d,
     0x1e, 0x1f, 0x20, 0x23, 0x24, 0x27, 0x28, 0x29, 0x8000001d, 0x80000020, 0x80000026});

// Intel answers a leaf beyond its range with the highest basic one, ids included.
bool is_implemented(uint32_t leaf) {
  const uint32_t first = leaf & 0xffff0000;
  if (first != 0 && first != 0x40000000 && first != 0x80000000) return false;
  if (leaf == first) return first != 0x40000000 || (replicated_cpuid(1, 0).ecx >> 31) != 0;
  return leaf <= replicated_cpuid(first, 0).eax;
}

CpuidAnswer ask_host(uint32_t leaf, uint32_t subleaf) {
  CpuidAnswer answer;
  __cpuid_count(leaf, subleaf, answer.eax, answer.ebx, answer.ecx, answer.edx);
  for (const Hidden& hidden : kHidden) {
    if (hidden.leaf != leaf || (hidden.first_subleaf_only && subleaf != 0)) continue;
    answer.eax &= ~hidden.bits.eax;
    answer.ebx &= ~hidden.bits.ebx;
    answer.ecx &= ~hidden.bits.ecx;
    answer.edx &= ~hidden.bits.edx;
  }
  return answer;
}

}  // namespace

uint32_t subleaf_of(uint32_t leaf, uint32_t ecx) {
  return std::ranges::count(kLeavesWithSubleaves, leaf) == 0 ? 0 : ecx;
}

CpuidAnswer replicated_cpuid(uint32_t leaf, uint32_t subleaf) {
  // Keeping every answer makes the cores of a hybrid processor agree, and saves an exit from the
  // virtual machine. Questions that no processor answers are not kept, which bounds the map.
  static std::map<std::pair<uint32_t, uint32_t>, CpuidAnswer> answers;
  constexpr uint32_t kMaxSubleaf = 255;

  subleaf = subleaf_of(leaf, subleaf);
  if (subleaf > kMaxSubleaf || !is_implemented(leaf)) return {};
  const auto [entry, is_new] = answers.try_emplace({leaf, subleaf});
  if (is_new) entry->second = ask_host(leaf, subleaf);
  return entry->second;
}

}  // namespace tandem::image
