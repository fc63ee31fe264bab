// The .rules files of this folder, built into the binary.
#include <array>

#include "policies/rules/reader.h"

// NOLINTBEGIN(modernize-avoid-c-arrays): the assembler defines these.
extern "C" const char rules_observer_begin[], rules_observer_end[];
extern "C" const char rules_sanitizer_begin[], rules_sanitizer_end[];
extern "C" const char rules_asan_begin[], rules_asan_end[];
extern "C" const char rules_ubsan_begin[], rules_ubsan_end[];
extern "C" const char rules_msan_begin[], rules_msan_end[];
extern "C" const char rules_tsan_begin[], rules_tsan_end[];
extern "C" const char rules_valgrind_begin[], rules_valgrind_end[];
// NOLINTEND(modernize-avoid-c-arrays)

namespace tandem::rules {

std::span<const policies::Preset> built_in_sets() {
  static const auto kSets = std::to_array<policies::Preset>({
      {"observer", {rules_observer_begin, rules_observer_end}},
      {"sanitizer", {rules_sanitizer_begin, rules_sanitizer_end}},
      {"asan", {rules_asan_begin, rules_asan_end}},
      {"ubsan", {rules_ubsan_begin, rules_ubsan_end}},
      {"msan", {rules_msan_begin, rules_msan_end}},
      {"tsan", {rules_tsan_begin, rules_tsan_end}},
      {"valgrind", {rules_valgrind_begin, rules_valgrind_end}},
  });
  return kSets;
}

}  // namespace tandem::rules
