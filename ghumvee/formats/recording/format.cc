#include "ghumvee/formats/recording/format.h"

#include <boost/crc.hpp>
#include <cstddef>

namespace tandem::recording {

uint32_t BlockHeader::expected_checksum() const {
  boost::crc_32_type crc;
  crc.process_bytes(this, offsetof(BlockHeader, checksum));
  return crc.checksum();
}

std::string name_in_recording(const broker::Row& row) {
  std::string name = row.name;
  for (const broker::Selector& selector : row.selectors) {
    if (selector.arg != broker::kNoArg) name += " " + std::to_string(selector.value);
  }
  return name;
}

}  // namespace tandem::recording
