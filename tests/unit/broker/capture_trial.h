// Captures one arbitrary call from memory with holes, and checks what must hold for any call. The
// property test and the fuzzer share it.
#pragma once

#include <cstdint>
#include <span>

namespace tandem::broker {

// `choices` decide the arguments, the memory and the result. Throws std::logic_error with the
// property that does not hold.
void try_capture(size_t row_index, std::span<const uint8_t> choices);

}  // namespace tandem::broker
