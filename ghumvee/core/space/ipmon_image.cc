// IP-MON's code, which is built into tandem.
#include <cstring>

#include "broker/hidden_layout.h"
#include "ghumvee/core/space/hidden_region.h"
#include "ghumvee/platform/image/loadable.h"

extern "C" const uint8_t ipmon_elf_begin[], ipmon_elf_end[];  // NOLINT(*-avoid-c-arrays)

namespace tandem::space {
namespace {

image::ByteView elf() { return {ipmon_elf_begin, ipmon_elf_end}; }

const image::ImageIndex& image_index() {
  static const image::ImageIndex kIndex(elf());
  return kIndex;
}

uint64_t label(std::string_view name) { return image_index().offset_of(name); }

}  // namespace

const IpmonLabels& ipmon_labels() {
  static const IpmonLabels kLabels{
      .gate = label("ipmon_gate"),
      .start = label("ipmon_start"),
      .fast_test = label("ipmon_fast_test"),
      .fast_site = label("ipmon_fast_site"),
      .fast_abort = label("ipmon_fast_abort"),
      .lockstep_site = label("ipmon_lockstep_site"),
      .request_site = label("ipmon_request_site"),
      .stop = label("ipmon_stop"),
      .stop_site = label("ipmon_stop_site"),
      .relay = label("ipmon_relay"),
      .relay_end = label("ipmon_relay_end"),
      .copy_access = label("ipmon_copy_access"),
      .probe_access = label("ipmon_probe_access"),
      .peek_access = label("ipmon_peek_access"),
      .copy_end = label("ipmon_copy_end"),
      .words_access = label("ipmon_words_access"),
      .words_end = label("ipmon_words_end"),
      .size = image_index().size(),
      .code = image_index().code(),
  };
  return kLabels;
}

image::Bytes ipmon_code(uint64_t base, uint64_t hidden_base, bool uses_key) {
  image::Bytes code = image::flatten(elf(), base);
  const uint64_t first_task = hidden_base + broker::hidden::kSlots + broker::hidden::kSlotTask;
  image::store(code, label("ipmon_first_task_end") - sizeof first_task, first_task);
  if (!uses_key) {
    constexpr uint8_t kNop = 0x90;
    constexpr size_t kWrpkruBytes = 3;
    std::memset(&code[label("ipmon_opens_key")], kNop, kWrpkruBytes);
    std::memset(&code[label("ipmon_closes_key")], kNop, kWrpkruBytes);
  }
  return code;
}

}  // namespace tandem::space
